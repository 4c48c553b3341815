package commit

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

// A layout is a kind of output other than a flat folder with one part for each task.
type layout struct {
	file, aside bool
	// keeps says that a job replaces only the folders that it writes.
	keeps bool
	// tasks lists each task's parts. JOB stands for the job's ID, and a leading + for the second output.
	tasks [][]string
}

var layouts = map[string]layout{
	"folders":          {tasks: [][]string{{"part-r-00000-00000", "k=1/j=1/part-r-00000-00000"}, {"k=JOB/part-r-00001-00000"}}},
	"kept folders":     {keeps: true, tasks: [][]string{{"k=1/j=1/part-r-00000-00000", "k=1/j=JOB/part-r-00000-00000"}, {"k=JOB/j=1/part-r-00001-00000"}}},
	"file":             {file: true, tasks: [][]string{{"part-r-00000"}, {}, {"part-r-00002"}}},
	"file of one part": {file: true, tasks: [][]string{{"part-r-00000"}}},
	"second output":    {aside: true, tasks: [][]string{{"part-r-00000", "+part-r-00000"}, {"+k=JOB/part-r-00001"}}},
}

const header = "header\n"

func (l layout) output(client *store.Client, root, id string) *Output {
	job := newJob(id, root+"/out", true)
	job.Output.KeepOtherFolders = l.keeps
	if job.Output.File = l.file; l.aside {
		job.Aside = &spec.Output{Path: root + "/aside"}
	}
	return New(client, job)
}

// result returns the files that there are once these jobs have published, by their paths below the root.
func (l layout) result(ids ...string) map[string]string {
	files, id := map[string]string{"out/_SUCCESS": ""}, ids[len(ids)-1]
	if l.keeps && len(ids) > 1 {
		files = l.result(ids[:len(ids)-1]...)
	}
	if l.file {
		files = map[string]string{"out": header}
	} else if l.aside {
		files["aside/_SUCCESS"] = ""
	}
	for _, name := range slices.Concat(l.tasks...) {
		path := strings.Replace("out/"+strings.ReplaceAll(name, "JOB", id), "out/+", "aside/", 1)
		if l.file {
			files["out"] += id + name
		} else {
			files[path] = header + id + name
		}
	}
	return files
}

func stageFile(ctx context.Context, out *Output, name, content string) (File, error) {
	name, isAside := strings.CutPrefix(name, "+")
	if isAside {
		out = out.Aside()
	}
	part, err := out.Stage(ctx, 0, name)
	if err != nil {
		return File{}, err
	}
	defer part.Discard()
	if _, err := part.Write([]byte(header)); err != nil {
		return File{}, err
	}
	part.EndHeader()
	if _, err := part.Write([]byte(content)); err != nil {
		return File{}, err
	}
	return part.Finish(1)
}

func (l layout) stage(ctx context.Context, out *Output) (receipts []string, err error) {
	for _, names := range l.tasks {
		files := make([]File, len(names))
		for i, name := range names {
			if files[i], err = stageFile(ctx, out, strings.ReplaceAll(name, "JOB", out.job.ID), out.job.ID+name); err != nil {
				return nil, err
			}
		}
		receipt, err := out.Receipt(ctx, files)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, receipt)
	}
	return receipts, nil
}

func (l layout) run(ctx context.Context, out *Output) error {
	return (&progress{stage: l.stage}).advance(ctx, out, nil)
}

// checkWhole checks what must hold at every moment: an output that looks complete is all of one job's result.
func (l layout) checkWhole(t *testing.T, files map[string]string) {
	t.Helper()
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(path, _ string) bool {
		return strings.HasPrefix(path, "upload of") || strings.Contains(path, store.TemporaryName) || strings.Contains(path, ".shuffled-")
	})
	for _, top := range []string{"out", "aside"} {
		only := func(files map[string]string) map[string]string {
			files = maps.Clone(files)
			maps.DeleteFunc(files, func(path, _ string) bool { return !store.Inside(path, top) })
			return files
		}
		_, isFile := files[top]
		_, isMarked := files[top+"/_SUCCESS"]
		whole := func(ids string) bool { return maps.Equal(only(files), only(l.result(strings.Fields(ids)...))) }
		if (isFile || isMarked) && !slices.ContainsFunc([]string{"old", "new", "old new", "new later", "old new later"}, whole) {
			t.Errorf("%s looks complete, but there are %q", top, files)
		}
	}
	if _, marked := files["out/_SUCCESS"]; marked && l.aside && strings.Contains(files["out/part-r-00000"], "new") &&
		strings.Contains(files["aside/part-r-00000"], "old") {
		t.Errorf("the main output was published before the second: %q", files)
	}
}

