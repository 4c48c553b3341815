package commit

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

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestPublish(t *testing.T) {
	large := storetest.RandomText(store.S3Chunk + 12345)
	storetest.EachPlace(t, func(p *storetest.Place) {
		ctx, out := p.Context(), jobAt(p, "job", "a/b/out", false)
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
		if files, err := p.Client.Expand(ctx, out.path, store.Selection{}); len(files) > 0 || err != nil {
			p.Fatalf("before the commit there are %v, %v", files, err)
		}
		want := map[string]string{"a/b/out/part-0": large, "a/b/out/part-1": "", "a/b/out/_SUCCESS": ""}
		must(p, out.Publish(ctx, 0, receipts))
		wantFiles(p, p.Contents(), want)

		must(p, out.Publish(ctx, 0, receipts))
		must(p, out.Abort(ctx))
		_, err := out.Stage(ctx, 0, "part-0")
		wantFailure(p, err, spec.CauseUnseen, "staging folder")
		wantFailure(p, out.Claim(ctx), spec.CauseRequest, "already exists", "--overwrite")
		wantFiles(p, p.Contents(), want)
	})
}

func TestOverwriteKeepsWhatIsNotOutput(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		want := map[string]string{"out/_notes.txt": "mine", "out/.part-list.crc": "mine", "out/_sub/part-00000": "mine", "out2/part-00000": "mine"}
		for name, content := range want {
			p.Write(name, content)
		}
		for _, name := range []string{"_SUCCESS", "part-r-00000", "part-r-00007.gz", "part-00001", ".part-00001.crc", "part-m-00000.csv.zst",
			"part-00000-0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e5f-c000.snappy.parquet"} {
			p.Write("out/"+name, "old")
		}
		before := p.Contents()
		out := jobAt(p, "job", "out", true)
		must(p, out.Claim(p.Context()))
		receipts, err := stageParts(p.Context(), out, 1)
		must(p, err)
		must(p, out.Abort(p.Context()))
		wantFailure(p, out.Publish(p.Context(), 0, receipts), spec.CauseUnseen)
		wantFiles(p, p.Contents(), before)

		out = jobAt(p, "job2", "out", true)
		out.job.Output.Unmarked = true
		must(p, runJob(p.Context(), out, 1))
		want["out/part-r-00000"] = "job20"
		wantFiles(p, p.Contents(), want)
	})
}

func TestAbortRemovesTheFoldersThatItMade(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		p.Write("a/keep", "")
		out := jobAt(p, "job", "a/b/c/out", true)
		must(p, out.Abort(p.Context()))
		must(p, out.Claim(p.Context()))
		running, err := out.Stage(p.Context(), 0, "part-0")
		must(p, err)
		_, err = running.Write([]byte("half"))
		must(p, err)
		must(p, out.Abort(p.Context()))
		if _, err := running.Finish(0); err == nil {
			p.Error("an attempt finished after the abort")
		}
		wantFiles(p, p.Contents(), map[string]string{"a/keep": ""})
		must(p, jobAt(p, "next", "a/b/c/out", false).Check(p.Context()))
	})
}

func TestStepsPassThroughTheStagingFolder(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		ctx, out := p.Context(), jobAt(p, "job", "out", false)
		out.job.Steps = make([]spec.Step, 3)
		must(p, out.Claim(ctx))
		receipt, err := stagePart(ctx, out, 0, "part-0", "between")
		must(p, err)
		for range 2 {
			must(p, out.Publish(ctx, 0, []string{receipt}))
			must(p, out.Publish(ctx, 1, nil))
		}
		files, err := out.StepFiles(ctx, 0)
		must(p, err)
		if got, err := p.Read(files[0], 0, 0); len(files) != 1 || got != "between" {
			p.Fatalf("the first step left %v: %q, %v", files, got, err)
		}
		if files, err := out.StepFiles(ctx, 1); len(files) > 0 || err != nil {
			p.Fatalf("the second step left %v, %v", files, err)
		}
		must(p, out.Publish(ctx, 2, nil))
		wantFailure(p, out.Publish(ctx, 0, []string{receipt}), spec.CauseUnseen)
		wantFiles(p, p.Contents(), map[string]string{"out/_SUCCESS": ""})
	})
}

func TestOneOfManyJobsGetsThePathAndItsTwinsAgree(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		for _, overwrite := range []bool{false, true} {
			var tasks sync.WaitGroup
			errs := make([]error, 4)
			id := func(i int) string { return fmt.Sprint("job", overwrite, i) }
			for i := range errs {
				tasks.Go(func() { errs[i] = jobAt(p, id(i), "out", overwrite).Claim(p.Context()) })
			}
			tasks.Wait()
			var out *Output
			for i, err := range errs {
				if err == nil && out == nil {
					out = jobAt(p, id(i), "out", overwrite)
					continue
				}
				wantFailure(p, err, spec.CauseRequest, "in use by job", "cluster is gone", "fs -rm -r")
				must(p, jobAt(p, id(i), "out", overwrite).Abort(p.Context()))
			}
			receipts, err := stageParts(p.Context(), out, 2)
			must(p, err)
			// S3's weaker fence lets a twin that stalls remove _SUCCESS.
			if s, _, _ := p.Client.Locate(p.Root); overwrite && !isFileLayer(s) {
				errs = errs[:1]
			}
			for i := range errs {
				tasks.Go(func() { errs[i] = out.Publish(p.Context(), 0, receipts) })
			}
			tasks.Wait()
			for _, err := range errs {
				must(p, err)
			}
			wantFiles(p, p.Contents(), map[string]string{"out/_SUCCESS": "", "out/part-r-00000": out.job.ID + "0", "out/part-r-00001": out.job.ID + "1"})
		}
	})
}

