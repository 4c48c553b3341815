package fs

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// hadoopMessage is an error in Hadoop's exact words, since users' scripts match them.
type hadoopMessage string

func (w hadoopMessage) Error() string { return string(w) }

const (
	errMissing      hadoopMessage = "No such file or directory"
	errExists       hadoopMessage = "File exists"
	errIsDir        hadoopMessage = "Is a directory"
	errNotDir       hadoopMessage = "Is not a directory"
	errDenied       hadoopMessage = "Permission denied"
	errNotEmpty     hadoopMessage = "Not a zero-length file"
	errNotRegular   hadoopMessage = "Is not a regular file"
	errOutputClosed hadoopMessage = "Unable to write to output stream."
)

// pathError formats an error as Hadoop does: `path': What is wrong. It returns nil for nil.
func pathError(shown string, err error) error {
	var pathErr *fs.PathError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = errMissing
	case errors.Is(err, fs.ErrExist):
		err = errExists
	case errors.Is(err, fs.ErrPermission):
		if errors.As(err, &pathErr) {
			err = pathErr.Err
		}
		if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem && err.Error() != fs.ErrPermission.Error() {
			return fmt.Errorf("`%s': %w (%v)", shown, errDenied, err) //nolint:errorlint // only the store's words are wanted
		}
		err = errDenied
	case errors.As(err, &pathErr):
		err = pathErr.Err
	}
	return fmt.Errorf("`%s': %w", shown, err)
}
