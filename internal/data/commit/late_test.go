package commit

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// freeze starts a task on a machine that hangs before its nth operation, and returns once it hangs or has ended.
// Thaw lets it go on, and returns its error.
func (w *world) freeze(n int, task func(*Output) error) (hit bool, thaw func() error) {
	files := w.disk.mount()
	frozen, thawed, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	files.before = func(count int, _ string) error {
		if count == n {
			close(frozen)
		}
		if count >= n {
			w.disk.mu.Unlock()
			<-thawed
			w.disk.mu.Lock()
		}
		return nil
	}
	go func() { done <- task(w.output(files, "new")) }()
	select {
	case <-frozen:
		return true, func() error { close(thawed); return <-done }
	case err := <-done:
		return false, func() error { return err }
	}
}

// sequels are what may happen on the path before a frozen task wakes. Each returns how its story ends.
var sequels = map[string]func(w *world) (ending func()){
	"nothing": func(*world) func() { return func() {} },
	"a later job has published": func(w *world) func() {
		must(w, runJob(w.Context(), w.healthy("later"), 2))
		return func() {}
	},
	"a later job is running": func(w *world) func() {
		must(w, w.healthy("later").Claim(w.Context()))
		receipts, err := stageParts(w.Context(), w.healthy("later"), 2)
		must(w, err)
		return func() {
			must(w, w.healthy("later").Publish(w.Context(), 0, receipts))
			wantFiles(w, w.settled(), w.published("later", 2))
		}
	},
}

func TestLateTaskChangesNothing(t *testing.T) {
	publish := func(ctx context.Context, out *Output, receipts []string) error { return out.Publish(ctx, 0, receipts) }
	abort := func(ctx context.Context, out *Output, _ []string) error { return out.Abort(ctx) }
	attempt := func(ctx context.Context, out *Output, _ []string) error {
		_, err := stagePart(ctx, out, 0, partName(0), "late")
		return err
	}
	stories := map[string]struct {
		late, ending func(context.Context, *Output, []string) error
	}{
		"publish after publish": {publish, publish},
		"abort after abort":     {abort, abort},
		"publish after abort":   {publish, abort},
		"attempt after publish": {attempt, publish},
		"attempt after abort":   {attempt, abort},
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(t *testing.T, fresh func() *world) {
				for _, sequel := range sequels {
					everyOperation(t, func(n int) bool {
						w := fresh()
						receipts := w.staged()
						hit, thaw := w.freeze(n, func(out *Output) error { return story.late(t.Context(), out, receipts) })
						w.retry(func(out *Output) error { return story.ending(t.Context(), out, receipts) })
						if got := visible(w.files()); !maps.Equal(got, visible(w.before)) {
							wantFiles(t, got, visible(w.after))
						}
						ending := sequel(w)
						// On NFS, trash stays while a frozen attempt has its part open.
						want := withoutTrash(w.files())
						_ = thaw()
						wantFiles(t, w.settled(), want)
						ending()
						return hit
					})
				}
			})
		})
	}
}

func withoutTrash(files map[string]string) map[string]string {
	maps.DeleteFunc(files, func(path, _ string) bool {
		return strings.Contains(path, trashSuffix+"/") || strings.Contains(path, unmadeSuffix+"/")
	})
	return files
}

func TestLatePlanLeavesNothingAfterItsAbort(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for _, sequel := range sequels {
			everyOperation(t, func(n int) bool {
				w := fresh()
				hit, thaw := w.freeze(n, func(out *Output) error { return out.Claim(t.Context()) })
				must(t, runJob(t.Context(), w.healthy("new"), 2))
				ending := sequel(w)
				want := w.settled()
				_ = thaw()
				wantFiles(t, visible(w.files()), visible(want))
				must(t, w.healthy("new").Abort(t.Context()))
				wantFiles(t, w.settled(), want)
				ending()
				return hit
			})
		}
	})
}

func TestLatePlanDoesNotLetALatePublishGoOn(t *testing.T) {
	for _, nfs := range []bool{false, true} {
		everyOperation(t, func(n int) bool {
			w := newWorld(t, nfs, true)
			receipts := w.staged()
			hit, thaw := w.freeze(n, func(out *Output) error { return out.Publish(t.Context(), 0, receipts) })
			w.retry(func(out *Output) error { return out.Publish(t.Context(), 0, receipts) })
			must(t, runJob(t.Context(), w.healthy("later"), 2))
			must(t, w.healthy("new").Claim(t.Context()))
			_ = thaw()
			must(t, w.healthy("new").Abort(t.Context()))
			wantFiles(t, w.settled(), w.published("later", 2))
			return hit
		})
	}
}

func TestLatePublishOfNoPartsClearsNoLaterOutput(t *testing.T) {
	for _, nfs := range []bool{false, true} {
		w := newWorld(t, nfs, true)
		out := w.healthy("new")
		_, err := out.Receipt(t.Context(), nil)
		wantFailure(t, err, spec.CauseUnseen)
		must(t, out.Claim(t.Context()))
		receipt, err := out.Receipt(t.Context(), nil)
		must(t, err)
		publish := func(out *Output) error { return out.Publish(t.Context(), 0, []string{receipt}) }
		w.disk.watch = func() {} // it knows of no job without parts
		w.retry(publish)
		wantFiles(t, w.settled(), w.published("new", 0))

		must(t, runJob(t.Context(), w.healthy("later"), 2))
		must(t, w.healthy("new").Claim(t.Context()))
		w.retry(publish)
		must(t, w.healthy("new").Abort(t.Context()))
		wantFiles(t, w.settled(), w.published("later", 2))
	}
}

