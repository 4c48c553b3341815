package task

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

// writeJob runs a job of some reducers, which each call write, and publishes it. It returns the first task's error.
func writeJob(p *storetest.Place, job *spec.Job, reducers int, write func(task int, out *Output) error) error {
	job.ID, job.Output.Path, job.Output.Transient = "job", p.At(job.Output.Path), true
	output := commit.New(p.Client, job)
	storetest.Must(p, output.Claim(p.Context()))
	var receipts []string
	for i := range reducers {
		c := &Context{Context: p.Context(), Job: job, Step: &job.Steps[0], Reducers: reducers, Attempt: spec.AttemptID{Task: spec.TaskID{Index: i}}}
		a := NewState(c, &Position{}, false, nil)
		a.Stores = p.Client
		if err := a.WriteParts(&Step{}, spec.ReduceOutputRecords, func(out *Output) error { return write(i, out) }); err != nil {
			return err
		}
		receipts = append(receipts, a.Result.Receipt)
	}
	return output.Publish(p.Context(), 0, receipts)
}

func TestPartsAreFullButWithinTheirLimits(t *testing.T) {
	for seed := range uint64(30) {
		p, random := storetest.PlainPlace(t), rand.New(rand.NewPCG(seed, 0))
		maxRows, maxSize := random.IntN(8), random.IntN(3)*(20+random.IntN(30))
		job := &spec.Job{Steps: make([]spec.Step, 1), Output: spec.Output{Path: "out", PartRows: int64(maxRows), PartSize: int64(maxSize)}}
		var want []string // the parts, in order
		storetest.Must(t, writeJob(p, job, 2, func(_ int, out *Output) error {
			out.WriteHeader([]byte("head\n"))
			want = append(want, "head\n")
			for i := range random.IntN(25) {
				row, last := strings.Repeat("x", random.IntN(40)), want[len(want)-1]
				if rows := strings.Count(last, "\n") - 1; rows > 0 && (rows == maxRows || maxSize > 0 && len(last+row) >= maxSize) {
					want = append(want, "head\n")
				}
				want[len(want)-1] += row + "\n"
				if i%2 == 0 {
					_ = out.WriteLine([]byte(row))
				} else {
					_ = out.WriteLines([]byte(row + "\n"))
				}
			}
			return nil
		}))
		files := p.Contents()
		delete(files, "out/_SUCCESS")
		var got []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			got = append(got, files[name])
		}
		if !slices.Equal(got, want) {
			t.Fatalf("at most %d rows and %d bytes: got %q, want %q", maxRows, maxSize, got, want)
		}
	}
}

func TestFoldersAndASecondOutput(t *testing.T) {
	p := storetest.PlainPlace(t)
	job := &spec.Job{Steps: make([]spec.Step, 1), Output: spec.Output{Path: "out"}, Aside: &spec.Output{Path: p.At("aside")}}
	storetest.Must(t, writeJob(p, job, 1, func(_ int, out *Output) (err error) {
		out.WriteHeader([]byte("head\n"))
		for i, folder := range []string{"k=1", "k=1", "k=2/j=1", "k=1"} {
			err = errors.Join(err, out.Folder(folder), out.WriteLine(fmt.Append(nil, i)))
		}
		return errors.Join(err, out.WithAside(func(aside *Output) error { return aside.WriteLine([]byte("removed")) }))
	}))
	storetest.WantFiles(t, p.Contents(), map[string]string{
		"out/k=1/part-r-00000-00000": "head\n0\n1\n", "out/k=2/j=1/part-r-00000-00000": "head\n2\n", "out/k=1/part-r-00000-00001": "head\n3\n",
		"out/_SUCCESS": "", "aside/part-r-00000": "removed\n", "aside/_SUCCESS": "",
	})
}

func TestAFailedAttemptLeavesNoPart(t *testing.T) {
	for mention, write := range map[string]func(*Output) error{
		"gave up":            func(*Output) error { return errors.New("gave up") },
		"name of a part":     func(out *Output) error { _, _ = out.Folder("../x"), out.WriteLine(nil); return nil },
		"passes --part-size": func(out *Output) error { out.CutOwnParts(); return out.WriteLines([]byte("a long row\nand more\n")) },
	} {
		p := storetest.PlainPlace(t)
		job := &spec.Job{Steps: make([]spec.Step, 1), Output: spec.Output{Path: "out", PartSize: 4}}
		err := writeJob(p, job, 1, func(_ int, out *Output) error {
			return errors.Join(out.WriteLines([]byte("one\ntwo\n")), out.EndPart(), write(out))
		})
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
		for name := range p.Contents() {
			if strings.HasSuffix(name, ".part") {
				t.Errorf("%s: %s is left", mention, name)
			}
		}
	}
}

func TestAnOutputFileHasOneHeaderInEveryCodec(t *testing.T) {
	for name, suffix := range map[string]string{"": "", "gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz", "snappy": ".snappy", "lz4": ".lz4"} {
		p := storetest.PlainPlace(t)
		job := &spec.Job{Steps: []spec.Step{{Write: spec.OutputFormat{Codec: name}}}, Output: spec.Output{Path: "out" + suffix, File: true}}
		storetest.Must(t, writeJob(p, job, 4, func(task int, out *Output) error {
			if out.WriteHeader([]byte("head\n")); task%2 == 0 {
				return nil
			}
			return out.WriteLine(fmt.Append(nil, task))
		}))
		content, err := codec.Decompress(strings.NewReader(p.Contents()["out"+suffix]), "out"+suffix)
		storetest.Must(t, err)
		if got, err := io.ReadAll(content); string(got) != "head\n1\n3\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		content.Close()
	}
}
