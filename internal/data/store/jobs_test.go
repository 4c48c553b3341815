package store_test

import (
	"context"
	"io"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/data/commit"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newJob(id, output string, overwrite bool) *spec.Job {
	return &spec.Job{ID: id, Steps: make([]spec.Step, 1), Output: spec.Output{Path: output, Overwrite: overwrite}}
}

func jobAt(p *Place, id, output string, overwrite bool) *commit.Output {
	return commit.New(p.Client, newJob(id, p.At(output), overwrite))
}

func stagePart(ctx context.Context, out *commit.Output, name, content string) (string, error) {
	part, err := out.Stage(ctx, 0, name)
	if err != nil {
		return "", err
	}
	defer part.Discard()
	if _, err := io.WriteString(part, content); err != nil {
		return "", err
	}
	file, err := part.Finish(1)
	if err != nil {
		return "", err
	}
	return out.Receipt(ctx, []commit.File{file})
}

// runJob publishes one part, which holds "job0".
func runJob(ctx context.Context, out *commit.Output) error {
	if err := out.Claim(ctx); err != nil {
		return err
	}
	receipt, err := stagePart(ctx, out, "part-r-00000", "job0")
	if err != nil {
		return err
	}
	return out.Publish(ctx, 0, []string{receipt})
}
