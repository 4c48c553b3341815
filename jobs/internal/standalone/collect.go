package standalone

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/client/local"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
)

// Collect runs a job in this process, and calls each with the pairs that it would have written for a later step.
func Collect(ctx context.Context, job recipe.Job, args []string, each func(key, value []byte) error) (status spec.Status, err error) {
	command := Command{Name: "test", Job: job, Stdout: os.Stdout, Stderr: os.Stderr}
	pairs := spec.OutputFormat{Kind: spec.Pairs}
	err = command.withRequest(ctx, args, pairs, func(r *request) (err error) {
		if r.job.Output.Path != "" || r.job.Steps[len(r.job.Steps)-1].Write != pairs {
			return spec.Failf(spec.CauseRequest, "the result is returned, not written: leave out -o, --output-format and --compress")
		}
		r.job.Output.Path, r.job.Output.Transient = filepath.Join(r.dir, "result"), true
		if status, err = local.Run(ctx, r.job, r.options); err != nil {
			return err
		}
		return readPairs(ctx, r.job.Output.Path, each)
	})
	return status, err
}

func readPairs(ctx context.Context, dir string, each func(key, value []byte) error) error {
	stores := store.New(store.Options{})
	defer stores.Close()
	split := format.Split{Format: spec.InputFormat{Kind: spec.Pairs}}
	parts, err := format.Expand(ctx, stores, []spec.Input{{Path: dir, Format: split.Format}})
	if err != nil {
		return err
	}
	for _, part := range parts {
		split.Pieces = append(split.Pieces, part.Piece(0, part.Size))
	}
	reader := format.NewReader(ctx, stores, split, format.Tolerance{})
	defer reader.Close()
	for {
		block, err := reader.Next()
		for err == nil && block.Next() {
			err = each(block.Pair())
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