func isFileLayer(s store.Store) bool {
	_, ok := s.(store.FileSystem)
	return ok
}

func TestFreeingAClaimAsTheErrorSays(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		must(p, jobAt(p, "lost", "out", false).Claim(p.Context()))
		must(p, recoverAt(p.Context(), p.Client, p.At("out")))
		wantFailure(p, jobAt(p, "next", "out", true).Check(p.Context()), spec.CauseRequest, "shuffled fs -rm -r "+p.At("out/_temporary"))
		must(p, p.Client.Remove(p.Context(), p.At("out/_temporary")))
		must(p, runJob(p.Context(), jobAt(p, "next", "out", true), 0))
		wantFiles(p, p.Contents(), map[string]string{"out/_SUCCESS": ""})
	})
}

// TestHoldUntilKilled is the command that TestKilledRunIsUndone kills.
func TestHoldUntilKilled(t *testing.T) {
	path := os.Getenv("SHUFFLED_TEST_HOLD")
	if path == "" {
		t.SkipNow()
	}
	out := New(store.New(store.Options{}), newJob("killed", path, false))
	release, err := out.ClaimForProcess(context.Background())
	must(t, err)
	_, err = stageParts(context.Background(), out, 1)
	must(t, err)
	fmt.Println("holding")
	_, _ = io.ReadAll(os.Stdin)
	must(t, release())
}

func TestKilledRunIsUndone(t *testing.T) {
	for name, makePlace := range map[string]func(*testing.T) *storetest.Place{"plain": storetest.PlainPlace, "s3": storetest.S3Place, "hdfs": storetest.HDFSPlace} {
		t.Run(name, func(t *testing.T) {
			p := makePlace(t)
			run := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHoldUntilKilled$")
			run.Env = append(os.Environ(), "SHUFFLED_TEST_HOLD="+p.At("out"))
			_, err := run.StdinPipe()
			must(t, err)
			stdout, err := run.StdoutPipe()
			must(t, err)
			must(t, run.Start())
			if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "holding\n" {
				t.Fatalf("the run says %q, %v", line, err)
			}
			_, err = jobAt(p, "next", "out", true).ClaimForProcess(t.Context())
			wantFailure(t, err, spec.CauseRequest, "in use by job killed", fmt.Sprint("process ", run.Process.Pid))

			must(t, run.Process.Kill())
			_ = run.Wait()
			release, err := jobAt(p, "next", "out", false).ClaimForProcess(t.Context())
			must(t, err)
			must(t, release())
			wantFiles(t, p.Contents(), map[string]string{})
		})
	}
}

func TestBadOutputsChangeNothing(t *testing.T) {
	p := storetest.PlainPlace(t)
	p.Write("in/a", "a")
	p.Write("hadoop/_temporary/0/x", "x")
	must(t, p.Client.Mkdir(t.Context(), p.At("empty")))
	must(t, os.Symlink("in", p.At("link")))
	before := p.Contents()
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
		out := jobAt(p, "job", c.output, c.overwrite)
		out.job.Steps[0].Inputs = []spec.Input{{Path: p.At(c.input)}}
		wantFailure(t, out.Claim(t.Context()), spec.CauseRequest, c.mention, p.At(c.output))
		must(t, out.Abort(t.Context()))
		wantFiles(t, p.Contents(), before)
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
	for mention, spoil := range map[string]func(p *storetest.Place, receipts []string){
		"missing or has changed": func(p *storetest.Place, _ []string) {
			staged, err := p.Client.Glob(p.Context(), p.At("out/_temporary/job/*.part"))
			must(p, err)
			must(p, os.Truncate(staged[0].Path, 1))
		},
		"folder of that name": func(p *storetest.Place, receipts []string) {
			var err error
			receipts[0], err = stagePart(p.Context(), jobAt(p, "job", "out", true), 0, "_sub", "")
			must(p, err)
		},
		"two tasks": func(_ *storetest.Place, receipts []string) { receipts[0] = receipts[1] },
		"damaged":   func(_ *storetest.Place, receipts []string) { receipts[0] = "../x/y" },
	} {
		p := storetest.PlainPlace(t)
		p.Write("out/_sub/x", "mine")
		must(t, runJob(t.Context(), jobAt(p, "old", "out", true), 3))
		before, out := p.Contents(), jobAt(p, "job", "out", true)
		must(t, out.Claim(t.Context()))
		receipts, err := stageParts(t.Context(), out, 2)
		must(t, err)
		spoil(p, receipts)
		if err := out.Publish(t.Context(), 0, receipts); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
		must(t, out.Abort(t.Context()))
		wantFiles(t, p.Contents(), before)
	}
}

func BenchmarkTinyJob(b *testing.B) {
	client, dir := store.New(store.Options{}), b.TempDir()
	for i := 0; b.Loop(); i++ {
		must(b, runJob(b.Context(), New(client, newJob("job", fmt.Sprintf("%s/%d/out", dir, i), false)), 1))
	}
}

// recoverAt does to a folder what the next job there would do first.
func recoverAt(ctx context.Context, c *store.Client, output string) error {
	out := outputAt(c, output)
	return out.do(ctx, out.recover)
}
