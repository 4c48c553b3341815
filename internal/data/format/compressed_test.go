package format

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/spec"
)

func pack(t testing.TB, name, content string) string {
	t.Helper()
	var packed strings.Builder
	w, err := codec.Compress(&packed, name)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, content); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func prose(words int) string {
	random := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	for range words {
		fmt.Fprintf(&text, "word%d\n", random.IntN(1000))
	}
	return text.String()
}

func TestUnpackedSizeIsEstimatedFromAFewFiles(t *testing.T) {
	content := prose(2000)
	store, packed := &memoryStore{files: map[string]string{"/plain": "12345"}}, pack(t, "gzip", content)
	for i := range 100 {
		store.files[fmt.Sprintf("/%d.gz", i)] = packed
	}
	got, want := plan(t, store, spec.InputFormat{}, 0).Unpacked, int64(100*len(content)+5)
	if got < want*99/100 || got > want*101/100 || store.opens.Load() != ratioFiles {
		t.Errorf("estimated %d of %d bytes from %d files", got, want, store.opens.Load())
	}
}

func TestAFilesWindowIsCharged(t *testing.T) {
	split := plan(t, storeOf("/in.zst", pack(t, "zstd", strings.Repeat("word\n", 1<<20))), spec.InputFormat{}, 0).Splits[0]
	if split.Window != 2<<20 || Memory(split) <= Memory(Split{}) {
		t.Errorf("the window is taken for %d, and the decoder for %d", split.Window, Memory(split))
	}
}

func TestRawFilesAreOnlyUnpacked(t *testing.T) {
	content := utf8BOM + "PK\x03\x04\r\n" + prose(50_000)
	store := &memoryStore{files: map[string]string{"/a.gz": pack(t, "gzip", content), "/b.zip": content}}
	var got strings.Builder
	for _, split := range plan(t, store, spec.InputFormat{Kind: spec.Raw}, 1000).Splits {
		r := NewReader(t.Context(), store, split, Tolerance{})
		for b, err := r.Next(); err == nil; b, err = r.Next() {
			for b.Next() {
				got.Write(b.Bytes())
			}
		}
		r.Close()
	}
	if got.String() != content+content {
		t.Errorf("got %d of %d bytes", got.Len(), 2*len(content))
	}
}

func TestABadFileContributesNoRecord(t *testing.T) {
	packed := pack(t, "gzip", prose(100_000))
	store := &memoryStore{files: map[string]string{"/a": "a\n", "/b.gz": packed[:len(packed)-9], "/c.zip": "PK", "/d.gz": pack(t, "gzip", "d")}}
	got, skipped, err := tryRead(t, store, spec.InputFormat{}, Tolerance{Files: 2})
	if err != nil || !slices.Equal(got, []string{"a", "d"}) || skipped.Files != 2 || !strings.Contains(skipped.Notes[0], "/b.gz is cut off") {
		t.Errorf("got %d records, %+v, %v", len(got), skipped, err)
	}
	_, _, err = tryRead(t, store, spec.InputFormat{}, Tolerance{Files: 1})
	wantFailure(t, err, spec.CauseData, "/c.zip", "--skip-bad-files")
	_, _, err = tryRead(t, store, spec.InputFormat{}, Tolerance{})
	wantFailure(t, err, spec.CauseData, "/b.gz is cut off")
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	padding := strings.Repeat("some\nlines\n", 100)
	for want, head := range map[string]string{
		"Parquet": "PAR1\x15\x04", "ORC": "ORC\n\x06", "Avro": "Obj\x01", "SequenceFile": "SEQ\x06", "LZO": "\x89LZO\x00",
		"zip": "PK\x03\x04", "tar": strings.Repeat("\x00", 257) + "ustar", "a gzip": pack(t, "gzip", "x"), "a bzip2": pack(t, "bzip2", "x"),
		"(.Z)": "\x1f\x9d\x90", "lz4": codec.LZ4LegacyMagic, "7z": "7z\xbc\xaf\x27\x1c", "SQLite": "SQLite format 3\x00",
		"UTF-32": "\xff\xfe\x00\x00", "save it as UTF-8": "\x00\x00\xfe\xff",
	} {
		for _, store := range []*memoryStore{storeOf("/in", head+padding), storeOf("/in.gz", pack(t, "gzip", head+padding))} {
			got, _, err := readSplits(t, store, Tolerance{}, plan(t, store, spec.InputFormat{}, 100).Splits...)
			wantFailure(t, err, spec.CauseData, "/in", want)
			if len(got) > 0 {
				t.Errorf("%s gave records", want)
			}
		}
	}
	for _, text := range []string{"PAR1 is a gene", "ORCHID", "SEQUENCE\t1"} {
		if got := texts(read(t, storeOf("/in.seq", text), spec.InputFormat{}, 0)); !slices.Equal(got, []string{text}) {
			t.Errorf("%q is read as %q", text, got)
		}
	}
	wantFailure(t, RefuseForeign(expand(t, storeOf("/x.snappy.Parquet", ""), spec.InputFormat{})), spec.CauseRequest, "Parquet file")
}

func TestTheAdviceForAPackedFileCanBeFollowed(t *testing.T) {
	for name, want := range map[string]string{"/in": "end its name in .gz", "/twice.gz": "gzip -dc", PipeName + ")": "gzip -dc"} {
		wantFailure(t, refuseByHead(name, []byte(pack(t, "gzip", "x"))), spec.CauseData, want)
	}
}
