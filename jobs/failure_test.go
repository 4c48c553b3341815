package jobs_test

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs"
)

func fails(t *testing.T, want string, job jobs.Job, args ...string) spec.Failure {
	t.Helper()
	out, err := printed(t, job, args...)
	failure, ok := errors.AsType[*spec.Failure](err)
	if !ok || out != "" || !strings.Contains(err.Error(), want) {
		t.Fatalf("printed %q and gave %v, want a failure with %q", out, err, want)
	}
	return *failure
}

func refuses(t *testing.T, want string, job jobs.Job, args ...string) {
	t.Helper()
	if failure := fails(t, want, job, args...); failure.Cause != spec.CauseRequest {
		t.Errorf("%s has the cause %s", failure.Message, failure.Cause)
	}
}

func TestMisshapenJobsAreRefused(t *testing.T) {
	m := jobs.Map(jobs.Values("a"), words)
	add := func(a, b int) int { return a + b }
	for want, job := range map[string]jobs.Job{
		"has no step":            jobs.Reduced[int, int]{},
		"has no map":             jobs.Union[int, int]().Shuffle(),
		"nothing reduces it":     m.Combine(add),
		"reducers, not 0":        m.Reducers(0).Shuffle(),
		"has no fold":            m.Commutative().Shuffle(),
		"OrderBy and a fold":     jobs.Sum(jobs.OrderBy(m, identity)),
		"OrderBy needs the sort": jobs.OrderBy(m, identity).Unsorted().Shuffle(),
		"does not bring":         jobs.Reduce(m.Unsorted(), collect),
		"a shuffle of its own":   jobs.Union(m, m.Ranges()).Shuffle(),
		"*int has no encoding":   jobs.Map(jobs.Values(new(1)), asKey).Shuffle(),
		"has no text form":       jobs.Map(jobs.Values(map[int]int{}), asKey),
		"cannot hold a row":      jobs.Map(jobs.CSV[string](), words),
		"cannot name an input":   jobs.Map(jobs.Lines().Named("a=b"), words),
		"a record's size":        jobs.Map(jobs.BorrowedRecords(0), asKey),
		"cannot generate":        jobs.Map(jobs.Numbers(1, 0), asKey),
	} {
		t.Run(want, func(t *testing.T) { refuses(t, want, job) })
	}
}

func TestFlagsThatDoNotFitAreRefused(t *testing.T) {
	in := folder(t, "f", "a\n")
	count := jobs.Sum(jobs.Map(jobs.Lines(), words))
	refuses(t, "leave out --output-format", count.Write(newListWriter), in, "--output-format", "csv")
	refuses(t, "leave out --format", jobs.Map(jobs.BorrowedRecords(2), asKey), in, "--format", "text")
	refuses(t, "must be csv, tsv, jsonl or parquet", jobs.Map(jobs.CSV[item](), asKey), in, "--format", "text")
	refuses(t, "two columns", mapped([]jobs.Pair[item, item]{{}}), "--output-format", "jsonl")
	refuses(t, "reducer", jobs.Map(count, emit[string, int]), in, "-r", "0")
	refuses(t, "unknown flag", count, in, "--nonsense")
}

func TestAFailureNamesItsRecord(t *testing.T) {
	in := folder(t, "f", "good\nbad\ngood\n")
	failing := func(fail func() error) jobs.Job {
		return jobs.Sum(jobs.Map(jobs.Lines(), func(t *jobs.Task[string, int], line string) error {
			if line == "bad" {
				return fail()
			}
			return words(t, line)
		}))
	}
	bad := failing(func() error { return jobs.BadRecord(errors.New("unfit")) })
	for want, job := range map[string]jobs.Job{
		"plain": failing(func() error { return errors.New("plain") }),
		"boom":  failing(func() error { panic("boom") }),
		"unfit": bad,
	} {
		failure := fails(t, want, job, in)
		if failure.File != in+"/f" || failure.Offset != 5 || failure.Line != 2 || failure.Text != "bad" || (failure.Cause == spec.CauseData) != (want == "unfit") {
			t.Errorf("got %+v", failure)
		}
	}
	prints(t, "good\t2\n", bad, in, "--skip-bad-records", "1")
}

func TestAReducersFailureNamesItsKey(t *testing.T) {
	for want, fail := range map[string]func() error{
		"plain": func() error { return errors.New("plain") },
		"boom":  func() error { panic("boom") },
	} {
		job := jobs.Reduce(jobs.Map(jobs.Values("a b c"), words), func(_ *jobs.Task[string, int], key string, _ iter.Seq[int]) error {
			if key == "b" {
				return fail()
			}
			return nil
		})
		if failure := fails(t, want, job); failure.Key != "b" || failure.File != "" {
			t.Errorf("got %+v", failure)
		}
	}
}

func TestABadRecordIsNotBlamedOnTheNextFile(t *testing.T) {
	in := folder(t, "1", "bad", "2", "good")
	job := jobs.Map(jobs.Read(wholeFileWords), func(*jobs.Task[int, int], string) error { return jobs.BadRecord(errors.New("unfit")) })
	same(t, fails(t, in+"/1, offset 3: unfit", job, in).File, in+"/1")
}

