package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

var must, wantFailure, wantFiles = storetest.Must, storetest.WantFailure, storetest.WantFiles

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newJob(id, output string, overwrite bool) *spec.Job {
	return &spec.Job{ID: id, Steps: make([]spec.Step, 1), Output: spec.Output{Path: output, Overwrite: overwrite}}
}

func stagePart(ctx context.Context, out *Output, step int, name, content string) (string, error) {
	part, err := out.Stage(ctx, step, name)
	if err != nil {
		return "", err
	}
	defer part.Discard()
	if _, err := part.Write([]byte(content)); err != nil {
		return "", err
	}
	file, err := part.Finish(1)
	if err != nil {
		return "", err
	}
	return out.Receipt(ctx, []File{file})
}

// stageParts stages n parts, each of which holds the job's ID and its number.
func stageParts(ctx context.Context, out *Output, n int) ([]string, error) {
	receipts := make([]string, n)
	for i := range receipts {
		var err error
		if receipts[i], err = stagePart(ctx, out, 0, partName(i), fmt.Sprint(out.job.ID, i)); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

func partName(i int) string { return "part-r-0000" + strconv.Itoa(i) }

func runJob(ctx context.Context, out *Output, parts int) error {
	if err := out.Claim(ctx); err != nil {
		return err
	}
	receipts, err := stageParts(ctx, out, parts)
	if err != nil {
		return err
	}
	return out.Publish(ctx, 0, receipts)
}

// A world is a file system in memory, in which the job "new" writes two parts to /data/out. If it overwrites, the job
// "old" has left three there, beside a file of the user's.
type world struct {
	*testing.T
	disk          *memory
	overwrite     bool
	before, after map[string]string
	// outputOf, if set, gives jobs another output.
	outputOf func(client *store.Client, job string) *Output
}

const (
	worldRoot = "node://memory"
	worldOut  = "/data/out/"
)

// eachWorld runs a test for a new and an overwritten output, on a disk and on NFS.
func eachWorld(t *testing.T, test func(t *testing.T, fresh func() *world)) {
	for _, nfs := range []bool{false, true} {
		for _, overwrite := range []bool{false, true} {
			t.Run(fmt.Sprintf("nfs=%t,overwrite=%t", nfs, overwrite), func(t *testing.T) {
				test(t, func() *world { return newWorld(t, nfs, overwrite) })
			})
		}
	}
}

func newWorld(t *testing.T, nfs, overwrite bool) *world {
	w := &world{T: t, disk: newMemory(), overwrite: overwrite}
	files := w.disk.mount()
	must(t, files.Mkdir(t.Context(), "/data"))
	if overwrite {
		must(t, files.Mkdir(t.Context(), "/data/out"))
		for path, content := range w.published("old", 3) {
			if !strings.HasSuffix(path, "/") {
				must(t, files.Put(t.Context(), path, []byte(content)))
				must(t, files.Sync(t.Context(), path))
			}
		}
	}
	w.disk.cutPower(func() bool { return true })
	w.disk.nfs = nfs
	w.before, w.after = w.files(), w.published("new", 2)
	w.disk.watch = w.checkSuccess
	return w
}

func (w *world) output(files *mount, job string) *Output {
	client := store.New(store.Options{})
	client.Mount(worldRoot, files)
	if w.outputOf != nil {
		return w.outputOf(client, job)
	}
	return New(client, newJob(job, worldRoot+strings.TrimSuffix(worldOut, "/"), w.overwrite || job != "new"))
}

// healthy returns a job's output as a machine without faults or caches sees it.
func (w *world) healthy(job string) *Output { return w.output(w.disk.mount(), job) }

func (w *world) files() map[string]string {
	w.disk.mu.Lock()
	defer w.disk.mu.Unlock()
	return w.disk.tree()
}

// published returns the whole file system as a job leaves it.
func (w *world) published(job string, parts int) map[string]string {
	files := map[string]string{"/data/": "", worldOut: "", worldOut + store.SuccessName: ""}
	if w.overwrite {
		files[worldOut+"_notes.txt"] = "mine"
	}
	for i := range parts {
		files[worldOut+partName(i)] = fmt.Sprint(job, i)
	}
	return files
}

// visible returns the parts and _SUCCESS.
func visible(files map[string]string) map[string]string {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(path, _ string) bool {
		return !strings.HasPrefix(path, worldOut+"part-") && path != worldOut+store.SuccessName
	})
	return files
}

// checkSuccess holds at every moment: beside _SUCCESS are all the parts of one job, whole, and no others.
func (w *world) checkSuccess() {
	files := visible(w.disk.tree())
	if _, marked := files[worldOut+store.SuccessName]; !marked {
		return
	}
	for job, parts := range map[string]int{"old": 3, "new": 2, "later": 2} {
		if maps.Equal(files, visible(w.published(job, parts))) {
			return
		}
	}
	w.Errorf("_SUCCESS stands beside %q", files)
}

// retry runs a task as the scheduler does, until the store stops asking it to wait.
func (w *world) retry(task func(*Output) error) {
	w.Helper()
	err := task(w.healthy("new"))
	for range 3 {
		if failure, ok := errors.AsType[*spec.Failure](err); ok && failure.Cause == spec.CauseUnavailable {
			err = task(w.healthy("new"))
		}
	}
	must(w, err)
}

// settled returns the files after the next command on the path. On NFS, a stale listing may have kept trash until then.
func (w *world) settled() map[string]string {
	w.Helper()
	for range 2 {
		if w.disk.nfs {
			w.retry(func(out *Output) error { return recoverAt(w.Context(), out.client, out.path) })
		}
	}
	return w.files()
}

func jobAt(p *storetest.Place, id, output string, overwrite bool) *Output {
	return New(p.Client, newJob(id, p.At(output), overwrite))
}