// A layoutWorld is a world in which jobs write one layout below /data.
type layoutWorld struct {
	*world
	layout
}

// eachLayout runs a test for each layout: for a new and an overwritten output, on a disk and on NFS.
func eachLayout(t *testing.T, test func(t *testing.T, fresh func() layoutWorld)) {
	for name, l := range layouts {
		for _, c := range [][2]bool{{false, false}, {false, true}, {true, true}} {
			nfs, overwrite := c[0], c[1]
			t.Run(fmt.Sprintf("%s,nfs=%t,overwrite=%t", name, nfs, overwrite), func(t *testing.T) {
				t.Parallel()
				test(t, func() layoutWorld {
					w := layoutWorld{newWorld(t, false, false), l}
					w.disk.watch = nil
					w.outputOf = func(client *store.Client, id string) *Output { return l.output(client, worldRoot+"/data", id) }
					w.before, w.after = map[string]string{}, l.result("new")
					if overwrite {
						must(t, l.run(t.Context(), w.healthy("old")))
						w.disk.cutPower(func() bool { return true })
						w.before, w.after = l.result("old"), l.result("old", "new")
					}
					w.disk.nfs, w.disk.watch = nfs, func() { l.checkWhole(t, relative(w.disk.tree())) }
					return w
				})
			})
		}
	}
}

// relative returns a tree's files and empty folders, by their paths below /data.
func relative(tree map[string]string) map[string]string {
	files := map[string]string{}
	for path, content := range tree {
		files[strings.TrimPrefix(path, "/data/")] = content
	}
	for path := range tree {
		delete(files, strings.TrimPrefix(store.Dir(strings.TrimSuffix(path, "/"))+"/", "/data/"))
	}
	delete(files, "")
	return files
}

// recovered returns the files after the next job has looked at the outputs, the second one first.
func (w layoutWorld) recovered() map[string]string {
	w.Helper()
	for range 2 {
		w.retry(func(out *Output) error {
			if err := recoverAt(w.Context(), out.client, worldRoot+"/data/aside"); err != nil {
				return err
			}
			return recoverAt(w.Context(), out.client, out.path)
		})
	}
	return relative(w.files())
}

func TestEveryOperationFailsInEveryLayout(t *testing.T) {
	eachLayout(t, func(t *testing.T, fresh func() layoutWorld) {
		for _, length := range faults {
			everyOperation(t, func(n int) bool {
				w := fresh()
				job := &progress{stage: w.stage}
				files, hit := w.failing(n, n+length, syscall.EIO)
				err := job.advance(t.Context(), w.world.output(files, "new"), nil)
				if giveUp := (n+length/forever)%2 == 0; giveUp {
					w.retry(func(out *Output) error { return out.Abort(t.Context()) })
					got := w.recovered()
					if job.receipts == nil {
						wantFiles(t, got, w.before)
					} else if err == nil || strings.Contains(err.Error(), "complete and kept") || !maps.Equal(got, w.before) {
						wantFiles(t, got, w.after)
					}
				} else {
					w.retry(func(out *Output) error { return job.advance(t.Context(), out, nil) })
					wantFiles(t, w.recovered(), w.after)
				}
				return *hit
			})
		}
	})
}

func TestPowerCutAtEveryStepInEveryLayout(t *testing.T) {
	eachLayout(t, func(t *testing.T, fresh func() layoutWorld) {
		for _, run := range []*process{nil, deadProcess()} {
			everyOperation(t, func(n int) bool {
				w := fresh()
				job := &progress{stage: w.stage}
				files, hit := w.failing(n, forever, syscall.EIO)
				_ = job.advance(t.Context(), w.world.output(files, "new"), run)
				w.disk.cutPower(luck(uint64(n % 3 * n)))
				w.checkWhole(t, relative(w.files()))
				if run == nil { // A cluster goes on with the job.
					w.retry(func(out *Output) error { return job.advance(t.Context(), out, nil) })
				}
				if got := w.recovered(); job.done || !maps.Equal(got, w.before) {
					wantFiles(t, got, w.after)
				}
				return *hit
			})
		}
	})
}

