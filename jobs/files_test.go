package jobs_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/jobs"
)

// folder makes files from names and contents in turn.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// printed runs a job as its binary would, but in this process.
func printed(t *testing.T, job jobs.Job, args ...string) (string, error) {
	var out strings.Builder
	err := jobs.RunTo(t.Context(), &out, job, args...)
	return out.String(), err
}

func prints(t *testing.T, want string, job jobs.Job, args ...string) {
	t.Helper()
	if got, err := printed(t, job, args...); err != nil || got != want {
		t.Errorf("%q printed %q, %v\nwant %q", args, got, err, want)
	}
}

func asKey[T any](t *jobs.Task[T, jobs.None], record T) error {
	t.Emit(record, jobs.None{})
	return nil
}

func TestATaskKnowsWhereItIs(t *testing.T) {
	in, side := folder(t, "a", "x\r\nyy\nz", "b", "w\n"), folder(t, "note", "shipped")
	where := jobs.MapSplit(jobs.Lines(), func(t *jobs.Task[string, jobs.None], lines iter.Seq[string]) error {
		note, err := os.ReadFile(t.SideFile("note"))
		t.Emit(string(note)+" "+t.Param("p"), jobs.None{})
		for line := range lines {
			t.Count("lines", filepath.Base(t.File()), 1)
			t.Emit(fmt.Sprint(filepath.Base(t.File()), ":", t.Offset(), ":", line), jobs.None{})
		}
		t.Emit("end", jobs.None{})
		return err
	})
	result, err := jobs.Run(t.Context(), where, "-i", in, "--file", filepath.Join(side, "note"), "--param", "p=v")
	if err != nil {
		t.Fatal(err)
	}
	same(t, fmt.Sprint(result.Pairs), "[{shipped v {}} {a:0:x {}} {a:3:yy {}} {a:6:z {}} {b:0:w {}} {end {}}]")
	same(t, result.Counters, map[string]map[string]int64{"lines": {"a": 3, "b": 1}})
}

func TestKeptLinesNeverChange(t *testing.T) {
	var text []byte
	for i := range 30_000 {
		text = fmt.Appendf(text, "%099d\n", i)
	}
	keepAll := jobs.MapSplit(jobs.Lines(), func(t *jobs.Task[string, jobs.None], lines iter.Seq[string]) error {
		for _, line := range slices.Collect(lines) {
			t.Emit(line, jobs.None{})
		}
		return nil
	})
	if got, err := printed(t, keepAll, folder(t, "a", string(text))); err != nil || got != string(text) {
		t.Errorf("the lines changed, or the job failed: %v", err)
	}
}

func TestTwoMapsMayReadOneInput(t *testing.T) {
	lengths := jobs.Map(jobs.BorrowedLines(), func(t *jobs.Task[string, int], line []byte) error {
		t.Emit("bytes", len(line))
		return nil
	})
	prints(t, "a\t2\nbytes\t3\n", jobs.Sum(jobs.Union(jobs.Map(jobs.Lines(), words), lengths)), folder(t, "f", "a a\n"))
}

func TestAStepThatIsReadTwiceKeepsItsOrderAtAnySplitSize(t *testing.T) {
	lines := jobs.Map(jobs.Lines(), asKey)
	side := func(name string) jobs.Mapped[string, string] {
		return jobs.Map(lines, func(t *jobs.Task[string, string], line jobs.Pair[string, jobs.None]) error {
			t.Emit("all", name+line.Key)
			return nil
		})
	}
	job := jobs.Union(side("L"), side("R")).Fold(func(a, b string) string { return a + b })
	for _, size := range []string{"2", "1MB"} {
		prints(t, "all\tLaLbRaRb\n", job, folder(t, "f", "a\nb\n"), "--split-size", size)
	}
}

func TestNoReducersWritesWhatTheMapsEmit(t *testing.T) {
	prints(t, "b\t1\na\t1\nb\t1\n", jobs.Sum(jobs.Map(jobs.Lines(), words)), folder(t, "f", "b a b\n"), "-r", "0")
}

type item struct {
	Name    string    `json:"name"`
	InStock int       `json:"in_stock"`
	Added   time.Time `json:"added"`
}

const items = "a,b\t1\t2025-01-31T00:00:00Z\n\"c\"\t-2\t2025-02-01T10:00:00+01:00\n"

