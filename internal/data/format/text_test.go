package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// naiveLines is the plain twin of the text reader.
func naiveLines(content string, format spec.InputFormat) []record {
	endings := []string{"\r\n", "\r", "\n"}
	if format.Delimiter != "" {
		endings = []string{format.Delimiter}
	} else if !format.Hadoop && strings.Contains(content[:min(len(content), 1<<20)], "\n") {
		endings = []string{"\r\n", "\n"}
	}
	var records []record
	at := len(content) - len(strings.TrimPrefix(content, utf8BOM))
	for number, offset := 0, 0; at < len(content); number, offset = number+1, at {
		start, ending := at, -1
		for ; at < len(content); at++ {
			if ending = slices.IndexFunc(endings, func(e string) bool { return strings.HasPrefix(content[at:], e) }); ending >= 0 {
				break
			}
		}
		line := content[start:at]
		if ending >= 0 {
			at += len(endings[ending])
		}
		if number >= format.SkipLines && (format.MaxLineLength == 0 || at-start < format.MaxLineLength) {
			records = append(records, record{int64(offset), line})
		}
	}
	return records
}

func randomText(random *rand.Rand, most int, atoms ...string) string {
	var text strings.Builder
	for range random.IntN(most) {
		text.WriteString(atoms[random.IntN(len(atoms))])
	}
	return text.String()
}

func checkEverySplitSize(t *testing.T, content string, format spec.InputFormat, sip int) {
	t.Helper()
	store := storeOf("/in", content)
	store.sip = sip
	want := naiveLines(content, format)
	for size := range int64(len(content) + 1) {
		if got := read(t, store, format, size+1); !slices.Equal(got, want) {
			t.Fatalf("%q as %+v in splits of %d, reads of %d:\n got %+v\nwant %+v", content, format, size+1, sip, got, want)
		}
	}
}

func TestEveryLineIsReadOnceAtEverySplitSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	delimiters := []string{"", "", "", "\n", "\r\n", "ab", "aa", "aaa", "aba", "abaab", "\n\n"}
	for range 400 {
		format := spec.InputFormat{Delimiter: delimiters[random.IntN(len(delimiters))], Hadoop: random.IntN(3) == 0}
		content := randomText(random, 24, "a", "a", "b", "\n", "\r", "\xff", format.Delimiter)
		switch random.IntN(6) {
		case 0:
			format.SkipLines = 1 + random.IntN(4)
		case 1:
			format.MaxLineLength = 1 + random.IntN(6)
		}
		if random.IntN(4) == 0 {
			content = utf8BOM + content
		}
		checkEverySplitSize(t, content, format, random.IntN(4))
	}
}

func TestALongRunOfADelimiterThatOverlapsItself(t *testing.T) {
	checkEverySplitSize(t, "x"+strings.Repeat("a", 101)+"y", spec.InputFormat{Delimiter: "aaa"}, 0)
	checkEverySplitSize(t, strings.Repeat("ab", 50), spec.InputFormat{Delimiter: "aba"}, 0)
}

func TestALoneCREndsLinesOnlyWithoutAnLFInTheFirstMiB(t *testing.T) {
	for at, want := range map[int]int{1<<20 - 1: 2, 1 << 20: 4} {
		content := "a\r" + strings.Repeat("x", at-2) + "\nb\rc\n"
		for _, store := range []*memoryStore{storeOf("/in", content), storeOf("/in.gz", pack(t, "gzip", content))} {
			for _, size := range []int64{0, 300_000, int64(at)} {
				if got := len(read(t, store, spec.InputFormat{}, size)); got != want {
					t.Errorf("with the first LF at %d, splits of %d give %d lines, want %d", at, size, got, want)
				}
			}
			if got := len(read(t, store, spec.InputFormat{Verbatim: true}, 300_000)); got != 2 {
				t.Errorf("an earlier step's part gives %d lines, want 2", got)
			}
		}
	}
}

