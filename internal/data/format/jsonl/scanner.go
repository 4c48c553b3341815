// Package jsonl reads and writes JSON Lines. A Scanner checks a line and takes out the members in use, in one pass.
// It accepts what RFC 8259 does, and NaN, Infinity and -Infinity, which Python writes. Read scanner.go first.
// A Scanner belongs to one goroutine; the functions are safe for concurrent use.
package jsonl

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/row"
)

// maxDepth bounds the nesting of objects and arrays, and so the scanner's stack.
const maxDepth = 1000

var (
	// ErrNotUTF8 marks text that JSON cannot hold. Replacing the bytes would turn different texts into one.
	ErrNotUTF8 = errors.New("JSON holds only UTF-8: name the input's character set, as in --encoding latin1")
	errSpread  = errors.New("this JSON is spread over lines, but JSON Lines has one record a line: jq -c can rewrite it")
)

// Member says which value to extract from a row.
type Member struct {
	// Path is the member's name, after those of the objects that it lies within. An empty path gives null.
	Path []string
	// Escaped leaves a string in the spelling that AppendString would give it, without its quotes. That is enough to
	// compare strings, and spares the work of unescaping them.
	Escaped bool
}

// Scanner validates lines of JSON, and extracts the wanted members.
type Scanner struct {
	// Trusts says that the lines are known to be JSON, so that they need no parsing unless members are wanted.
	Trusts bool

	members []Member
	root    wanted
	// raws holds each member's JSON in the latest row, or nil.
	raws [][]byte

	data     []byte
	failedAt int
	name     []byte
	// optionalEscapes says that the line has a \u or a \/. Without those, a string has only one spelling.
	optionalEscapes bool
}

// wanted is a tree of the members' paths.
type wanted struct {
	name     string
	members  []int // those whose path ends here
	children []*wanted
}

// NewScanner returns a scanner that gives the values of those members.
func NewScanner(members []Member) *Scanner {
	s := &Scanner{members: members, raws: make([][]byte, len(members))}
	for i, member := range members {
		node := &s.root
		for _, name := range member.Path {
			at := slices.IndexFunc(node.children, func(child *wanted) bool { return child.name == name })
			if at < 0 {
				at, node.children = len(node.children), append(node.children, &wanted{name: name})
			}
			node = node.children[at]
		}
		if node != &s.root {
			node.members = append(node.members, i)
		}
	}
	return s
}

// Add checks that a line is one JSON value, and adds it to the batch. A blank line is left out.
// Of two members with one name, the last counts.
func (s *Scanner) Add(batch *row.Batch, line []byte, offset int64) error {
	s.data = line
	start := skipSpace(line, 0)
	if start == len(line) {
		return nil
	}
	if s.Trusts && len(s.members) == 0 {
		batch.Add(line, offset)
		return nil
	}
	clear(s.raws)
	s.optionalEscapes = false
	if end := s.value(start, &s.root, 0); end < 0 {
		return s.syntaxError()
	} else if s.failedAt = skipSpace(line, end); s.failedAt < len(line) {
		return s.syntaxError()
	}
	if !utf8.Valid(line) {
		return ErrNotUTF8
	}
	values := batch.Add(line, offset)
	for i, raw := range s.raws {
		switch {
		case !s.members[i].Escaped || len(raw) == 0 || raw[0] != '"':
			values[i] = ValueOf(raw, batch)
		case s.optionalEscapes:
			values[i] = row.Value{Kind: row.String, Bytes: respell(raw[1:len(raw)-1], batch)}
		default:
			values[i] = row.Value{Kind: row.String, Bytes: raw[1 : len(raw)-1]}
		}
	}
	return nil
}

// Raw returns the JSON of a member of the row that was added last, or nil if the row lacks it.
func (s *Scanner) Raw(member int) []byte { return s.raws[member] }

func (s *Scanner) syntaxError() error {
	switch trimmed := string(bytes.TrimSpace(s.data[:min(len(s.data), 16)])); {
	case trimmed == "[" || trimmed == "{":
		return errSpread
	case s.failedAt < 0:
		return fmt.Errorf("the line nests objects or arrays deeper than the limit of %d", maxDepth)
	case s.failedAt >= len(s.data):
		return errors.New("the line is not one JSON value: it ends too soon")
	}
	return fmt.Errorf("the line is not one JSON value: unexpected %.12q at byte %d", s.data[s.failedAt:], s.failedAt+1)
}

// fail notes where the line stops being JSON. All the methods that scan return -1 from then on.
func (s *Scanner) fail(at int) int {
	s.failedAt = at
	return -1
}

// value returns the end of the value at data[at]. The node, which may be nil, says which members within it are wanted.
func (s *Scanner) value(at int, node *wanted, depth int) int {
	if at >= len(s.data) {
		return s.fail(at)
	}
	switch c := s.data[at]; {
	case c == '"':
		if end := shortText(s.data, at+1); end > 0 {
			return end
		}
		return s.text(at + 1)
	case c == '{' || c == '[':
		if depth == maxDepth {
			return s.fail(-1)
		}
		return s.container(at, node, depth+1)
	case c-'0' <= 9 || c == '-' && at+1 < len(s.data) && s.data[at+1] != 'I':
		return s.number(at)
	}
	for _, word := range words {
		if bytes.HasPrefix(s.data[at:], word) {
			return at + len(word)
		}
	}
	return s.fail(at)
}