func TestRowsAreReadByName(t *testing.T) {
	job := jobs.Map(jobs.CSV[item](), asKey)
	prints(t, items, job, folder(t,
		"1", "Name,In Stock,Added\n\"a,b\",1,2025-01-31\n",
		"2", "\ufeffother,added,IN-STOCK,name\r\n\r\nx,2025-02-01T10:00:00+01:00, -2,\"\"\"c\"\"\"\r\n",
		"3", ""))
	prints(t, items, job, "--format", "jsonl", folder(t, "1",
		`{"name": "a,b", "in_stock": 1, "added": "2025-01-31T00:00:00Z"}`+"\n\n"+
			`{"name": "\"c\"", "in_stock": -2, "added": "2025-02-01T10:00:00+01:00", "other": []}`))
}

func TestATableReadsAlikeInEachFormat(t *testing.T) {
	type order struct {
		User    int `shuffled:"user_id"`
		InStock bool
		Took    time.Duration
		Address struct{ City string }
		Raw     []byte
	}
	job := jobs.Map(jobs.CSV[order](), asKey)
	const want = "7\ttrue\t1m0s\tOslo\tabcd\n8\tfalse\t0s\t\t\n"
	table := folder(t, "f", "user_id,in_stock,took,address.city,raw\n7,true,1m,Oslo,abcd\n8,false,0s,,\n")
	prints(t, want, job, table)
	prints(t, want, job, "--format", "jsonl", folder(t, "f",
		`{"user_id": 7, "in_stock": true, "took": "1m", "address": {"city": "Oslo"}, "raw": "abcd"}`+"\n"+
			`{"USER_ID": "8", "InStock": false, "took": "0s", "address": null}`))
	for _, kind := range []string{"csv", "tsv", "jsonl"} {
		written, err := printed(t, job, table, "--output-format", kind)
		if err != nil {
			t.Fatal(err)
		}
		prints(t, want, job, "--format", kind, folder(t, "f", written))
	}
	for line, why := range map[string]string{
		`{"user": 7}`: "member user_id", `{"userid": 1, "UserID": 2}`: "could be", `[7]`: "not an object", `{"user_id": 7`: "not one JSON value",
	} {
		if _, err := printed(t, job, "--format", "jsonl", folder(t, "f", line)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s gave %v, want %q", line, err, why)
		}
	}
}

func TestAFieldNamedByADashIsNoColumn(t *testing.T) {
	type account struct {
		Name   string
		Secret string `json:"-"`
		Own    string `shuffled:"-"`
		Kept   string `shuffled:"kept" json:"-"`
	}
	prints(t, "Name,kept\nann,k\n", jobs.Map(jobs.CSV[account](), asKey), folder(t, "f", "name,secret,kept\nann,s,k\n"), "--output-format", "csv")
}

func TestAMissingJSONFieldIsZero(t *testing.T) {
	type row struct {
		N    int
		List []int
	}
	rows := run(t, jobs.Map(jobs.JSONLines[row](), asKey), folder(t, "f", `{"N": 1, "List": [2]}`+"\n{}\n"))
	same(t, fmt.Sprint(rows), "[{{1 [2]} {}} {{0 []} {}}]")
}

func TestRowsAreWritten(t *testing.T) {
	type stock struct {
		Count int `shuffled:"count"`
		Sizes []float64
	}
	job := mapped([]jobs.Pair[string, stock]{pair("b\n\"c\"", stock{2, nil}), pair("a", stock{1, []float64{0.5, 3}})}).
		PartitionBy(func(key string, _ int) int { return int(key[0] - 'a') }).Reducers(3).Shuffle()
	for format, want := range map[string]string{
		"text":  "a\t1\t0.5,3\nb\n\"c\"\t2\t\n",
		"csv":   "key,count,Sizes\na,1,\"0.5,3\"\n\"b\n\"\"c\"\"\",2,\n",
		"tsv":   "key\tcount\tSizes\na\t1\t0.5,3\n\"b\n\"\"c\"\"\"\t2\t\n",
		"jsonl": `{"key":"a","count":1,"Sizes":[0.5,3]}` + "\n" + `{"key":"b\n\"c\"","count":2,"Sizes":[]}` + "\n",
	} {
		prints(t, want, job, "--output-format", format)
	}
}

func readWords(file io.Reader, yield func(string) bool) error {
	scanner := bufio.NewScanner(file)
	scanner.Split(bufio.ScanWords)
	for scanner.Scan() && yield(scanner.Text()) {
	}
	return nil // dropping the scanner's error must not hide a cut-off file
}

type listWriter struct{ part io.Writer }

func newListWriter(part io.Writer) jobs.Writer[string, int] {
	fmt.Fprint(part, "(")
	return listWriter{part}
}

