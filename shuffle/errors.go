package shuffle

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/shuffled/shuffled/shuffle/pair"
)

// MaxRecord is the most bytes that a key and its value may have together: 64 MiB.
const MaxRecord = pair.MaxSize

// Errors to look for with [errors.Is]. What a combiner or ReduceOptions.Sources returns is passed on as well.
var (
	// ErrScratch marks a failure of the files in Options.Dir, such as a full disk.
	ErrScratch = errors.New("scratch space failed")
	// ErrRecordTooLarge marks a record, collected or combined, of more than MaxRecord bytes.
	ErrRecordTooLarge = errors.New("a record is over the limit of 64 MiB")
	// ErrSourceLost says that a local map's output proved damaged while the final merge was reading it.
	// The reducer has reported the fetch failure and is not at fault. It can be retried once the map has run again.
	ErrSourceLost = errors.New("a map's output was lost during the reduce")
)

// scratchError marks err, which may be nil, as the fault of the scratch space.
func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrScratch, err)
}

// ErrPanic marks a panic on one of the engine's own goroutines, where a combiner may run.
var ErrPanic = errors.New("panic")

// catchPanic, when deferred, turns a panic into an error with its stack. It guards the engine's own goroutines,
// where the caller could not catch a panic of its combiner.
func catchPanic(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("%w: %v\n\n%s", ErrPanic, value, debug.Stack())
	}
}
