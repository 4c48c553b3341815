package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAnUncachedFileHoldsWhatWasWritten(t *testing.T) {
	content := make([]byte, (directChunks+3)*directChunk+4097)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for _, size := range []int{0, directChunk, directChunk + 1, 2 * directChunk, 2*directChunk + 4096, len(content)} {
		for _, step := range []int{100_003, len(content)} {
			file, err := os.Create(filepath.Join(t.TempDir(), "part"))
			if err != nil {
				t.Fatal(err)
			}
			w := &diskWriter{file: file}
			BypassCache(w)
			for data := range slices.Chunk(content[:size], step) {
				if n, err := w.Write(data); n != len(data) || err != nil {
					t.Fatalf("wrote %d of %d bytes: %v", n, len(data), err)
				}
			}
			if err := w.Finish(); err != nil {
				t.Fatal(err)
			}
			if got, err := os.ReadFile(file.Name()); err != nil || !bytes.Equal(got, content[:size]) {
				t.Errorf("%d bytes, written %d at a time, are read as %d other bytes: %v", size, step, len(got), err)
			}
		}
	}
}

func TestAFailedDirectWriteIsReported(t *testing.T) {
	for _, size := range []int{1, 2 * directChunks * directChunk} {
		readOnly, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		w, err := newDirectWriter(readOnly)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(make([]byte, size)); size > 1 && err == nil {
			t.Error("writing went on after a failure")
		}
		if w.Close() == nil {
			t.Errorf("%d bytes were lost without an error", size)
		}
		readOnly.Close()
	}
}
