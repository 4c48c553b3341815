package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/format"
	"github.com/shuffled/shuffled/internal/storage"
)

// parts returns what each of the step's last tasks wrote.
func (s *stepTrace) parts() [][]byte {
	var parts [][]byte
	for _, r := range s.reducers {
		parts = append(parts, r.output)
	}
	if len(parts) > 0 {
		return parts
	}
	for _, m := range s.maps {
		parts = append(parts, m.output)
	}
	return parts
}

// result returns the records of all the step's parts, in a form that does not depend on where the parts end.
func (s *stepTrace) result(ctx context.Context) ([]string, error) {
	hasHeader := s.Write.Kind == api.CSV || s.Write.Kind == api.TSV
	if !hasHeader && s.Write.Kind != api.Pairs { // A job's own format need not end a part with a line.
		return lines(string(bytes.Join(s.parts(), nil))), nil
	}
	var all []string
	for _, part := range s.parts() {
		records, err := recordsOf(ctx, s.Write.Kind, part)
		if err != nil {
			return nil, err
		}
		if hasHeader && len(records) > 0 {
			records = records[1:]
		}
		all = append(all, records...)
	}
	return all, nil
}

func lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// recordsOf returns a part's lines, or its pairs as text.
func recordsOf(ctx context.Context, kind string, part []byte) ([]string, error) {
	if kind != api.Pairs {
		return lines(string(part)), nil
	}
	size := int64(len(part))
	split := format.Split{Format: api.InputFormat{Kind: kind}, Pieces: []format.Piece{{Path: "part", Size: size, Length: size}}}
	reader := format.NewReader(ctx, heldFile(part), split, format.Tolerance{})
	defer reader.Close()
	var records []string
	for {
		block, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return nil, err
		}
		for block.Next() {
			key, value := block.Pair()
			records = append(records, fmt.Sprintf("(%q, %q)", key, value))
		}
	}
}

// heldFile is a store of one file, which is in memory.
type heldFile []byte

func (heldFile) Expand(context.Context, string, storage.Selection) ([]storage.File, error) {
	return nil, errors.ErrUnsupported
}

func (h heldFile) Open(_ context.Context, _ storage.File, offset, _ int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(h[offset:])), nil
}
