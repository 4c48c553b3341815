package fs

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// wording is a message in Hadoop's own words, which scripts match.
type wording string

func (w wording) Error() string { return string(w) }

const (
	errMissing      wording = "No such file or directory"
	errExists       wording = "File exists"
	errIsDir        wording = "Is a directory"
	errNotDir       wording = "Is not a directory"
	errDenied       wording = "Permission denied"
	errNotEmpty     wording = "Not a zero-length file"
	errNotRegular   wording = "Is not a regular file"
	errOutputClosed wording = "Unable to write to output stream."
)

// about puts an error of a store, or one of ours, into Hadoop's form: `path': What is wrong.
func about(shown string, err error) error {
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
