package task

import (
	"context"
	"io"
)

// Searches reports whether the step's code should spend extra time on finding the record or the key that makes it fail.
// That is true in a task's last attempt, after others have failed, so that a job that succeeds at once never pays for it.
func (c *Context) Searches() bool { return c.searches }

// Probe returns a context for running the step's code again on a part of its input, in search of the record that makes it
// fail. It writes to the given log, drops counters, warnings and status, and is done when ctx is.
func (c *Context) Probe(ctx context.Context, log io.Writer) *Context {
	return &Context{
		Context: ctx, Job: c.Job, Step: c.Step, Attempt: c.Attempt, Try: c.Try, Node: c.Node, Maps: c.Maps, Reducers: c.Reducers,
		Tuning: c.Tuning, Params: c.Params, Dir: c.Dir, Env: c.Env, Log: log, groups: c.groups,
	}
}

// AtKey notes the key that a reducer has in hand, which a failure then names. It copies the key.
func (c *Context) AtKey(key []byte) { c.position.keyLength = int64(copy(c.position.key[:], key)) }

// LeaveKey notes that a reducer has no key in hand.
func (c *Context) LeaveKey() { c.position.keyLength = -1 }

// LinesError is a mapper's error that has been traced to some of the lines that it was given.
type LinesError struct {
	Err error
	// The lines from From up to To are to blame. They are counted from 0 among those that the mapper was given:
	// the lines of the current file of Input.Files, or else of the whole split.
	From, To int64
	// Exact says that the range is one line, which makes the mapper fail.
	Exact bool
	Note  string
}

func (e *LinesError) Error() string { return e.Err.Error() }
func (e *LinesError) Unwrap() error { return e.Err }

// KeysError is a reducer's or a combiner's error that has been traced to a key, or to a range of keys.
type KeysError struct {
	Err error
	// First and Last are keys as the user knows them. A nil Last means that First alone is to blame, and
	// a nil First that the range starts at the first key.
	First, Last []byte
	Note        string
}

func (e *KeysError) Error() string { return e.Err.Error() }
func (e *KeysError) Unwrap() error { return e.Err }
