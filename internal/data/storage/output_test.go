package storage

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestPublish(t *testing.T) {
	large := randomText(s3Chunk + 12345)
	eachPlace(t, func(p *place) {
		ctx, out := p.Context(), p.job("job", "a/b/out", false)
		must(p, out.Check(ctx))
		must(p, out.Claim(ctx))
		must(p, out.Claim(ctx))
		must(p, out.Check(ctx))
		receipts := []string{""}
		for _, part := range [][2]string{{"part-0", "loses"}, {"part-0", large}, {"part-1", ""}} {
			receipt, err := stagePart(ctx, out, 0, part[0], part[1])
			must(p, err)
			receipts = append(receipts, receipt)
		}
		receipts[1] = ""
		if files, err := p.client.Expand(ctx, out.path, Selection{}); len(files) > 0 || err != nil {
			p.Fatalf("before the commit there are %v, %v", files, err)
		}
		want := map[string]string{"a/b/out/part-0": large, "a/b/out/part-1": "", "a/b/out/_SUCCESS": ""}
		must(p, out.Publish(ctx, 0, receipts))
		wantFiles(p, p.contents(), want)

		must(p, out.Publish(ctx, 0, receipts))
		must(p, out.Abort(ctx))
		_, err := out.Stage(ctx, 0, "part-0")
		wantFailure(p, err, spec.CauseUnseen, "staging folder")
		wantFailure(p, out.Claim(ctx), spec.CauseRequest, "already exists", "--overwrite")
		wantFiles(p, p.contents(), want)
	})
}

func TestOverwriteKeepsWhatIsNotOutput(t *testing.T) {
	eachPlace(t, func(p *place) {
		want := map[string]string{"out/_notes.txt": "mine", "out/.part-list.crc": "mine", "out/_sub/part-00000": "mine", "out2/part-00000": "mine"}
		for name, content := range want {
			p.write(name, content)
		}
		for _, name := range []string{"_SUCCESS", "part-r-00000", "part-r-00007.gz", "part-00001", ".part-00001.crc", "part-m-00000.csv.zst",
			"part-00000-0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e5f-c000.snappy.parquet"} {
			p.write("out/"+name, "old")
		}
		before := p.contents()
		out := p.job("job", "out", true)
		must(p, out.Claim(p.Context()))
		receipts, err := stageParts(p.Context(), out, 1)
		must(p, err)
		must(p, out.Abort(p.Context()))
		wantFailure(p, out.Publish(p.Context(), 0, receipts), spec.CauseUnseen)
		wantFiles(p, p.contents(), before)

		out = p.job("job2", "out", true)
		out.job.Output.Unmarked = true
		must(p, runJob(p.Context(), out, 1))
		want["out/part-r-00000"] = "job20"
		wantFiles(p, p.contents(), want)
	})
}

func TestAbortRemovesTheFoldersThatItMade(t *testing.T) {
	eachPlace(t, func(p *place) {
		p.write("a/keep", "")
		out := p.job("job", "a/b/c/out", true)
		must(p, out.Abort(p.Context()))
		must(p, out.Claim(p.Context()))
		running, err := out.Stage(p.Context(), 0, "part-0")
		must(p, err)
		_, err = running.Write([]byte("half"))
		must(p, err)
		must(p, out.Abort(p.Context()))
		if _, err := running.Finish(); err == nil {
			p.Error("an attempt finished after the abort")
		}
		wantFiles(p, p.contents(), map[string]string{"a/keep": ""})
		must(p, p.job("next", "a/b/c/out", false).Check(p.Context()))
	})
}

