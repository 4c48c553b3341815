package codec

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// withWindow returns a zstd frame of so many bytes that declares that window.
func withWindow(t *testing.T, window, size int) []byte {
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(make([]byte, size)); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// shortOf reads a file, and returns by how much the unpacker's budget is too small for it.
func shortOf(t *testing.T, p *Unpacker, packed []byte) int64 {
	t.Helper()
	r, err := p.Open(bytes.NewReader(packed), "in.zst")
	if err == nil {
		defer r.Close()
		_, err = io.Copy(io.Discard, r)
	}
	if short, ok := errors.AsType[*BudgetError](err); ok {
		return short.Short
	} else if err != nil {
		t.Fatal(err)
	}
	return 0
}

func TestAWindowCountsAsFarAsItIsFilled(t *testing.T) {
	const mib = 1 << 20
	small, large := withWindow(t, 16*mib, mib), withWindow(t, 16*mib, 6*mib)
	for name, c := range map[string]struct {
		packed       []byte
		limit, short int64
	}{
		"barely filled":           {small, 2 * mib, 0},
		"filled past the limit":   {large, 2 * mib, 14 * mib},
		"within the limit":        {large, 16 * mib, 0},
		"in a later frame":        {append(withWindow(t, mib, mib), large...), 2 * mib, 14 * mib},
		"in a later frame, given": {append(withWindow(t, mib, mib), large...), 16 * mib, 0},
	} {
		if short := shortOf(t, &Unpacker{Budget: &Budget{Limit: c.limit}}, c.packed); short != c.short {
			t.Errorf("%s: short by %d, want %d", name, short, c.short)
		}
	}
}

func TestOpenWindowsShareABudget(t *testing.T) {
	budget, packed := &Budget{Limit: 3 << 20}, withWindow(t, 2<<20, 3<<20)
	first, second := &Unpacker{Budget: budget}, &Unpacker{Budget: budget}
	if a, b, c := shortOf(t, first, packed), shortOf(t, first, packed), shortOf(t, second, packed); a != 0 || b != 0 || c != 1<<20 {
		t.Errorf("short by %d, %d and %d, want only the second unpacker to be, by 1 MiB", a, b, c)
	}
	if first.Close(); shortOf(t, second, packed) != 0 {
		t.Error("a closed unpacker still holds memory")
	}
}

func TestAReusedDecoderReadsEachFileAfresh(t *testing.T) {
	for _, name := range []string{"in.zst", "in.xz"} {
		var p Unpacker
		for i, content := range []string{prose(30_000), prose(40_000), "", prose(50_000), prose(60_000)} {
			packed := pack(t, NameOf(name), content)
			isCut := i == 3
			if isCut {
				packed = packed[:len(packed)-5]
			}
			r, err := p.Open(strings.NewReader(packed), name)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); (err != nil) != isCut || !isCut && string(got) != content {
				t.Errorf("%s, file %d: %d of %d bytes, and %v", name, i, len(got), len(content), err)
			}
			r.Close()
		}
	}
}
