package jobs

import "github.com/shuffled/shuffled/internal/exec/recipe"

// Job is a last step, with all the steps that it reads: a [Mapped] or a [Reduced], or what
// [Reduced.Write] or [WithParams] returns. Only this module implements it.
type Job interface{ job }

type job = recipe.Job

// WithParams returns a job that is built from the values of --param. An error refuses the request before anything runs.
// The client and every task call build, so it should be quick, and depend on nothing else.
func WithParams(build func(params map[string]string) (Job, error)) Job {
	return recipe.Deferred(func(params map[string]string) (recipe.Job, error) { return build(params) })
}
