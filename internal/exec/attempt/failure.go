package attempt

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
	"github.com/shuffled/shuffled/shuffle"
)

const maxMessage = 4 << 10

// FailureOf converts an error to a failure with the right cause. The result is a copy, which the caller may change.
func FailureOf(err error) *spec.Failure {
	failure := spec.Failure{Cause: spec.CauseTask, Message: err.Error()}
	if inner, ok := errors.AsType[*spec.Failure](err); ok {
		failure = *inner
		failure.Message = strings.Replace(err.Error(), inner.Error(), inner.Message, 1)
	}
	switch {
	case errors.Is(err, shuffle.ErrScratch):
		failure.Cause = spec.CauseDisk
	case errors.Is(err, shuffle.ErrRecordTooLarge):
		failure.Cause = spec.CauseData
	case errors.Is(err, shuffle.ErrSourceLost):
		failure.Cause = spec.CauseUnavailable
	}
	failure.Message = printable.Clip(failure.Message, maxMessage)
	return &failure
}

// scratchFailure marks err, which may be nil, as a fault of the scratch disk.
func scratchFailure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", shuffle.ErrScratch, err)
}

func isDiskError(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS}, errno)
}

// recoverPanic is deferred around a step's code. It turns a panic into a failure, with the stack in its log.
func (a *attempt) recoverPanic(err *error) {
	value := recover()
	if value == nil {
		return
	}
	// Goroutines of the step's code may still be running, so the runner cannot be reused.
	a.runner.unusable.Store(true)
	stack := panicStack()
	if strings.Contains(stack, reflect.TypeFor[shuffle.Collector]().PkgPath()+".") {
		a.Position.Enter("", 0) // The engine folds and partitions records long after their lines were read.
	}
	fmt.Fprintf(a.Log, "panic: %v\n%s", value, stack)
	*err = &spec.Failure{Cause: spec.CauseTask, Message: fmt.Sprintf("panic: %v", value), Log: printable.Clip(stack, excerptBytes)}
}

// panicStack lists the calls that led to the panic that is being recovered, without the runtime's own.
func panicStack() string {
	var stack strings.Builder
	var calls [64]uintptr
	frames := runtime.CallersFrames(calls[:runtime.Callers(3, calls[:])])
	for listed, more := 0, true; more && listed < excerptLines/2; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			fmt.Fprintf(&stack, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
			listed++
		}
	}
	return stack.String()
}
