package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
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
	hasHeader := s.Write.Kind == spec.CSV || s.Write.Kind == spec.TSV
	if !hasHeader && s.Write.Kind != spec.Pairs && s.Write.Kind != spec.Parquet { // A job's own format need not end a part with a line.
		return lines(string(bytes.Join(s.parts(), nil))), nil
	}
	var all []string
	for _, part := range s.parts() {
		records, err := s.recordsOf(ctx, part)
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

// recordsOf returns a part's lines, or its pairs as text, or its rows of Parquet as JSON.
func (s *stepTrace) recordsOf(ctx context.Context, part []byte) ([]string, error) {
	kind, show := s.Write.Kind, s.code.ShowPair
	if show == nil {
		show = func(key, value []byte) string { return fmt.Sprintf("(%q, %q)", key, value) }
	}
	if kind != spec.Pairs && kind != spec.Parquet || len(part) == 0 {
		return lines(string(part)), nil
	}
	size := int64(len(part))
	split := format.Split{Format: spec.InputFormat{Kind: kind}, Pieces: []format.Piece{{Path: "part", Size: size, Length: size}}}
	reader := format.NewReader(ctx, memoryFile(part), split, format.Tolerance{})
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
			if kind == spec.Parquet {
				records = append(records, string(block.Bytes()))
			} else {
				records = append(records, show(block.Pair()))
			}
		}
	}
}

// memoryFile is a store of one file, which is in memory.
type memoryFile []byte

func (memoryFile) Expand(context.Context, string, store.Selection) ([]store.File, error) {
	return nil, errors.ErrUnsupported
}

func (h memoryFile) Open(_ context.Context, _ store.File, offset, _ int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(h[offset:])), nil
}
