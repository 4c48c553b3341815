package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/spec"
)

func pack(t testing.TB, codec, content string) string {
	t.Helper()
	var packed strings.Builder
	w, err := Compress(&packed, codec)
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

func unpack(name, packed string) (string, error) {
	r, err := Decompress(strings.NewReader(packed), name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func prose(words int) string {
	random := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	for range words {
		fmt.Fprintf(&text, "word%d\n", random.IntN(1000))
	}
	return text.String()
}

func TestCodecsReadWhatTheyWriteJoinedEndToEnd(t *testing.T) {
	long := prose(20_000)
	for _, c := range codecs {
		name := "/in" + strings.ToUpper(c.Suffixes[0])
		if got, err := unpack(name, pack(t, c.name, long)+pack(t, c.name, "")+pack(t, c.name, "end")); err != nil || got != long+"end" {
			t.Errorf("%s: got %d bytes, %v", c.name, len(got), err)
		}
		if got, err := unpack(name, pack(t, c.name, "")); err != nil || got != "" {
			t.Errorf("%s, empty: got %q, %v", c.name, got, err)
		}
	}
}

// The files in testdata hold the numbers from 1 to 1000, one a line. Each is named for what wrote it.
func TestReadsWhatOtherProgramsWrote(t *testing.T) {
	var want strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&want, i+1)
	}
	paths, _ := filepath.Glob("testdata/numbers-*")
	if len(paths) == 0 {
		t.Fatal("the samples are missing")
	}
	for _, path := range paths {
		packed, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := unpack(path, string(packed)); err != nil || got != want.String() {
			t.Errorf("%s: got %d bytes, %v", path, len(got), err)
		}
		for cut := 1; cut < 16; cut++ {
			for _, n := range []int{cut, len(packed) - cut} {
				// The magic number alone is what lz4 -l writes for an empty file.
				if _, err := unpack(path, string(packed[:n])); err == nil && string(packed[:n]) != LZ4LegacyMagic {
					t.Errorf("%s: %d of %d bytes pass", path, n, len(packed))
				}
			}
		}
	}
}

func TestZerosMayPadAGzipFile(t *testing.T) {
	member, empty := pack(t, "gzip", "a\n"), pack(t, "gzip", "")
	for _, n := range []int{1, 9, 10, 100_000} {
		zeros := strings.Repeat("\x00", n)
		if got, err := unpack("/in.gz", member+strings.Repeat(empty, 200)+member+zeros); err != nil || got != "a\na\n" {
			t.Errorf("%d zeros: got %q, %v", n, got, err)
		}
		for _, damaged := range []string{zeros, member + zeros + member} {
			_, err := unpack("/in.gz", damaged)
			wantFailure(t, err, spec.CauseData, "/in.gz")
		}
	}
}

func TestZerosMayPadABzip2File(t *testing.T) {
	// Some of these streams end in zeros of their own.
	for words := range 40 {
		content := prose(words)
		stream := pack(t, "bzip2", content)
		zeros := strings.Repeat("\x00", 1+words*words*30)
		if got, err := unpack("/in.bz2", stream+stream+zeros); err != nil || got != content+content {
			t.Errorf("%d words: got %q, %v", words, got, err)
		}
		_, err := unpack("/in.bz2", stream+zeros+stream)
		wantFailure(t, err, spec.CauseData, "/in.bz2")
	}
}

func TestSkippableFramesHoldNoContent(t *testing.T) {
	const skippable = "\x5a\x2a\x4d\x18\x03\x00\x00\x00abc"
	for _, path := range []string{"testdata/numbers-lz4.lz4", "testdata/numbers-legacy.lz4", "testdata/numbers-zstd.zst"} {
		frame, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := unpack(path, string(frame))
		if got, err := unpack(path, skippable+string(frame)+skippable+string(frame)+skippable); err != nil || want == "" || got != want+want {
			t.Errorf("%s: got %d bytes, %v", path, len(got), err)
		}
	}
}

func TestABlockOfSeveralChunks(t *testing.T) {
	for _, codec := range []string{"snappy", "lz4"} {
		block := "\x00\x00\x00\x06" + pack(t, codec, "abcd")[4:] + pack(t, codec, "ef")[4:]
		if got, err := unpack("/in."+codec, block); err != nil || got != "abcdef" {
			t.Errorf("%s: got %q, %v", codec, got, err)
		}
	}
}

func TestEveryCutOffArchiveFailsByName(t *testing.T) {
	for _, c := range codecs {
		name, one := "/in"+c.Suffixes[0], pack(t, c.name, prose(10))
		packed := one + one
		for n := range len(packed) {
			// Between two members, nothing shows that more was to come. Hadoop writes no byte for no data.
			if n == len(one) || n == 0 && (c.name == "snappy" || c.name == "lz4") {
				continue
			}
			_, err := unpack(name, packed[:n])
			if err == nil {
				t.Errorf("%s: %d of %d bytes pass", c.name, n, len(packed))
				continue
			}
			wantFailure(t, err, spec.CauseData, name)
		}
	}
}

func TestAFlippedBitNeverChangesTheContent(t *testing.T) {
	content := prose(10)
	for _, c := range codecs {
		name, packed := "/in"+c.Suffixes[0], pack(t, c.name, content)
		for i := range len(packed) {
			damaged := []byte(packed)
			damaged[i] ^= 1 << (i % 8)
			got, err := unpack(name, string(damaged))
			if err != nil {
				wantFailure(t, err, spec.CauseData, name)
			} else if got != content && c.name != "snappy" && c.name != "lz4" { // Hadoop's framing has no checksum.
				t.Errorf("%s: a flip in byte %d gives %q", c.name, i, got)
			}
		}
	}
}

func TestAFileCannotAskForUnboundedMemory(t *testing.T) {
	for name, packed := range map[string]string{
		"/in.zst":    "\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x", // a window of 2 GiB
		"/in.snappy": "\x7f\xff\xff\xff\x00\x00\x00\x05\xff\xff\xff\xff\x07",
		"/in.lz4":    "\x7f\xff\xff\xff\x7f\xff\xff\xff",
	} {
		_, err := unpack(name, packed)
		wantFailure(t, err, spec.CauseData, name, "limit")
	}
}

func FuzzHadoopChunks(f *testing.F) {
	f.Add([]byte(pack(f, "snappy", prose(20))))
	f.Add([]byte(pack(f, "lz4", prose(20))))
	f.Fuzz(func(t *testing.T, packed []byte) {
		for _, name := range []string{"/in.snappy", "/in.lz4"} {
			r, err := Decompress(bytes.NewReader(packed), name)
			if err == nil {
				_, err = io.Copy(io.Discard, r)
			}
			if err != nil {
				wantFailure(t, err, spec.CauseData, name)
			}
		}
	})
}

func TestXZsWindowIsReadFromItsHeader(t *testing.T) {
	xz, err := os.ReadFile("testdata/numbers-xz.xz")
	if err != nil {
		t.Fatal(err)
	}
	if got := windowOf(Of(".xz"), xz); got != 8<<20 {
		t.Errorf("xz's default window is taken for %d", got)
	}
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

func TestReadingAheadKeepsTheContentAndItsError(t *testing.T) {
	content := strings.Repeat(prose(1000), (ReadAheadAfter+2*aheadMemory)/7000)
	packed := pack(t, "gzip", content)
	if got, err := unpack("in.gz", packed); err != nil || got != content {
		t.Errorf("got %d of %d bytes, %v", len(got), len(content), err)
	}
	got, err := unpack("in.gz", packed[:len(packed)-1])
	if wantFailure(t, err, spec.CauseData, "in.gz is cut off"); got != content {
		t.Errorf("got %d of %d bytes before the error", len(got), len(content))
	}

	defer goleak.VerifyNone(t)
	r, _ := Decompress(strings.NewReader(packed), "in.gz")
	defer r.Close()
	if _, err := io.CopyN(io.Discard, r, ReadAheadAfter+1); err != nil || r.(*Reader).ahead == nil {
		t.Errorf("the reader does not read ahead: %v", err)
	}
}