func TestBadRows(t *testing.T) {
	type row struct{ Name, City string }
	prints(t, "a\tb\n", jobs.Map(jobs.CSV[row](), asKey), folder(t, "f", "name;city\na;b\n"))
	fails(t, `has no column "City"`, jobs.Map(jobs.CSV[row](), asKey), folder(t, "f", "name,town\na,b\n"))
	fails(t, "2 columns that could be", jobs.Map(jobs.CSV[row](), asKey), folder(t, "f", "name,city,CITY\na,b,c\n"))

	type number struct{ N int }
	for _, c := range []struct {
		rows       jobs.Input[number]
		text, want string
	}{
		{jobs.CSV[number](), "n\n1\nx\n3\n", `column N: "x" is not a whole number`},
		{jobs.JSONLines[number](), "{\"n\":1}\n\n{\"n\":\"x\"}\n{\"n\":3}\n", "not the JSON that the job reads"},
	} {
		in, job := folder(t, "f", c.text), jobs.Map(c.rows, asKey)
		fails(t, c.want, job, in)
		fails(t, "line 3", job, in)
		prints(t, "1\n3\n", job, in, "--skip-bad-records", "1")
	}
}

func TestJSONNeverTurnsDifferentTextsIntoOne(t *testing.T) {
	read := jobs.Map(jobs.JSONLines[string](), asKey)
	fails(t, "--encoding", read, folder(t, "f", "\"M\xfcller\"\n"))
	fails(t, `\udcfc is half of a surrogate pair`, read, folder(t, "f", `"M\udcfcller"`))
	prints(t, "😀 \\udcfc\n", read, folder(t, "f", `"\ud83d\uDE00 \\udcfc"`))

	lists := jobs.Map(jobs.Lines(), func(t *jobs.Task[int, []string], line string) error {
		t.Emit(1, []string{line})
		return nil
	})
	in := folder(t, "f", "M\xfcller\n\\ufffd\n")
	fails(t, "--encoding", lists, in, "--output-format", "jsonl")
	prints(t, `{"key":1,"value":["\\ufffd"]}`+"\n", lists, in, "--output-format", "jsonl", "--skip-bad-records", "1")
}

func TestASecondLoopFails(t *testing.T) {
	fails(t, "only once", jobs.Reduce(jobs.Map(jobs.Values("a a"), words), func(t *jobs.Task[int, int], _ string, ones iter.Seq[int]) error {
		t.Emit(len(slices.Collect(ones)), len(slices.Collect(ones)))
		return nil
	}))
	fails(t, "only once", jobs.MapSplit(jobs.Values("a"), func(t *jobs.Task[int, int], lines iter.Seq[string]) error {
		t.Emit(len(slices.Collect(lines)), len(slices.Collect(lines)))
		return nil
	}))
}

func TestValuesKeptUntilALaterKeyFail(t *testing.T) {
	for name, keep := range map[string]func(iter.Seq[int]) (resume func()){
		"unread": func(ones iter.Seq[int]) func() { return func() { _ = slices.Collect(ones) } },
		"read": func(ones iter.Seq[int]) func() {
			_ = slices.Collect(ones)
			return func() { _ = slices.Collect(ones) }
		},
		"paused": func(ones iter.Seq[int]) func() {
			next, _ := iter.Pull(ones)
			next()
			return func() { next() }
		},
	} {
		for _, later := range []string{"b", "c", "d"} {
			late := func(_ *jobs.Task[int, int], groups iter.Seq2[string, iter.Seq[int]]) error {
				var resume func()
				for word, ones := range groups {
					switch word {
					case "a":
						resume = keep(ones)
					case later:
						resume()
					}
				}
				return nil
			}
			t.Run(name+" until "+later, func(t *testing.T) {
				fails(t, "before the next key", jobs.ReducePartition(jobs.Map(jobs.Values("a b b c d"), words).Reducers(1), late))
			})
		}
	}
}

func TestAPartitionOutOfRangeFails(t *testing.T) {
	beyond := func(_ string, reducers int) int { return reducers }
	fails(t, "chose reducer 2 for the key a", jobs.Map(jobs.Values("a"), words).PartitionBy(beyond).Reducers(2).Shuffle())
}

type fullWriter struct{}

func (fullWriter) Write(string, int) error { return errors.New("no space") }
func (fullWriter) Close() error            { return nil }

func TestAFailedEmitEndsTheTask(t *testing.T) {
	full := func(io.Writer) jobs.Writer[string, int] { return fullWriter{} }
	endless := func(t *jobs.Task[string, int], _ int) error {
		for {
			t.Emit("more", 1)
		}
	}
	fails(t, "no space", jobs.Map(jobs.Values(1), endless).Write(full))
	fails(t, "no space", jobs.Map(jobs.Values(1), func(t *jobs.Task[string, int], n int) error {
		defer func() { _ = recover() }()
		return endless(t, n)
	}).Write(full))
}
