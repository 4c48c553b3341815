package explain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/exec/reuse"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// cache tells what a real run would take from the cache. It plans the job on its whole input, up to the first step that has work to do.
func (p *page) cache(ctx context.Context, job spec.Job, options Options) error {
	scratch, err := tempdir.Make(os.TempDir())
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }() // what stays is removed by the next run
	cache := *job.Cache
	cache.Inspect = true
	job.ID, job.Cache = "", &cache
	job.Output.Transient, job.Output.Path = job.Output.Path == "", filepath.Join(scratch.Path, "output")
	if job.Aside != nil {
		job.Aside = &spec.Output{Path: filepath.Join(scratch.Path, "aside")}
	}
	where := local.Options{Blobs: options.Blobs, ScratchDirs: []string{scratch.Path}, Slots: 1}
	where.Program, where.Occupy = options.Program, len(job.Files) > 0 || len(job.Env) > 0
	status, err := local.Run(ctx, &job, where)
	if status.Failure == nil || status.Failure.Message != reuse.ErrInspected.Message {
		return err
	}
	fmt.Fprintf(p, "\nWith the cache %s, on the whole input:\n", printable.Line(cache.Dir))
	for _, step := range status.Steps {
		use := step.CacheUse()
		if use == "" {
			use = "known only once the steps before it have run"
		}
		fmt.Fprintf(p, "  %s: %s\n", printable.Line(step.Name), printable.Line(use))
	}
	return nil
}
