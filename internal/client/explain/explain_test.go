package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

type fold = func(dst, a, b []byte) ([]byte, error)

func arithmetic(op func(a, b int) int) fold {
	return func(dst, a, b []byte) ([]byte, error) {
		x, _ := strconv.Atoi(string(a))
		y, _ := strconv.Atoi(string(b))
		return strconv.AppendInt(dst, int64(op(x, y)), 10), nil
	}
}

var (
	sum          = arithmetic(func(a, b int) int { return a + b })
	average      = arithmetic(func(a, b int) int { return (a + b) / 2 })
	concat  fold = func(dst, a, b []byte) ([]byte, error) { return append(append(dst, a...), b...), nil }
)

func sumOfFloats(dst, a, b []byte) ([]byte, error) {
	x, _ := strconv.ParseFloat(string(a), 64)
	y, _ := strconv.ParseFloat(string(b), 64)
	return strconv.AppendFloat(dst, x+y, 'g', -1, 64), nil
}

func firstKey(_ *task.Context, in *shuffle.Stream, out *task.Output) (err error) {
	if in.NextGroup() {
		_, err = fmt.Fprintf(out, "%s\n", in.GroupKey())
	}
	return err
}

// folding returns a step that gives each word the value of value(line), and folds the values in its reducer too.
func folding(f fold, value func(line []byte) string) *task.Step {
	return &task.Step{
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) (err error) {
			for block := range in.Blocks {
				for block.Next() {
					for word := range bytes.FieldsSeq(block.Bytes()) {
						err = errors.Join(err, out.Collect(word, []byte(value(block.Bytes()))))
					}
				}
			}
			return err
		},
		Combiner: shuffle.Combiner{Fold: f},
		Reduce: func(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
			for in.NextGroup() && in.NextValue() {
				total := bytes.Clone(in.Value())
				for in.NextValue() {
					total, _ = f(nil, total, in.Value())
				}
				fmt.Fprintf(out, "%s\t%s\n", in.GroupKey(), total)
			}
			return nil
		},
	}
}

func one([]byte) string         { return "1" }
func length(line []byte) string { return strconv.Itoa(10 * len(line)) }
func wordCount() *task.Step     { return folding(sum, one) }

func copying() *task.Step {
	return &task.Step{MapOnly: func(_ *task.Context, in *task.Input, out *task.Output) (err error) {
		for block := range in.Blocks {
			_, err = out.Write(block.Lines())
		}
		return err
	}}
}

// unending writes its records with nothing between them, as a binary format does.
func unending() *task.Step {
	return &task.Step{MapOnly: func(_ *task.Context, in *task.Input, out *task.Output) (err error) {
		for block := range in.Blocks {
			for block.Next() {
				_, err = out.Write(block.Bytes())
			}
		}
		return err
	}}
}

