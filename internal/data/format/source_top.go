package format

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	utf8BOM = "\xef\xbb\xbf"
	// replacement is what a decoder gives for bytes that it does not know.
	replacement = "\uFFFD"
	// lfSearchLimit is how far into a file an LF is looked for, before a lone CR is taken to end its lines.
	lfSearchLimit = 1 << 20
)

// openTop opens a text file at its start. It refuses a file that is not text, handles a BOM, decides whether a lone CR
// ends lines, and skips the lines of --skip-lines.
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
	if s.Shape == block.AnyLines && piece.isWhole() && isLines(s.format) && !s.format.Hadoop {
		if err := s.lookForLF(); err != nil {
			return err
		}
	}
	return s.Skip(s.format.SkipLines)
}

// readHead refuses a file that is not text, and settles its character set. A BOM beats the format's encoding.
func (s *source) readHead(path string) error {
	head, err := s.Peek(headSize)
	if err != nil {
		return err
	}
	if err := refuseByHead(path, head); err != nil {
		return err
	}
	switch {
	case bytes.HasPrefix(head, []byte(utf8BOM)):
		s.Advance(len(utf8BOM))
		s.BOM = s.Offset
		s.Limit = max(s.Limit, s.BOM+1)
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
	if _, err := s.Pending(); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	encoded := io.MultiReader(bytes.NewReader(slices.Clone(head)), s.unpacked)
	s.Reset(charset.NewDecoder().Reader(encoded), s.Framing, 0, s.Limit)
	_, lacksReplacement := charset.NewEncoder().String(replacement)
	s.DropAt, s.decoded, s.marksBadBytes = s.format.MaxLineLength, true, lacksReplacement != nil
	return nil
}

// lookForLF looks for an LF near the top of the file. If there is one, a lone CR is data and does not end a line.
func (s *source) lookForLF() error {
	for searched, reach := 0, lfSearchLimit-int(s.BOM); searched < reach; {
		head, err := s.Peek(searched + 1)
		if err != nil || len(head) == searched {
			return err
		}
		head = head[:min(len(head), reach)]
		if bytes.IndexByte(head[searched:], '\n') >= 0 {
			s.Shape = block.CRLFLines
			break
		}
		searched = len(head)
	}
	return nil
}
