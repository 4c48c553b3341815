package progress

import (
	"errors"
	"fmt"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Outcome returns the error that tells the user how a job ended, or nil if it succeeded.
func Outcome(status spec.Status) error {
	switch {
	case status.State == spec.Succeeded:
		return nil
	case status.State == spec.Cancelled:
		return fmt.Errorf("job %s was cancelled, and wrote no output", status.ID)
	case status.Failure == nil:
		return errors.New(status.Error)
	case status.Failure.Cause == spec.CauseRequest:
		return status.Failure
	}
	return fmt.Errorf("%s failed (job %s): %w", printable.Line(status.Name), status.ID, status.Failure)
}
