package jobs

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// Task is a running map or reduce that emits keys of type K and values of type V.
type Task[K, V any] struct {
	emit func(K, V)
	attempt
}

// None is the value of a pair that needs only its key. It is not written.
type None = struct{}

// Pair is a record of an earlier step's output.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// Emit adds a pair to the task's output. If that fails, as on a full disk, Emit does not return: the task ends.
// So call it on the goroutine that called your function.
func (t *Task[K, V]) Emit(key K, value V) { t.emit(key, value) }

// Count adds n to one of the job's own counters. Only the attempt that wins a task is counted.
func (t *Task[K, V]) Count(group, name string, n int64) { t.context.Counter(group, name).Add(n) }

// Param returns the value that --param gave a name, or "". See also [WithParams].
func (t *Task[K, V]) Param(name string) string { return t.context.Params[name] }

// SideFile returns the path of a file or folder that --file shipped under that name.
func (t *Task[K, V]) SideFile(name string) string { return filepath.Join(t.context.Dir, name) }

// File returns the path or URL of the file that a map's current record is from.
func (t *Task[K, V]) File() string { return t.file }

// Offset returns the byte at which a map's current record starts in its file, once that is unpacked.
func (t *Task[K, V]) Offset() int64 { return t.offset }

// Index returns the task's number, from 0, among its step's maps or reducers. With --cache, a map that asks for it runs again
// whenever its number changes.
func (t *Task[K, V]) Index() int { return t.context.Index() }

// SetStatus shows a line of text beside the running task. Like reading, emitting and counting, it resets the task's
// time-out.
func (t *Task[K, V]) SetStatus(text string) { t.context.SetStatus(text) }

// Context ends when the task is no longer wanted.
func (t *Task[K, V]) Context() context.Context { return t.context }

// BadRecord marks an error as the fault of the data, so that the task is not tried again. If a function given
// to [Map] returns it, --skip-bad-records can tolerate the record; what was emitted for it so far stays.
func BadRecord(err error) error {
	if err == nil {
		return nil
	}
	return badRecord{err}
}

type badRecord struct{ error }

func (b badRecord) Unwrap() error { return b.error }

func isBadRecord(err error) bool {
	_, bad := errors.AsType[badRecord](err)
	return bad
}

// attempt is the part of a task that does not depend on its types.
type attempt struct {
	context *task.Context
	input   *task.Input // nil in a reducer
	file    string
	offset  int64
	failure error
}

func (a *attempt) at(offset int64) {
	a.offset = offset
	a.input.At(offset)
}

// must ends the task if err is not nil, with a panic that run recovers. It cannot wait for the job's code to return, since
// that may be a loop that emits for ever.
func (a *attempt) must(err error) {
	if err != nil {
		a.failure = err
		panic(err)
	}
}

// run calls the job's code, and returns its error or the one that was passed to must. Other panics pass through.
func (a *attempt) run(code func() error) (err error) {
	defer func() {
		if a.failure != nil {
			_ = recover()
			err = a.failure
		}
		if isBadRecord(err) {
			err = spec.Failf(spec.CauseData, "%v", err)
		}
	}()
	return code()
}

// reject reports the current record as bad. It returns only if --skip-bad-records allows skipping the record.
func (a *attempt) reject(why error) {
	if a.file == "" {
		a.must(BadRecord(why))
	}
	a.must(a.input.Reject(a.offset, why))
}
