package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/spec"
)

// ErrChanged is what a Store returns rather than read a file that no longer has the version asked for.
var ErrChanged = errors.New("the file has changed")

// IsMissing reports whether err says that a path leads nowhere.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// IgnoreMissing returns nil for an error that IsMissing, as when another attempt has moved or removed the file already.
func IgnoreMissing(err error) error {
	if IsMissing(err) {
		return nil
	}
	return err
}

// Reason returns an error without its paths, since those are the store's own and not the ones that the user wrote.
func Reason(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return Reason(pathErr.Err)
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

// PathError wraps err with the path as the user knows it, unless it is nil or already a failure.
func PathError(op, path string, err error) error {
	if _, isFailure := errors.AsType[*spec.Failure](err); err == nil || isFailure {
		return err
	}
	return &fs.PathError{Op: op, Path: path, Err: Reason(err)}
}

// IsExplained reports whether err can be returned as it is: it is nil, a failure with a message for the user, or a cancellation.
func IsExplained(err error) bool {
	_, isFailure := errors.AsType[*spec.Failure](err)
	return err == nil || isFailure || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// readFailure turns a store's error into a failure that names the input, and whose cause says if a retry can help.
func readFailure(path string, err error) error {
	switch {
	case IsExplained(err):
		return err
	case errors.Is(err, ErrChanged):
		return spec.Failf(spec.CauseData, "the input %s changed while the job was reading it: run the job again once nothing writes there", path)
	case IsMissing(err):
		return spec.Failf(spec.CauseData, "the input %s was removed while the job was running", path)
	case errors.Is(err, fs.ErrPermission):
		return spec.Failf(spec.CauseData, "cannot read the input %s: %v", path, Reason(err))
	}
	return spec.Failf(spec.CauseTask, "cannot read the input %s: %v", path, Reason(err))
}

// unavailable returns the failure for a store that does not answer, or the context's error if the caller has given up.
func unavailable(ctx context.Context, store string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return spec.Failf(spec.CauseUnavailable, "%s does not answer: %v", store, err)
}

// Interruptible calls do, but returns as soon as ctx ends, even if do hangs in a system call, as on a dead NFS mount. Do then stops at
// its next file operation. The operation in flight may still take effect, which the commit protocol tolerates.
func Interruptible[T any](ctx context.Context, do func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := do()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var zero T
		return zero, fmt.Errorf("stopped waiting for storage: %w", ctx.Err())
	}
}

// ForEach calls do for every item, eight at a time, since a remote call mostly waits. It stops at the first error.
func ForEach[T any](items []T, do func(T) error) error { return forEach(8, items, do) }

func forEach[T any](atOnce int, items []T, do func(T) error) error {
	if len(items) == 1 {
		return do(items[0])
	}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, item := range items {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