func TestStepsPassThroughTheStagingFolder(t *testing.T) {
	eachPlace(t, func(p *place) {
		ctx, out := p.Context(), p.job("job", "out", false)
		out.job.Steps = make([]spec.Step, 3)
		must(p, out.Claim(ctx))
		receipt, err := stagePart(ctx, out, 0, "part-0", "between")
		must(p, err)
		for range 2 {
			must(p, out.Publish(ctx, 0, []string{receipt}))
			must(p, out.Publish(ctx, 1, nil))
		}
		files, err := p.client.Expand(ctx, out.StepDir(0), Selection{})
		must(p, err)
		if got, err := p.read(files[0], 0, 0); len(files) != 1 || got != "between" {
			p.Fatalf("the first step left %v: %q, %v", files, got, err)
		}
		if files, err := p.client.Expand(ctx, out.StepDir(1), Selection{}); len(files) > 0 || err != nil {
			p.Fatalf("the second step left %v, %v", files, err)
		}
		must(p, out.Publish(ctx, 2, nil))
		wantFailure(p, out.Publish(ctx, 0, []string{receipt}), spec.CauseUnseen)
		wantFiles(p, p.contents(), map[string]string{"out/_SUCCESS": ""})
	})
}

func TestOneOfManyJobsGetsThePathAndItsTwinsAgree(t *testing.T) {
	eachPlace(t, func(p *place) {
		for _, overwrite := range []bool{false, true} {
			var tasks sync.WaitGroup
			errs := make([]error, 4)
			id := func(i int) string { return fmt.Sprint("job", overwrite, i) }
			for i := range errs {
				tasks.Go(func() { errs[i] = p.job(id(i), "out", overwrite).Claim(p.Context()) })
			}
			tasks.Wait()
			var out *Output
			for i, err := range errs {
				if err == nil && out == nil {
					out = p.job(id(i), "out", overwrite)
					continue
				}
				wantFailure(p, err, spec.CauseRequest, "in use by job", "cluster is gone", "fs -rm -r")
				must(p, p.job(id(i), "out", overwrite).Abort(p.Context()))
			}
			receipts, err := stageParts(p.Context(), out, 2)
			must(p, err)
			// S3's weaker fence lets a twin that stalls remove _SUCCESS.
			if s, _, _ := p.client.locate(p.root); overwrite && !isFileLayer(s) {
				errs = errs[:1]
			}
			for i := range errs {
				tasks.Go(func() { errs[i] = out.Publish(p.Context(), 0, receipts) })
			}
			tasks.Wait()
			for _, err := range errs {
				must(p, err)
			}
			wantFiles(p, p.contents(), map[string]string{"out/_SUCCESS": "", "out/part-r-00000": out.job.ID + "0", "out/part-r-00001": out.job.ID + "1"})
		}
	})
}

func isFileLayer(s store) bool {
	_, ok := s.(fileLayer)
	return ok
}

func TestFreeingAClaimAsTheErrorSays(t *testing.T) {
	eachPlace(t, func(p *place) {
		must(p, p.job("lost", "out", false).Claim(p.Context()))
		must(p, p.client.recover(p.Context(), p.at("out")))
		wantFailure(p, p.job("next", "out", true).Check(p.Context()), spec.CauseRequest, "shuffled fs -rm -r "+p.at("out/_temporary"))
		must(p, p.client.Remove(p.Context(), p.at("out/_temporary")))
		must(p, runJob(p.Context(), p.job("next", "out", true), 0))
		wantFiles(p, p.contents(), map[string]string{"out/_SUCCESS": ""})
	})
}

// TestHoldUntilKilled is the command that TestKilledRunIsUndone kills.
func TestHoldUntilKilled(t *testing.T) {
	path := os.Getenv("SHUFFLED_TEST_HOLD")
	if path == "" {
		t.SkipNow()
	}
	out := New(Options{}).Output(newJob("killed", path, false))
	release, err := out.Hold(context.Background())
	must(t, err)
	_, err = stageParts(context.Background(), out, 1)
	must(t, err)
	fmt.Println("holding")
	_, _ = io.ReadAll(os.Stdin)
	must(t, release())
}