// newJob returns a job of that many steps in a chain, on files with the given contents.
func newJob(t *testing.T, steps int, inputs ...string) *spec.Job {
	t.Helper()
	dir := t.TempDir()
	for i, content := range inputs {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%c.txt", 'a'+i)), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	job := &spec.Job{Name: "count", Settings: spec.Settings{"reducers": "2"}, Steps: []spec.Step{{Name: "s0", Inputs: []spec.Input{{Path: dir}}}}}
	for i := 1; i < steps; i++ {
		job.Steps = append(job.Steps, spec.Step{Name: fmt.Sprint("s", i), Inputs: []spec.Input{{From: fmt.Sprint("s", i-1)}}})
	}
	return job
}

func run(t *testing.T, command func(context.Context, *spec.Job, Options) error, job *spec.Job, steps ...func() *task.Step) (string, error) {
	var out strings.Builder
	err := command(t.Context(), job, Options{Out: &out, Program: func(c *task.Context) (*task.Step, error) {
		return steps[c.Attempt.Task.Step](), nil
	}})
	return out.String(), err
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestExplainAndCheckFollowStepsThatAPlanAdds(t *testing.T) {
	expand := func(c *task.Context, _ format.Store, _ []format.File) ([]spec.Step, error) {
		return []spec.Step{
			{Name: "copy", Inputs: c.Step.Inputs, Params: map[string]string{"do": "copy"}, About: []string{"It is copied first."}},
			{Inputs: []spec.Input{{From: "copy"}}, Params: map[string]string{"do": "count"}},
		}, nil
	}
	spaces := ""
	padded := &task.Step{MapOnly: func(c *task.Context, in *task.Input, out *task.Output) error {
		spaces += " " // The added step's output differs in each run, and the job's result does not.
		fmt.Fprint(out, spaces)
		return copying().MapOnly(c, in, out)
	}}
	var out strings.Builder
	options := Options{Out: &out, Program: func(c *task.Context) (*task.Step, error) {
		return map[string]*task.Step{"": {Expand: expand}, "copy": padded, "count": wordCount()}[c.Params["do"]], nil
	}}
	job := newJob(t, 1, "a b a\n")
	if err := errors.Join(Explain(t.Context(), job, options), Check(t.Context(), job, options)); err != nil {
		t.Fatal(err)
	}
	wantAll(t, out.String(), "Step 1 of 2, copy", "It is copied first.", "Step 2 of 2, s0", "a\t2", "the same in every run")
}

func TestExplainShowsEightStages(t *testing.T) {
	job := newJob(t, 1, "My name is Tony\nMy Company is pivotal\n", "My name is Lisa\nMy Company is EMC\n")
	got, err := run(t, Explain, job, wordCount)
	want, _ := os.ReadFile("testdata/wordcount.txt")
	if err != nil || got != string(want) {
		t.Errorf("got %v and:\n%s\nwant:\n%s", err, got, want)
	}
}

func TestExplainSamplesALargeInputAndFollowsItsSteps(t *testing.T) {
	got, err := run(t, Explain, newJob(t, 2, strings.Repeat("word \x1b[2J\n", 100_000)), copying, wordCount)
	if err != nil || strings.Contains(got, "\x1b") || strings.Count(got, "\n") > 100 {
		t.Errorf("%v, or an escape, or too many lines:\n%s", err, got)
	}
	wantAll(t, got, "this is a sample", "Step 1 of 2, s0: 2 maps, 0 reducers", "Step 2 of 2", `\x1b[2J`, "in all", "word\t26224\n")
}

func TestExplainReportsAFailure(t *testing.T) {
	_, err := run(t, Explain, newJob(t, 1, "a\n"), func() *task.Step { return folding(sum, func([]byte) string { panic("no value") }) })
	wantAll(t, fmt.Sprint(err), "panic: no value", "a.txt")
}

func TestCheck(t *testing.T) {
	const input = "k\nk ab\nk abcdefgh\nother\n"
	calls := 0
	with := func(step *task.Step, change func(*task.Step)) *task.Step { change(step); return step }
	shouting := func(_ context.Context, _ int, in *shuffle.Stream, emit func(key, value []byte) error) (err error) {
		for in.Next() {
			err = errors.Join(err, emit(bytes.ToUpper(in.Key()), in.Value()))
		}
		return err
	}
	for name, test := range map[string]struct {
		step func() *task.Step
		says []string // nothing for a job that is sound
	}{
		"sum":             {step: wordCount},
		"unsorted sum":    {step: func() *task.Step { return with(wordCount(), func(s *task.Step) { s.Unsorted = true }) }},
		"commutative sum": {step: func() *task.Step { return with(wordCount(), func(s *task.Step) { s.Combiner.Commutative = true }) }},
		"concatenation":   {step: func() *task.Step { return folding(concat, length) }},
		"map-only":        {step: copying},
		"no lines":        {step: unending},
		"average": {
			func() *task.Step { return folding(average, length) },
			[]string{"not associative", "(k, 10) (k, 40) (k, 100)", "(k, 62)", "(k, 40)\n"},
		},
		"concatenation declared commutative": {
			func() *task.Step {
				return with(folding(concat, length), func(s *task.Step) { s.Combiner.Commutative = true })
			},
			[]string{"declared commutative", "k\t1040100"},
		},
		"a combiner that changes keys": {
			func() *task.Step {
				return with(wordCount(), func(s *task.Step) { s.Combiner = shuffle.Combiner{Stream: shouting} })
			},
			[]string{"changes keys", "(AB, 1)"},
		},
		"a mapper that is not deterministic": {
			func() *task.Step { return folding(sum, func([]byte) string { calls++; return strconv.Itoa(calls) }) },
			[]string{"not deterministic", "what the mapper emitted for ", "before  (k, "},
		},
		"a sum of fractions": {step: func() *task.Step {
			return folding(sumOfFloats, func(line []byte) string { return map[int]string{1: "0.1", 4: "0.2", 5: "1", 10: "0.3"}[len(line)] })
		}},
		"a reducer that must see all keys": {
			func() *task.Step { return with(wordCount(), func(s *task.Step) { s.Reduce = firstKey }) },
			[]string{"CHANGED  1 reducer", "--partition-fields", "-r 1"},
		},
		"the same, with its one reducer fixed": {step: func() *task.Step {
			return with(wordCount(), func(s *task.Step) { s.Reduce, s.Reducers = firstKey, 1 })
		}},
		"a mapper that numbers its records": {
			func() *task.Step {
				n := 0
				return folding(sum, func([]byte) string { n++; return strconv.Itoa(n) })
			},
			[]string{"CHANGED  smaller splits", "carries something"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := run(t, Check, newJob(t, 2, input), copying, test.step)
			if test.says == nil && (err != nil || !strings.Contains(got, "same     smaller splits")) || test.says != nil && !errors.Is(err, ErrUnstable) {
				t.Errorf("%v:\n%s", err, got)
			}
			wantAll(t, got, test.says...)
		})
	}
}

func TestOnlyAFloatsLastDigitsMayDiffer(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"k\t0.6", "k\t0.6000000000000001"}:        true,
		{"k\t0", "k\t5.551115123125783e-17"}:       true,
		{"k\t1234.57", "k\t1234.56"}:               true,
		{"k\t1234.57", "k\t1234.67"}:               false,
		{"k\t2.5", "k\t2.6"}:                       false,
		{"k\t0.6", "j\t0.6000000000000001"}:        false,
		{"10000000000000001", "10000000000000002"}: false,
	} {
		if nearlySame(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestCheckSamplesTheSameRecordsInEveryRun(t *testing.T) {
	var input strings.Builder
	for i := range 60_000 {
		fmt.Fprintln(&input, "number", i%1000)
	}
	got, err := run(t, Check, newJob(t, 2, input.String()), copying, wordCount)
	if err != nil {
		t.Errorf("%v:\n%s", err, got)
	}
	wantAll(t, got, "this is a sample", "same     uneven spills")
}