func (w listWriter) Write(key string, value int) error {
	_, err := fmt.Fprintf(w.part, "%s=%d;", key, value)
	return err
}

func (w listWriter) Close() error {
	_, err := fmt.Fprint(w.part, ")")
	return err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestOwnReaderAndWriter(t *testing.T) {
	in := folder(t, "1", "long-word b", "2.gz", gzipped("b c"))
	read := jobs.Map(jobs.Read(readWords), words)
	prints(t, "(b=2;c=1;long-word=1;)", jobs.Sum(read).Write(newListWriter), in, "--split-size", "4", "--compress", "zstd")
	prints(t, "(long-word=1;b=1;b=1;c=1;)", read.Write(newListWriter), in)

	whole := gzipped("b c")
	fails(t, "cut.gz", read, folder(t, "cut.gz", whole[:len(whole)-4]))
}

func TestParamsShapeTheJob(t *testing.T) {
	job := jobs.WithParams(func(params map[string]string) (jobs.Job, error) {
		if params["text"] == "" {
			return nil, fmt.Errorf("no text")
		}
		return jobs.Sum(jobs.Map(jobs.Values(params["text"]), words)), nil
	})
	prints(t, "a\t2\n", job, "--param", "text=a a")
	refuses(t, "no text", job)
}

func TestOwnReaderMayStopEarlyInAFile(t *testing.T) {
	firstByte := jobs.Read(func(file io.Reader, yield func(string) bool) error {
		first := make([]byte, 1)
		_, err := io.ReadFull(file, first)
		yield(string(first))
		return err
	})
	in := folder(t, "1", "a"+strings.Repeat("x", 3<<20), "2", "", "3", "b")
	prints(t, "a\nb\n", jobs.Map(firstByte, asKey), in, "--split-size", "1GB")
}

// wholeFileWords yields nothing until it has met the file's end.
func wholeFileWords(file io.Reader, yield func(string) bool) error {
	text, err := io.ReadAll(file)
	strings.FieldsSeq(string(text))(yield)
	return err
}

func TestAReaderOfWholeFilesIsSampled(t *testing.T) {
	const count = 3000
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, "%-999.4d ", i*7919%count)
	}
	sorted := run(t, jobs.Reduce(jobs.Map(jobs.Read(wholeFileWords), asKey).Ranges(), reducerOf), folder(t, "f", string(text)), "-r", "2")
	same(t, []any{len(sorted), sorted[0], sorted[count-1]}, []any{count, pair("0000", 0), pair("2999", 1)})
}

func TestOwnReaderIsNotBlamedForASamplesEnd(t *testing.T) {
	const size, count = 999, 10_000
	strict := jobs.Read(func(file io.Reader, yield func(string) bool) error {
		for record := make([]byte, size); ; {
			if _, err := io.ReadFull(file, record); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil || !yield(string(record[size-5:])) {
				return err
			}
		}
	})
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, "%0*d", size, i*7919%count)
	}
	sorted := run(t, jobs.Reduce(jobs.Map(strict, asKey).Ranges(), reducerOf), folder(t, "f", string(text)), "-r", "2")
	same(t, []any{len(sorted), sorted[0], sorted[count-1]}, []any{count, pair("00000", 0), pair("09999", 1)})
}

func TestAStructsFieldCannotSplitARowOfText(t *testing.T) {
	type note struct{ Text string }
	odd := note{"a\tb\r\nc\\"}
	const escaped = `a\tb\r\nc\\`
	prints(t, escaped+"\t"+escaped+"\n", mapped([]jobs.Pair[note, note]{pair(odd, odd)}))
	prints(t, "k\tl\\\t"+escaped+"\n", mapped([]jobs.Pair[string, note]{pair("k\tl\\", odd)}).Shuffle())
	prints(t, "1\t"+escaped+"\n", mapped([]jobs.Pair[int, []note]{pair(1, []note{odd})}).Shuffle())
}

func TestPassagesAreWholeLinesThatEndInLF(t *testing.T) {
	lines := jobs.Map(jobs.BorrowedPassages(), func(t *jobs.Task[string, int], passage []byte) error {
		for line := range strings.Lines(string(passage)) {
			t.Emit(strings.ReplaceAll(line, "\n", "$"), 1)
		}
		return nil
	})
	prints(t, "a b$\t100000\nc$\t1\n", jobs.Sum(lines), folder(t, "f", strings.Repeat("a b\r\n", 100_000)+"c"))
}