var words = bytes.Fields([]byte("true false null NaN Infinity -Infinity"))

// container returns the end of the object or array at data[at].
func (s *Scanner) container(at int, node *wanted, depth int) int {
	data, closer := s.data, s.data[at]+2 // '{'+2 is '}', and '['+2 is ']'
	if at = skipSpace(data, at+1); at < len(data) && data[at] == closer {
		return at + 1
	}
	for {
		if closer == '}' {
			at = s.member(at, node, depth)
		} else {
			at = s.value(at, nil, depth)
		}
		if at < 0 {
			return at
		}
		switch at = skipSpace(data, at); {
		case at < len(data) && data[at] == ',':
			at = skipSpace(data, at+1)
		case at < len(data) && data[at] == closer:
			return at + 1
		default:
			return s.fail(at)
		}
	}
}

// member returns the end of the name and the value at data[at].
func (s *Scanner) member(at int, parent *wanted, depth int) int {
	data := s.data
	if at >= len(data) || data[at] != '"' {
		return s.fail(at)
	}
	end := shortText(data, at+1)
	plain := end > 0
	if !plain {
		if end = s.text(at + 1); end < 0 {
			return end
		}
	}
	var node *wanted
	if parent != nil && parent.children != nil {
		name := data[at+1 : end-1]
		if !plain && bytes.IndexByte(name, '\\') >= 0 {
			s.name = unescape(s.name[:0], name)
			name = s.name
		}
		if node = parent.child(name); node != nil {
			s.forgetWithin(node)
		}
	}
	if at = skipSpace(data, end); at >= len(data) || data[at] != ':' {
		return s.fail(at)
	}
	at = skipSpace(data, at+1)
	if end = s.value(at, node, depth); end >= 0 && node != nil {
		for _, member := range node.members {
			s.raws[member] = data[at:end]
		}
	}
	return end
}

func (w *wanted) child(name []byte) *wanted {
	for _, child := range w.children {
		if child.name == string(name) {
			return child
		}
	}
	return nil
}

// forgetWithin clears the values found inside an earlier member of the same name, since the last duplicate counts.
func (s *Scanner) forgetWithin(node *wanted) {
	for _, child := range node.children {
		for _, member := range child.members {
			s.raws[member] = nil
		}
		s.forgetWithin(child)
	}
}

// shortText is a fast path for Scanner.text. It returns the index after the closing quote of a string of at most 8 unescaped bytes,
// or else 0.
func shortText(data []byte, at int) int {
	if len(data)-at < 8 {
		return 0
	}
	const ones = 0x0101010101010101
	// Find the first quote, backslash or control byte, by the borrow of a subtraction. Flipping bit 1 moves the quote next to the
	// control bytes.
	word := binary.LittleEndian.Uint64(data[at:])
	quoteOrControl, backslash := (word^2*ones)-0x21*ones, (word^'\\'*ones)-ones
	at += bits.TrailingZeros64((quoteOrControl|backslash)&^word&(0x80*ones)) / 8
	if at < len(data) && data[at] == '"' {
		return at + 1
	}
	return 0
}

// text returns the end of the string whose first character is data[at].
func (s *Scanner) text(at int) int {
	data := s.data
	for {
		if vectors && len(data)-at >= vectorBytes {
			at += skipPlain(data[at:])
		}
		for at < len(data) && data[at] != '"' && data[at] != '\\' && data[at] >= ' ' {
			at++
		}
		switch rest := data[at:]; {
		case len(rest) > 0 && rest[0] == '"':
			return at + 1
		case len(rest) > 1 && rest[0] == '\\' && unescaped[rest[1]] != 0:
			at, s.optionalEscapes = at+2, s.optionalEscapes || rest[1] == '/'
		case codeUnit(rest) >= 0:
			at, s.optionalEscapes = at+len(`\u0000`), true
		default:
			return s.fail(at)
		}
	}
}

// number returns the end of the number at data[at].
func (s *Scanner) number(at int) int {
	data := s.data
	if data[at] == '-' {
		at++
	}
	if at < len(data) && data[at] == '0' {
		at++
	} else if at = s.digits(at); at < 0 {
		return at
	}
	if at < len(data) && data[at] == '.' {
		if at = s.digits(at + 1); at < 0 {
			return at
		}
	}
	if at < len(data) && data[at]|0x20 == 'e' {
		if at++; at < len(data) && (data[at] == '+' || data[at] == '-') {
			at++
		}
		return s.digits(at)
	}
	return at
}

func (s *Scanner) digits(start int) int {
	at := start
	for at < len(s.data) && s.data[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return s.fail(at)
	}
	return at
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && data[at] <= ' ' && (data[at] == ' ' || data[at] == '\t' || data[at] == '\r' || data[at] == '\n') {
		at++
	}
	return at
}