// The twin stops at each of its steps in turn, and the first wakes at each of its own.
func TestTwinPublishers(t *testing.T) {
	for _, nfs := range []bool{false, true} {
		everyOperation(t, func(n int) (hit bool) {
			for m, more := 1+n%4, true; more; m += 4 {
				w := newWorld(t, nfs, true)
				receipts := w.staged()
				publish := func(out *Output) error { return out.Publish(t.Context(), 0, receipts) }
				var first, second func() error
				hit, first = w.freeze(n, publish)
				more, second = w.freeze(m, publish)
				if err := errors.Join(first(), second()); err != nil && !nfs {
					t.Fatalf("stopped at %d and %d: %v", n, m, err)
				}
				w.retry(publish)
				wantFiles(t, w.settled(), w.after)
			}
			return hit
		})
	}
}

func TestTwoJobsRaceForOnePath(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		everyOperation(t, func(n int) bool {
			w := fresh()
			hit, thaw := w.freeze(n, func(out *Output) error { return out.Claim(t.Context()) })
			errs := map[string]error{"later": w.healthy("later").Claim(t.Context())}
			errs["new"] = thaw()
			winner, loser := "new", "later"
			if errs[winner] != nil {
				winner, loser = loser, winner
			}
			wantFailure(t, errs[loser], spec.CauseRequest, "in use by job "+winner, "shuffled fs -rm -r "+worldRoot+worldOut+store.TemporaryName)
			must(t, w.healthy(loser).Abort(t.Context()))
			must(t, runJob(t.Context(), w.healthy(winner), 2))
			wantFiles(t, w.settled(), w.published(winner, 2))
			return hit
		})
	})
}

func TestTwinPlansShareOneClaim(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		everyOperation(t, func(n int) bool {
			w := fresh()
			hit, thaw := w.freeze(n, func(out *Output) error { return out.Claim(t.Context()) })
			receipts := w.staged()
			must(t, thaw())
			must(t, w.healthy("new").Publish(t.Context(), 0, receipts))
			wantFiles(t, w.settled(), w.after)
			return hit
		})
	})
}

func TestPublishAndAbortAgreeOnOneVerdict(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		for range 50 {
			w := fresh()
			receipts := w.staged()
			var tasks sync.WaitGroup
			var published [2]error
			for i := range published {
				tasks.Go(func() { published[i] = w.output(w.yielding(), "new").Publish(t.Context(), 0, receipts) })
				tasks.Go(func() { _ = w.output(w.yielding(), "new").Abort(t.Context()) })
			}
			tasks.Wait()
			w.retry(func(out *Output) error { return out.Abort(t.Context()) })
			if got := w.settled(); published[0] == nil || published[1] == nil || !maps.Equal(got, w.before) {
				wantFiles(t, got, w.after)
			}
		}
	})
}

func (w *world) yielding() *mount {
	files := w.disk.mount()
	files.before = func(int, string) error {
		w.disk.mu.Unlock()
		runtime.Gosched()
		w.disk.mu.Lock()
		return nil
	}
	return files
}

func TestHungCallBlocksNeitherCancelNorAbort(t *testing.T) {
	eachWorld(t, func(t *testing.T, fresh func() *world) {
		everyOperation(t, func(n int) bool {
			w := fresh()
			receipts := w.staged()
			ctx, cancel := context.WithCancel(t.Context())
			returned := make(chan error, 1)
			hit, thaw := w.freeze(n, func(out *Output) error {
				returned <- out.Publish(ctx, 0, receipts)
				return nil
			})
			cancel()
			if err := <-returned; hit && !errors.Is(err, context.Canceled) {
				t.Fatalf("a cancelled publish returned %v", err)
			}
			w.retry(func(out *Output) error { return out.Abort(t.Context()) })
			if got := w.settled(); !maps.Equal(got, w.before) {
				wantFiles(t, got, w.after)
			}
			must(t, thaw())
			return hit
		})
	})
}

func TestOpenFileOnNFSDoesNotKeepTheClaim(t *testing.T) {
	w := newWorld(t, true, true)
	receipts := w.staged()
	loser, err := w.healthy("new").Stage(t.Context(), 0, partName(0))
	must(t, err)
	must(t, w.healthy("new").Publish(t.Context(), 0, receipts))
	if maps.Equal(w.files(), w.after) {
		t.Fatal("no .nfs file lingers")
	}
	must(t, runJob(t.Context(), w.healthy("later"), 2))
	loser.Discard()
	wantFiles(t, w.settled(), w.published("later", 2))
}

func TestStaleListingHidesNoOldPart(t *testing.T) {
	w := newWorld(t, true, true)
	receipts := w.staged()
	files := w.disk.mount()
	out, err := files.folder("/data/out")
	must(t, err)
	files.listings[out] = nil // from before the old job
	must(t, w.output(files, "new").Publish(t.Context(), 0, receipts))
	wantFiles(t, w.settled(), w.after)
}
