package format

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	utf8BOM = "\xef\xbb\xbf"
	// replacement is what a decoder gives for bytes that it does not know.
	replacement = "\uFFFD"
	// lfReach is how far into a file an LF is looked for, before a lone CR is taken to end its lines.
	lfReach = 1 << 20
)

// openTop deals with what only the top of a text has: a sign that it is none, a BOM, the line ending that holds for
// the whole file, and lines to skip.
func (s *source) openTop(piece Piece, limit int64) error {
	if err := refuseByName(piece.Path, spec.CauseData); err != nil {
		return err
	}
	if err := s.cutFrom(piece, 0, limit); err != nil {
		return err
	}
	if !s.format.Verbatim {
		if err := s.readHead(piece.Path); err != nil {
			return err
		}
	}
	if s.shape == anyLines && piece.isWhole() && isLines(s.format) && !s.format.Hadoop {
		if err := s.lookForLF(); err != nil {
			return err
		}
	}
	return s.skip(s.format.SkipLines)
}

// readHead refuses a file that is not text, and settles its character set. A BOM beats the format's encoding.
func (s *source) readHead(path string) error {
	head, err := s.peek(headSize)
	if err != nil {
		return err
	}
	if err := refuseByHead(path, head); err != nil {
		return err
	}
	switch {
	case bytes.HasPrefix(head, []byte(utf8BOM)):
		s.advance(len(utf8BOM))
		s.bom = s.offset
		s.limit = max(s.limit, s.bom+1)
	case !s.format.Hadoop && (bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))):
		return s.decode(head, unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM))
	case s.format.Encoding != "":
		if charset := encodingNamed(s.format.Encoding); charset != unicode.UTF8 {
			return s.decode(head, charset)
		}
	}
	return nil
}

// encodingNamed returns nil for a character set that is unknown, or has no decoder.
func encodingNamed(name string) encoding.Encoding {
	charset, _ := ianaindex.IANA.Encoding(name)
	return charset
}

// decode starts the file over, as UTF-8. Its head has been read already.
func (s *source) decode(head []byte, charset encoding.Encoding) error {
	if s.err != nil && !errors.Is(s.err, io.EOF) {
		return s.err
	}
	encoded := io.MultiReader(bytes.NewReader(slices.Clone(head)), s.unpacked)
	s.reset(charset.NewDecoder().Reader(encoded), s.framing, 0, s.limit)
	_, lacksReplacement := charset.NewEncoder().String(replacement)
	s.dropAt, s.decoded, s.replaces = s.format.MaxLineLength, true, lacksReplacement != nil
	return nil
}

// lookForLF makes a lone CR part of its line, if the file has an LF within reach.
func (s *source) lookForLF() error {
	for searched, reach := 0, lfReach-int(s.bom); searched < reach; {
		head, err := s.peek(searched + 1)
		if err != nil || len(head) == searched {
			return err
		}
		head = head[:min(len(head), reach)]
		if bytes.IndexByte(head[searched:], '\n') >= 0 {
			s.shape = crlfLines
			break
		}
		searched = len(head)
	}
	return nil
}
