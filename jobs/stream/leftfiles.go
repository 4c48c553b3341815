package stream

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// warningOfLeftFiles makes each task of the step warn of the files that its commands left in the working folder.
// The folder is removed when the attempt ends, so a user who wrote results there would otherwise lose them unawares.
func warningOfLeftFiles(step *task.Step) *task.Step {
	step.Map, step.MapOnly, step.Reduce = thenWarnOfLeftFiles(step.Map), thenWarnOfLeftFiles(step.MapOnly), thenWarnOfLeftFiles(step.Reduce)
	return step
}

func thenWarnOfLeftFiles[In, Out any](run func(*task.Context, In, Out) error) func(*task.Context, In, Out) error {
	return func(c *task.Context, in In, out Out) error {
		defer warnOfLeftFiles(c)
		return run(c, in, out)
	}
}

func warnOfLeftFiles(c *task.Context) {
	entries, _ := os.ReadDir(c.Dir) // a command may have removed the folder
	var names []string
	for _, entry := range entries {
		shipped := slices.ContainsFunc(c.Job.Files, func(file spec.File) bool { return file.Name == entry.Name() })
		if !shipped && entry.Name() != "__pycache__" {
			names = append(names, entry.Name())
		}
	}
	const named = 5
	if len(names) > named {
		names = append(names[:named], fmt.Sprintf("and %d more", len(names)-named))
	}
	if len(names) > 0 {
		c.Warn("files that a command left in its working folder were not kept, since only its standard output is: " + strings.Join(names, ", "))
	}
}
