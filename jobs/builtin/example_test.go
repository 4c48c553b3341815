package builtin_test

import (
	"regexp"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/builtin"
)

// A built-in job can be the whole of a program of your own.
func Example() {
	jobs.Main(builtin.Grep(regexp.MustCompile(`^ERROR `)))
}
