package task

import (
	"sync/atomic"

	"github.com/shuffled/shuffled/internal/spec"
)

// Counter is one of a job's own counts. It is safe for concurrent use.
type Counter struct {
	n          atomic.Int64
	overflowed atomic.Bool
}

// Add adds to the counter. That counts as progress. A sum that does not fit in 64 bits fails the attempt.
func (c *Counter) Add(n int64) {
	if _, ok := spec.AddCounts(c.n.Add(n)-n, n); !ok {
		c.Overflow()
	}
}

// Overflow fails the attempt, for an amount that is too large to give to Add.
func (c *Counter) Overflow() { c.overflowed.Store(true) }
