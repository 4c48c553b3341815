package format

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// memoryStore holds files by path. An input names those whose paths begin with it.
type memoryStore struct {
	files map[string]string
	// sip, if set, is the most that one read returns, so that every ending is met across two reads.
	sip int
	// fault, if set, is what every read fails with once it has given faultAt bytes of a file.
	fault   error
	faultAt int64

	opens, unclosed atomic.Int64
}

func storeOf(path, content string) *memoryStore {
	return &memoryStore{files: map[string]string{path: content}}
}

func (m *memoryStore) Expand(_ context.Context, input string, _ store.Selection) ([]store.File, error) {
	var files []store.File
	for _, path := range slices.Sorted(maps.Keys(m.files)) {
		if strings.HasPrefix(path, input) {
			files = append(files, store.File{Path: path, Size: int64(len(m.files[path]))})
		}
	}
	return files, nil
}

func (m *memoryStore) Open(_ context.Context, file store.File, offset, _ int64) (io.ReadCloser, error) {
	m.opens.Add(1)
	m.unclosed.Add(1)
	return &memoryFile{m, m.files[file.Path], offset}, nil
}

type memoryFile struct {
	store   *memoryStore
	content string
	offset  int64
}

func (f *memoryFile) Read(into []byte) (int, error) {
	rest := f.content[f.offset:]
	switch {
	case f.store.fault != nil && f.offset >= f.store.faultAt:
		return 0, f.store.fault
	case f.store.fault != nil:
		rest = f.content[f.offset:f.store.faultAt]
	case rest == "":
		return 0, io.EOF
	}
	if f.store.sip > 0 {
		rest = rest[:min(len(rest), f.store.sip)]
	}
	n := copy(into, rest)
	f.offset += int64(n)
	return n, nil
}

func (f *memoryFile) Close() error {
	f.store.unclosed.Add(-1)
	return nil
}

type record struct {
	offset int64
	text   string
}

func expand(t testing.TB, store Store, format spec.InputFormat) []File {
	t.Helper()
	files, err := Expand(t.Context(), store, []spec.Input{{Format: format}})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func plan(t testing.TB, store Store, format spec.InputFormat, splitSize int64) Plan {
	t.Helper()
	plan, err := Cut(t.Context(), store, expand(t, store, format), splitSize)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// readSplits returns the records up to the first error. It checks that a block's several forms agree.
func readSplits(t testing.TB, store Store, tolerance Tolerance, splits ...Split) ([]record, Skipped, error) {
	t.Helper()
	var records []record
	var skipped Skipped
	var previous *Reader
	for _, split := range splits {
		r := NewReader(t.Context(), store, split, tolerance)
		if previous != nil {
			// Thousands of tiny splits would spend their time on making buffers.
			r.source.Cutter = previous.source.Cutter
		}
		previous = r
		b, err := r.Next()
		for ; err == nil; b, err = r.Next() {
			records = append(records, recordsOf(t, b)...)
		}
		r.Close()
		skipped.Records += r.Skipped().Records
		skipped.Files += r.Skipped().Files
		skipped.Notes = append(skipped.Notes, r.Skipped().Notes...)
		if !errors.Is(err, io.EOF) {
			return records, skipped, err
		}
	}
	if m, ok := store.(*memoryStore); ok && m.unclosed.Load() != 0 {
		t.Errorf("%d files are left open", m.unclosed.Load())
	}
	return records, skipped, nil
}

func recordsOf(t testing.TB, b *Block) []record {
	var records []record
	var lines []byte
	for b.Next() {
		text := b.Text()
		if text != string(b.Bytes()) {
			t.Fatalf("Text is %q and Bytes %q", text, b.Bytes())
		}
		lines = append(append(lines, text...), '\n')
		if b.Shape == block.Pairs {
			key, value := b.Pair()
			text = string(key) + "=" + string(value)
		}
		records = append(records, record{b.Offset(), text})
	}
	if b.Next() || len(records) == 0 || b.Count() != len(records) || !bytes.Equal(b.Lines(), lines) {
		t.Fatalf("a block of %d records counts %d, and has the lines %q, not %q", len(records), b.Count(), b.Lines(), lines)
	}
	return records
}

func read(t testing.TB, store Store, format spec.InputFormat, splitSize int64) []record {
	t.Helper()
	records, _, err := readSplits(t, store, Tolerance{}, plan(t, store, format, splitSize).Splits...)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// tryRead reads a store as one split.
func tryRead(t testing.TB, store Store, format spec.InputFormat, tolerance Tolerance) ([]string, Skipped, error) {
	t.Helper()
	records, skipped, err := readSplits(t, store, tolerance, plan(t, store, format, block.NoLimit).Splits...)
	return texts(records), skipped, err
}

func texts(records []record) []string {
	var all []string
	for _, r := range records {
		all = append(all, r.text)
	}
	return all
}

func wantFailure(t testing.TB, err error, cause spec.Cause, words ...string) {
	t.Helper()
	var failure *spec.Failure
	if !errors.As(err, &failure) || failure.Cause != cause {
		t.Fatalf("got %v, want a failure of cause %s with %q", err, cause, words)
	}
	for _, word := range words {
		if !strings.Contains(failure.Error(), word) {
			t.Errorf("%q lacks %q", failure, word)
		}
	}
}

func TestWrongFormatsAreRefused(t *testing.T) {
	for want, format := range map[string]spec.InputFormat{
		`--format "orc"`:     {Kind: "orc"},
		"need --format csv":  {Separator: ";"},
		"one character":      {Kind: spec.CSV, Separator: "::"},
		"neither a quote":    {Kind: spec.CSV, Separator: `"`},
		"use --separator":    {Kind: spec.CSV, Delimiter: ";"},
		`--encoding "morse"`: {Encoding: "morse"},
		"negative":           {SkipLines: -1},
		"fixed size":         {Kind: spec.Fixed},
		"not UTF-8":          {Delimiter: "\xff"},
	} {
		wantFailure(t, CheckInput(format), spec.CauseRequest, want)
	}
	wantFailure(t, CheckOutput(spec.OutputFormat{Kind: "xml"}), spec.CauseRequest, "--output-format")
	wantFailure(t, CheckOutput(spec.OutputFormat{Codec: "rar"}), spec.CauseRequest, "rar", "zstd")
}

func TestSuffix(t *testing.T) {
	for want, format := range map[string]spec.OutputFormat{
		"": {}, ".zst": {Codec: "zstd"}, ".csv.gz": {Kind: spec.CSV, Codec: "gzip"}, ".jsonl": {Kind: spec.JSONL},
	} {
		if got := Suffix(format); got != want {
			t.Errorf("%+v has the suffix %q, want %q", format, got, want)
		}
	}
}