func TestAnEncodingIsDecodedAtEverySplitSize(t *testing.T) {
	want := []string{"Müller", "Möller"}
	for _, c := range []struct{ encoding, content string }{
		{"latin1", "M\xfcller\r\nM\xf6ller"},
		{"UTF-16LE", "M\x00\xfc\x00l\x00l\x00e\x00r\x00\n\x00M\x00\xf6\x00l\x00l\x00e\x00r\x00"},
		{"utf-8", "Müller\nMöller\n"},
		{"latin1", utf8BOM + "Müller\nMöller\n"},
	} {
		for size := range int64(len(c.content)) {
			if got := texts(read(t, storeOf("/in", c.content), spec.InputFormat{Encoding: c.encoding}, size+1)); !slices.Equal(got, want) {
				t.Fatalf("%q as %s in splits of %d gives %q", c.content, c.encoding, size+1, got)
			}
		}
	}
	_, _, err := tryRead(t, storeOf("/in", "\x93\xfa\n\x81\x20\n"), spec.InputFormat{Encoding: "shift_jis"}, Tolerance{})
	wantFailure(t, err, spec.CauseData, "/in, line 2", "not shift_jis")
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\r\nb\n\nc", "", uint8(3))
	f.Add("aaaaaXaa", "aa", uint8(1))
	f.Fuzz(func(t *testing.T, content, delimiter string, size uint8) {
		format := spec.InputFormat{Delimiter: delimiter, Hadoop: true}
		if CheckInput(format) != nil || refuseByHead("", []byte(content)) != nil || strings.Contains(delimiter, utf8BOM) {
			t.Skip()
		}
		if got, want := read(t, storeOf("/in", content), format, int64(size)+1), naiveLines(content, format); !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestLinesAcrossBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, ending := range []string{"\n", "\r\n", "\r", "--"} {
		var content strings.Builder
		var want []record
		for _, length := range []int{block.Size - 1, 0, 7, block.Size, 3*block.Size + 1, 1, block.Size - 3, 100} {
			want = append(want, record{int64(content.Len()), strings.Repeat(string(rune('a'+len(want))), length)})
			content.WriteString(want[len(want)-1].text + ending)
		}
		var format spec.InputFormat
		if ending == "--" {
			format.Delimiter = ending
		}
		for _, size := range []int64{0, block.Size, 50_000 + random.Int64N(block.Size)} {
			if got := read(t, storeOf("/in", content.String()), format, size); !slices.Equal(got, want) {
				t.Errorf("lines that end in %q differ in splits of %d", ending, size)
			}
		}
	}
}

func TestOneTextSavedInEveryWay(t *testing.T) {
	want := []string{"héllo wörld", "", "日本 😀", "last"}
	clean := strings.Join(want, "\n") + "\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	saved := map[string]string{
		"/lf": clean, "/crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "/cr": strings.ReplaceAll(clean, "\n", "\r"),
		"/bom": utf8BOM + clean, "/unended": strings.TrimSuffix(clean, "\n"),
		"/le": utf16(unicode.LittleEndian), "/be": utf16(unicode.BigEndian),
		"/le.gz": pack(t, "gzip", utf16(unicode.LittleEndian)), "/bom.GZ": pack(t, "gzip", utf8BOM+clean),
	}
	for path, content := range saved {
		for size := range int64(len(content)) {
			if got := texts(read(t, storeOf(path, content), spec.InputFormat{}, size+1)); !slices.Equal(got, want) {
				t.Fatalf("%s in splits of %d gives %q", path, size+1, got)
			}
		}
	}
	if got := texts(read(t, storeOf("/in", "\xff\xfea\x00"), spec.InputFormat{Hadoop: true}, 0)); !slices.Equal(got, []string{"\xff\xfea\x00"}) {
		t.Errorf("Hadoop's reader decoded UTF-16: %q", got)
	}
}

// endlessStore has one file: a head, then n times the letter x, then a tail.
type endlessStore struct {
	head, tail string
	n          int64
}

func (e endlessStore) Expand(context.Context, string, store.Selection) ([]store.File, error) {
	return []store.File{{Path: "/long", Size: int64(len(e.head)+len(e.tail)) + e.n}}, nil
}

func (e endlessStore) Open(context.Context, store.File, int64, int64) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader(e.head), io.LimitReader(letters{}, e.n), strings.NewReader(e.tail))), nil
}

type letters struct{}

var someLetters = strings.Repeat("x", block.Size)

func (letters) Read(into []byte) (int, error) { return copy(into, someLetters), nil }

// lengths returns the length of each record.
func lengths(t *testing.T, store Store, format spec.InputFormat) (all []int, err error) {
	r := NewReader(t.Context(), store, plan(t, store, format, block.NoLimit).Splits[0], Tolerance{Records: 1})
	defer r.Close()
	for {
		b, err := r.Next()
		if err != nil {
			return all, err
		}
		for b.Next() {
			all = append(all, len(b.Bytes()))
		}
	}
}

