package jobs

import (
	"context"
	"io"
	"os"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/jobs/internal/standalone"
)

// Main is a job's main function, and does not return. Under `shuffled run` and `shuffled submit` it does the tasks
// that it is given. By itself, as in `go run ./myjob -i IN -o OUT`, it runs the job on this machine.
//
// Whatever comes before Main runs again in every worker, which does not get the command line: use --param.
func Main(job Job) { standalone.Main(job) }

// Result is what [Run] gives.
type Result[K, V any] struct {
	// Pairs are the step's output, part after part.
	Pairs []Pair[K, V]
	// Counters are those of [Task.Count], by group and then by name.
	Counters map[string]map[string]int64
}

// Run runs a step, and those before it, through the real engine in this process. It is meant for unit tests, with
// [Values] as the input. The flags are a job's usual ones, such as "-r", "2" or "--param", "n=10".
func Run[K, V any](ctx context.Context, step Input[Pair[K, V]], flags ...string) (Result[K, V], error) {
	last := step.source().From
	if last == nil {
		last = Map(step, emitPair[K, V]).step
	}
	pairs, _ := newPairCodec[K, V]() // the step's check fails before a pair could need it
	result := Result[K, V]{Counters: map[string]map[string]int64{}}
	status, err := standalone.Collect(ctx, recipe.Ending(last), flags, func(key, value []byte) error {
		pair, err := pairs.decode(key, value)
		result.Pairs = append(result.Pairs, pair)
		return err
	})
	if err != nil {
		return Result[K, V]{}, err
	}
	for group, counters := range status.UserCounters {
		result.Counters[group] = counters
	}
	return result, nil
}

// RunTo is like [Run], but takes any job, and writes to out what `shuffled run` would print: the parts in order,
// unless -o gives them a folder. It tests what Run cannot see, such as a job's own [Writer] or its [WithParams].
func RunTo(ctx context.Context, out io.Writer, job Job, flags ...string) error {
	return standalone.Command{Name: "test", Job: job, Stdout: out, Stderr: os.Stderr}.Run(ctx, flags)
}

// Job is a last step, with all the steps that it reads: a [Mapped] or a [Reduced], or what
// [Reduced.Write] or [WithParams] returns. Only this module implements it.
type Job interface{ job }

type job = recipe.Job

// WithParams returns a job that is built from the values of --param. An error refuses the request before anything runs.
// The client and every task call build, so it should be quick, and depend on nothing else.
func WithParams(build func(params map[string]string) (Job, error)) Job {
	return recipe.Deferred(func(params map[string]string) (recipe.Job, error) { return build(params) })
}
