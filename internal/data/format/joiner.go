package format

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/spec"
)

// Joiner writes a job's parts as one stream: unpacked, and under one header.
type Joiner struct {
	w      io.Writer
	header []byte // of the first CSV or TSV part
}

func NewJoiner(w io.Writer) *Joiner { return &Joiner{w: w} }

// Add writes the next part. Its name tells its codec, and whether it has a header.
func (j *Joiner) Add(name string, part io.Reader) error {
	if KindOf(name) == spec.Parquet {
		return spec.Failf(spec.CauseRequest, "%s is Parquet, whose parts cannot be joined as text: use `shuffled run copy` to print or convert them", name)
	}
	content, err := codec.Decompress(part, name)
	if err != nil {
		return err
	}
	defer content.Close()
	var rest io.Reader = content
	if HasHeader(name) {
		if rest, err = j.behead(bufio.NewReaderSize(content, block.Size)); err != nil {
			return err
		}
	}
	_, err = io.Copy(j.w, rest)
	return err
}

// HasHeader reports whether a file has the name of a part that a RowWriter began with a header.
// Spark's parts, which may have none, are named otherwise.
func HasHeader(name string) bool {
	stem, kind, _ := strings.Cut(withoutCodec(path.Base(name)), ".")
	stem = strings.TrimRight(stem, "-0123456789")
	return (stem == "part-r" || stem == "part-m") && isTable(kind)
}

// behead drops the part's header if it repeats the first one.
func (j *Joiner) behead(part *bufio.Reader) (io.Reader, error) {
	head, err := part.Peek(part.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(j.header) == 0 {
		j.header = bytes.Clone(firstRow(head))
	} else if bytes.HasPrefix(head, j.header) {
		_, err = part.Discard(len(j.header))
		return part, err
	}
	return part, nil
}

// firstRow returns data up to the first LF that is outside quotes, or nothing.
func firstRow(data []byte) []byte {
	quoted := false
	for i, b := range data {
		quoted = quoted != (b == '"')
		if b == '\n' && !quoted {
			return data[:i+1]
		}
	}
	return nil
}
