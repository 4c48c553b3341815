package commit

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// failing returns a machine on which operations first to last fail, and whether any did.
func (w *world) failing(first, last int, err error) (*mount, *bool) {
	files, hit := w.disk.mount(), new(bool)
	files.before = func(n int, _ string) error {
		if n < first || n > last {
			return nil
		}
		*hit = true
		return err
	}
	return files, hit
}

const forever = 1 << 30

// A fault is one failed operation, or a crash: from then on, none takes effect.
var faults = map[string]int{"error": 0, "crash": forever}

// everyOperation calls try with 1, 2, … until it reports that its fault came too late to hit.
func everyOperation(t *testing.T, try func(n int) (hit bool)) {
	n := 1
	for ; try(n); n++ {
		if t.Failed() {
			t.Fatalf("at operation %d", n)
		}
	}
	if n < 4 {
		t.Fatalf("only %d operations were tried", n)
	}
}

// progress is what Raft knows of a job.
type progress struct {
	claimed  bool
	receipts []string // once set, the commit is recorded
	done     bool
	// stage stands for the job's tasks. By default they write two parts.
	stage func(context.Context, *Output) ([]string, error)
}

func (p *progress) advance(ctx context.Context, out *Output, run *process) (err error) {
	if !p.claimed {
		if err := out.do(ctx, func(ctx context.Context, cm committer) error { return out.claim(ctx, cm, run) }); err != nil {
			return err
		}
		p.claimed = true
	}
	if p.receipts == nil {
		if p.stage == nil {
			p.stage = func(ctx context.Context, out *Output) ([]string, error) { return stageParts(ctx, out, 2) }
		}
		if p.receipts, err = p.stage(ctx, out); err != nil {
			return err
		}
	}
	err = out.Publish(ctx, 0, p.receipts)
	p.done = err == nil
	return err
}

func TestEveryOperationFails(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for _, length := range faults {
			for _, giveUp := range []bool{false, true} {
				everyOperation(t, func(n int) bool {
					w, job := fresh(), &progress{}
					files, hit := w.failing(n, n+length, syscall.EIO)
					if err := job.advance(t.Context(), w.output(files, "new"), nil); err != nil {
						wantFailure(t, err, spec.CauseTask, "/data/out", "input/output error")
					} else {
						wantFiles(t, visible(w.files()), visible(w.after))
					}
					if job.receipts == nil {
						wantFiles(t, visible(w.files()), visible(w.before))
					}
					if giveUp && job.receipts == nil {
						w.retry(func(out *Output) error { return out.Abort(t.Context()) })
						wantFiles(t, w.settled(), w.before)
					} else {
						w.retry(func(out *Output) error { return job.advance(t.Context(), out, nil) })
						wantFiles(t, w.settled(), w.after)
					}
					return *hit
				})
			}
		}
	})
}

func TestEveryOperationOfAbortFails(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for _, length := range faults {
			everyOperation(t, func(n int) bool {
				w := fresh()
				w.staged()
				files, hit := w.failing(n, n+length, syscall.EIO)
				if w.output(files, "new").Abort(t.Context()) != nil {
					w.retry(func(out *Output) error { return out.Abort(t.Context()) })
				}
				wantFiles(t, w.settled(), w.before)
				return *hit
			})
		}
	})
}

// staged brings the job up to its commit.
func (w *world) staged() []string {
	w.Helper()
	must(w, w.healthy("new").Claim(w.Context()))
	receipts, err := stageParts(w.Context(), w.healthy("new"), 2)
	must(w, err)
	return receipts
}

func deadProcess() *process {
	p := thisProcess()
	p.PID = 1 << 30
	return p
}

// luck says which unsynced changes outlast a power cut: all (a mere crash), none, or some.
func luck(seed uint64) func() bool {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() bool { return seed == 0 || seed > 1 && random.IntN(3) == 0 }
}

func TestRunDiesAtEveryStep(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for seed := range uint64(5) {
			everyOperation(t, func(n int) bool {
				w, job := fresh(), &progress{}
				files, hit := w.failing(n, forever, syscall.EIO)
				_ = job.advance(t.Context(), w.output(files, "new"), deadProcess())
				w.disk.cutPower(luck(seed * uint64(n)))
				w.checkSuccess()
				touched := !maps.Equal(visible(w.files()), visible(w.before))

				// The next command dies too.
				files, _ = w.failing(1+n*int(seed+3)%40, forever, syscall.EIO)
				_ = w.output(files, "later").Check(t.Context())
				w.disk.cutPower(luck(seed))
				w.checkSuccess()

				w.retry(func(out *Output) error { return recoverAt(t.Context(), out.client, out.path) })
				if got := w.settled(); job.done || touched || !maps.Equal(got, w.before) {
					wantFiles(t, got, w.after)
				}
				return *hit
			})
		}
	})
}