func TestRecordLimit(t *testing.T) {
	got, err := lengths(t, endlessStore{"a\n", "\r\nbb", spec.MaxRecordBytes}, spec.InputFormat{})
	if !errors.Is(err, io.EOF) || !slices.Equal(got, []int{1, spec.MaxRecordBytes, 2}) {
		t.Errorf("a record at the limit gives %v, %v", got, err)
	}
	_, err = lengths(t, endlessStore{"a\n", "\n", spec.MaxRecordBytes + 1}, spec.InputFormat{})
	wantFailure(t, err, spec.CauseData, "64MiB", "/long, offset 2")

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = lengths(t, endlessStore{n: 1 << 50}, spec.InputFormat{})
	runtime.ReadMemStats(&after)
	wantFailure(t, err, spec.CauseData, "64MiB", "/long, offset 0")
	if made := after.TotalAlloc - before.TotalAlloc; made > 2*spec.MaxRecordBytes+4<<20 {
		t.Errorf("refusing a line allocated %d bytes", made)
	}
}

func TestHadoopDropsALineThatIsPastOurLimit(t *testing.T) {
	got, err := lengths(t, endlessStore{"a\n", "\nbb\n", 2 * spec.MaxRecordBytes}, spec.InputFormat{MaxLineLength: 100})
	if !errors.Is(err, io.EOF) || !slices.Equal(got, []int{1, 2}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFailedReadIsNeverTakenForTheEnd(t *testing.T) {
	fault := spec.Failf(spec.CauseUnavailable, "the store is down")
	text := strings.Repeat("1,2\n", 200)
	for path, content := range map[string]string{"/in": text, "/in.gz": pack(t, "gzip", text), "/utf16": "\xff\xfe" + strings.Repeat("1\x00", 400)} {
		for _, kind := range []string{spec.Text, spec.CSV, spec.JSONL} {
			store := storeOf(path, content)
			splits := plan(t, store, spec.InputFormat{Kind: kind}, 0).Splits
			for store.fault = fault; store.faultAt <= int64(len(content)); store.faultAt += 1 + int64(len(content))/7 {
				_, _, err := readSplits(t, store, Tolerance{Records: 1000, Files: 1}, splits...)
				wantFailure(t, err, spec.CauseUnavailable, path)
			}
		}
	}
}

func TestCutterDoesNotWaitForAFullBlock(t *testing.T) {
	from, to := io.Pipe()
	defer to.Close()
	go io.WriteString(to, "a\r\nb") //nolint:errcheck // The read below shows whether it worked.
	var c block.Cutter
	c.Reset(from, block.Framing{Shape: block.AnyLines}, 0, block.NoLimit)
	if b, err := c.Next(); err != nil || string(b.Lines()) != "a\n" {
		t.Errorf("got %v, %v", b, err)
	}
}

func TestReadingAllocatesPerBlockAtMost(t *testing.T) {
	const lines = 200_000
	store := storeOf("/in", strings.Repeat("some words\n", lines))
	split := plan(t, store, spec.InputFormat{}, 0).Splits[0]
	if allocations := testing.AllocsPerRun(1, func() { drain(t, store, split, (*Block).Text) }); allocations > 40 {
		t.Errorf("%d lines took %v allocations", lines, allocations)
	}
}

func drain[T string | []byte](t testing.TB, store Store, split Split, get func(*Block) T) (size int) {
	r := NewReader(t.Context(), store, split, Tolerance{})
	defer r.Close()
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return size
		}
		if err != nil {
			t.Fatal(err)
		}
		for b.Next() {
			size += len(get(b))
		}
	}
}

func BenchmarkLines(b *testing.B) {
	for name, ending := range map[string]string{"lf": "\n", "crlf": "\r\n"} {
		store := storeOf("/in", strings.Repeat(strings.Repeat("x", 70)+ending, 200_000))
		split := plan(b, store, spec.InputFormat{}, block.NoLimit).Splits[0]
		b.Run(name+"/borrowed", func(b *testing.B) {
			b.SetBytes(split.Bytes())
			for b.Loop() {
				drain(b, store, split, (*Block).Bytes)
			}
		})
		b.Run(name+"/immutable", func(b *testing.B) {
			b.SetBytes(split.Bytes())
			for b.Loop() {
				drain(b, store, split, (*Block).Text)
			}
		})
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	dir, stores := b.TempDir(), store.New(store.Options{})
	defer stores.Close()
	for i := range 2000 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(strings.Repeat("123456789\n", 100)), 0o666); err != nil {
			b.Fatal(err)
		}
	}
	files, err := Expand(b.Context(), stores, []spec.Input{{Path: dir}})
	if err != nil {
		b.Fatal(err)
	}
	plan, err := Cut(b.Context(), stores, files, 0)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		drain(b, stores, plan.Splits[0], (*Block).Bytes)
	}
}