func TestLatePublisherInEveryLayout(t *testing.T) {
	eachLayout(t, func(t *testing.T, fresh func() layoutWorld) {
		for _, overtaken := range []bool{false, true} {
			everyOperation(t, func(n int) bool {
				w := fresh()
				must(t, w.healthy("new").Claim(t.Context()))
				receipts, err := w.stage(t.Context(), w.healthy("new"))
				must(t, err)
				publish := func(out *Output) error { return out.Publish(t.Context(), 0, receipts) }
				hit, thaw := w.freeze(n, publish)
				want := w.after
				if overtaken {
					w.retry(publish)
					must(t, w.run(t.Context(), w.healthy("later")))
					want = w.result("new", "later")
					if len(w.before) > 0 {
						want = w.result("old", "new", "later")
					}
					_ = thaw()
				} else { // Another attempt gets some way, and then both go on.
					_, other := w.freeze(1+rand.New(rand.NewPCG(uint64(n), 0)).IntN(n+20), publish)
					_, _ = thaw(), other()
					w.retry(publish)
				}
				wantFiles(t, w.recovered(), want)
				return hit
			})
		}
	})
}

func TestEveryLayoutInEveryStore(t *testing.T) {
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			storetest.EachPlace(t, func(p *storetest.Place) {
				ctx := p.Context()
				must(p, l.run(ctx, l.output(p.Client, p.Root, "old")))
				out := l.output(p.Client, p.Root, "aborted")
				must(p, out.Claim(ctx))
				aborted, err := l.stage(ctx, out)
				must(p, err)
				wantFailure(p, l.output(p.Client, p.Root, "rival").Check(ctx), spec.CauseRequest, "in use by job aborted")
				must(p, out.Abort(ctx))
				wantFiles(p, p.Contents(), l.result("old"))

				job := &progress{stage: l.stage}
				for range 2 {
					must(p, job.advance(ctx, l.output(p.Client, p.Root, "new"), nil))
				}
				wantFailure(p, out.Publish(ctx, 0, aborted), spec.CauseUnseen)
				wantFiles(p, p.Contents(), l.result("old", "new"))
			})
		})
	}
}

// Each try takes hundreds of requests, so only every third change is tried.
func TestS3RunDiesInEveryLayout(t *testing.T) {
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			everyOperation(t, func(n int) bool {
				p := storetest.S3Place(t)
				for name, content := range l.result("old") {
					p.Write(name, content)
				}
				dying, hit := dyingAt(p, 3*n-2)
				_ = (&progress{stage: l.stage}).advance(t.Context(), l.output(dying.Client, p.Root, "new"), deadProcess())
				l.checkWhole(t, p.Contents())
				must(t, l.output(p.Client, p.Root, "later").Check(t.Context()))
				if got := p.Contents(); !maps.Equal(got, l.result("old")) || !hit() {
					wantFiles(t, got, l.result("old", "new"))
				}
				return hit()
			})
		})
	}
}

func TestALargeOutputFile(t *testing.T) {
	text := storetest.RandomText(3*store.S3Chunk + 99)
	join := func(p *storetest.Place) {
		out, want := layouts["file"].output(p.Client, p.Root, "job"), header
		must(p, out.Claim(p.Context()))
		var receipts []string
		for i, content := range []string{"short", text, "", text[:store.S3Chunk]} {
			file, err := stageFile(p.Context(), out, partName(i), content)
			must(p, err)
			receipt, err := out.Receipt(p.Context(), []File{file})
			must(p, err)
			receipts, want = append(receipts, receipt), want+content
		}
		must(p, out.Publish(p.Context(), 0, receipts))
		wantFiles(p, p.Contents(), map[string]string{"out": want})
	}
	t.Run("plain", func(t *testing.T) { join(storetest.PlainPlace(t)) })
	t.Run("hdfs", func(t *testing.T) { join(storetest.HDFSPlace(t)) })
	t.Run("s3", func(t *testing.T) {
		var copies atomic.Int64
		join(storetest.S3Place(t).Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			if r.Header.Get("X-Amz-Copy-Source") != "" {
				copies.Add(1)
			}
			s3.ServeHTTP(w, r)
		}))
		if copies.Load() == 0 {
			t.Error("S3 was not asked to copy the large part by itself")
		}
	})
}