func TestKilledRunIsUndone(t *testing.T) {
	for name, makePlace := range map[string]func(*testing.T) *place{"plain": plainPlace, "s3": s3Place, "hdfs": hdfsPlace} {
		t.Run(name, func(t *testing.T) {
			p := makePlace(t)
			run := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHoldUntilKilled$")
			run.Env = append(os.Environ(), "SHUFFLED_TEST_HOLD="+p.at("out"))
			_, err := run.StdinPipe()
			must(t, err)
			stdout, err := run.StdoutPipe()
			must(t, err)
			must(t, run.Start())
			if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "holding\n" {
				t.Fatalf("the run says %q, %v", line, err)
			}
			_, err = p.job("next", "out", true).Hold(t.Context())
			wantFailure(t, err, spec.CauseRequest, "in use by job killed", fmt.Sprint("process ", run.Process.Pid))

			must(t, run.Process.Kill())
			_ = run.Wait()
			release, err := p.job("next", "out", false).Hold(t.Context())
			must(t, err)
			must(t, release())
			wantFiles(t, p.contents(), map[string]string{})
		})
	}
}

func TestBadOutputsChangeNothing(t *testing.T) {
	p := plainPlace(t)
	p.write("in/a", "a")
	p.write("hadoop/_temporary/0/x", "x")
	must(t, p.client.Mkdir(t.Context(), p.at("empty")))
	must(t, os.Symlink("in", p.at("link")))
	before := p.contents()
	for _, c := range []struct {
		input, output string
		overwrite     bool
		mention       string
	}{
		{"in", "empty", false, "already exists"},
		{"empty", "in/a", true, "not a folder"},
		{"empty", "in/a/out", true, "not a directory"},
		{"in", "hadoop", true, "another program"},
		{"in", "in", true, "holds the input"},
		{"in/a", "link", true, "holds the input"},
		{"link/*", "in", true, "holds the input"},
		{"in", "in/x/out", false, "lies inside the input"},
		{"i*", "link/out", false, "lies inside the input"},
	} {
		out := p.job("job", c.output, c.overwrite)
		out.job.Steps[0].Inputs = []spec.Input{{Path: p.at(c.input)}}
		wantFailure(t, out.Claim(t.Context()), spec.CauseRequest, c.mention, p.at(c.output))
		must(t, out.Abort(t.Context()))
		wantFiles(t, p.contents(), before)
	}
}

func TestOutputWhereNoFolderCanBeMade(t *testing.T) {
	w := newWorld(t, false, false)
	files := w.disk.mount()
	files.before = func(_ int, operation string) error {
		if operation == "mkdir" {
			return syscall.ENOENT // as in /proc
		}
		return nil
	}
	wantFailure(t, w.output(files, "new").Claim(t.Context()), spec.CauseRequest, "no such file")
}

func TestPublishRefusesWhileThereIsAWayBack(t *testing.T) {
	for mention, spoil := range map[string]func(p *place, receipts []string){
		"missing or has changed": func(p *place, _ []string) {
			staged, err := p.client.Glob(p.Context(), p.at("out/_temporary/job/*.part"))
			must(p, err)
			must(p, os.Truncate(staged[0].Path, 1))
		},
		"folder of that name": func(p *place, receipts []string) {
			var err error
			receipts[0], err = stagePart(p.Context(), p.job("job", "out", true), 0, "_sub", "")
			must(p, err)
		},
		"two tasks": func(_ *place, receipts []string) { receipts[0] = receipts[1] },
		"damaged":   func(_ *place, receipts []string) { receipts[0] = "../x/y" },
	} {
		p := plainPlace(t)
		p.write("out/_sub/x", "mine")
		must(t, runJob(t.Context(), p.job("old", "out", true), 3))
		before, out := p.contents(), p.job("job", "out", true)
		must(t, out.Claim(t.Context()))
		receipts, err := stageParts(t.Context(), out, 2)
		must(t, err)
		spoil(p, receipts)
		if err := out.Publish(t.Context(), 0, receipts); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
		must(t, out.Abort(t.Context()))
		wantFiles(t, p.contents(), before)
	}
}

func BenchmarkTinyJob(b *testing.B) {
	client, dir := New(Options{}), b.TempDir()
	for i := 0; b.Loop(); i++ {
		must(b, runJob(b.Context(), client.Output(newJob("job", fmt.Sprintf("%s/%d/out", dir, i), false)), 1))
	}
}

// recover does to a folder what the next job there would do first.
func (c *Client) recover(ctx context.Context, output string) error {
	out := c.output(output)
	return out.do(ctx, out.recover)
}