// What Raft has recorded must still be true after a power cut, so that the job can go on.
func TestPowerCutAtEveryStep(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for seed := uint64(1); seed < 5; seed++ {
			everyOperation(t, func(n int) bool {
				w, job := fresh(), &progress{}
				files, hit := w.failing(n, forever, syscall.EIO)
				_ = job.advance(t.Context(), w.output(files, "new"), nil)
				w.disk.cutPower(luck(1 + (seed-1)*uint64(n)))
				w.checkSuccess()
				if job.done {
					wantFiles(t, visible(w.files()), visible(w.after))
				}
				w.retry(func(out *Output) error { return job.advance(t.Context(), out, nil) })
				wantFiles(t, w.settled(), w.after)
				return *hit
			})
		}
	})
}

func TestPowerCutAfterAbortLeavesThePathFree(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for seed := range uint64(20) {
			w := fresh()
			w.staged()
			must(t, w.healthy("new").Abort(t.Context()))
			w.disk.cutPower(luck(seed))
			must(t, w.healthy("later").Check(t.Context()))
			wantFiles(t, w.settled(), w.before)
		}
	})
}

func TestFullDiskIsNamedAndAbortNeedsNoSpace(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		everyOperation(t, func(n int) bool {
			w := fresh()
			files := w.disk.mount()
			files.before = func(count int, operation string) error {
				if count >= n && slices.Contains([]string{"mkdir", "put", "create", "write", "finish"}, operation) {
					return syscall.ENOSPC
				}
				return nil
			}
			err := runJob(t.Context(), w.output(files, "new"), 2)
			if err == nil {
				wantFiles(t, w.settled(), w.after)
				return false
			}
			wantFailure(t, err, spec.CauseTask, "disk", "is full", "/data/out")
			must(t, w.output(files, "new").Abort(t.Context()))
			wantFiles(t, w.settled(), w.before)
			return true
		})
	})
}

func TestReadingACutOffOutputFinishesIt(t *testing.T) {
	for _, input := range []string{"", "/part-*"} {
		everyOperation(t, func(n int) bool {
			w := newWorld(t, false, true)
			receipts := w.staged()
			files, hit := w.failing(n, forever, syscall.EIO)
			_ = w.output(files, "new").Publish(t.Context(), 0, receipts)

			reader := w.healthy("later")
			inputs, err := reader.client.Expand(t.Context(), reader.path+input, store.Selection{FinishCommit: FinishInterrupted})
			if input != "" && len(visible(w.files())) == 0 {
				wantFailure(t, err, spec.CauseRequest, "matches no files")
				return *hit
			}
			must(t, err)
			got := map[string]string{worldOut + store.SuccessName: ""}
			for _, file := range inputs {
				_, path := store.SplitRoot(file.Path)
				got[path] = w.files()[path]
			}
			if !maps.Equal(visible(got), visible(w.before)) {
				wantFiles(t, visible(got), visible(w.after))
			}
			return *hit
		})
	}
}

func TestPartsThatAFailedPublishCallsKeptOutlastTheAbort(t *testing.T) {
	kept := 0
	everyOperation(t, func(n int) bool {
		w := newWorld(t, false, true)
		receipts := w.staged()
		files, hit := w.failing(n, n, syscall.EIO)
		err := w.output(files, "new").Publish(t.Context(), 0, receipts)
		w.retry(func(out *Output) error { return out.Abort(t.Context()) })
		if err != nil && strings.Contains(err.Error(), "complete and kept") {
			kept++
			wantFiles(t, w.settled(), w.after)
		} else if !maps.Equal(w.settled(), w.after) {
			wantFiles(t, w.settled(), w.before)
		}
		return *hit
	})
	if kept == 0 {
		t.Error("no failure came after the commit")
	}
}

func TestTinyJobWaitsForFewSyncs(t *testing.T) {
	w := newWorld(t, false, false)
	files, rounds := w.disk.mount(), 0
	files.before = func(_ int, operation string) error {
		if operation == "sync" || operation == "finish" {
			rounds++
		}
		return nil
	}
	w.disk.watch = nil
	must(t, runJob(t.Context(), w.output(files, "new"), 1))
	if rounds > 9 {
		t.Errorf("a job with one part waits for the disk %d times", rounds)
	}
}