func TestAPartThatChangedIsNotJoined(t *testing.T) {
	w, l := newWorld(t, false, false), layouts["file"]
	out := l.output(w.healthy("new").client, worldRoot+"/data", "new")
	must(t, out.Claim(t.Context()))
	receipts, err := l.stage(t.Context(), out)
	must(t, err)
	for _, node := range w.disk.inodes {
		node.data = []byte(strings.Replace(string(node.data), "newpart", "NEWpart", 1))
	}
	wantFailure(t, out.Publish(t.Context(), 0, receipts), spec.CauseTask, "missing or has changed")
	must(t, out.Abort(t.Context()))
	wantFiles(t, w.files(), w.before)
}

func TestThousandsOfPartsHaveAShortReceipt(t *testing.T) {
	p := storetest.PlainPlace(t)
	out := jobAt(p, "job", "out", false)
	out.job.Steps, out.job.Output.Transient = make([]spec.Step, 2), true
	must(t, out.Claim(t.Context()))
	files := make([]File, 2000)
	for i := range files {
		var err error
		files[i], err = stageFile(t.Context(), out, fmt.Sprintf("k=%d/part-r-00000-%05d", i%7, i), "")
		must(t, err)
	}
	receipt, err := out.Receipt(t.Context(), files)
	if must(t, err); len(receipt) > 100 {
		t.Errorf("the receipt has %d bytes", len(receipt))
	}
	must(t, out.Publish(t.Context(), 0, []string{receipt}))
	// A later step goes by the manifest, so it neither reads a stray file nor misses a lost part.
	p.Write("out/_temporary/job/step-0/stray", "")
	if read, err := out.StepFiles(t.Context(), 0); len(read) != len(files) {
		t.Errorf("the next step reads %d files, %v", len(read), err)
	}
	must(t, p.Client.Remove(t.Context(), store.Join(out.StepDir(0), files[5].Name)))
	_, err = out.StepFiles(t.Context(), 0)
	wantFailure(t, err, spec.CauseTask, files[5].Name, "missing")
}

func TestOverwriteSparesSubfoldersThatHoldMoreThanParts(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		for i, name := range []string{"k=1/notes.txt", "k=1/j=2/.hidden", "k=1/_SUCCESS"} {
			root, l := p.At(fmt.Sprint(i)), layouts["folders"]
			must(p, l.run(p.Context(), l.output(p.Client, root, "old")))
			out := l.output(p.Client, root, "new")
			must(p, out.Claim(p.Context()))
			receipts, err := l.stage(p.Context(), out)
			must(p, err)
			p.Write(fmt.Sprint(i, "/out/", name), "mine")
			wantFailure(p, out.Publish(p.Context(), 0, receipts), spec.CauseRequest, name, "--overwrite does not replace")
			must(p, out.Abort(p.Context()))
			wantFailure(p, out.Claim(p.Context()), spec.CauseRequest, name, "--overwrite does not replace")
			want := l.result("old")
			want["out/"+name] = "mine"
			wantFiles(p, (&storetest.Place{T: p.T, Client: p.Client, Root: root}).Contents(), want)
		}
	})
}

func TestTwoOutputsMustLieApart(t *testing.T) {
	p := storetest.PlainPlace(t)
	p.Write("taken/part-r-00000", "")
	for aside, mention := range map[string]string{"a/out": "apart", "a/out/x": "apart", "a": "apart", "taken": "already exists"} {
		out := jobAt(p, "job", "a/out", false)
		out.job.Aside = &spec.Output{Path: p.At(aside)}
		wantFailure(t, out.Claim(t.Context()), spec.CauseRequest, mention)
		wantFiles(t, p.Contents(), map[string]string{"taken/part-r-00000": ""})
	}
}
