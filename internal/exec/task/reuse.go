package task

import (
	"crypto/rand"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Reuse tells --cache what a step's output does not depend on. The zero value is safe: everything then counts.
type Reuse struct {
	// Code stands for the step's Config and Plan in its fingerprint. MapCode is the part of it that the maps depend on, with their
	// combiner and partitioner. If it is nil, that is all of it.
	Code, MapCode Code
	// Anywhere says that a map does not depend on its number, unless it asks Context.Index or Context.IsFirst.
	Anywhere bool
	// ReadsOnlyRecords says that the code reads no parameter, shipped file or inherited variable. MapsReadOnlyRecords says so of the maps.
	ReadsOnlyRecords, MapsReadOnlyRecords bool
	// Described names a shipped file for whose content something in Code stands.
	Described string
	// IgnoresPartNames says that a map's output does not depend on the names of an earlier step's parts.
	IgnoresPartNames bool
}

// Code holds plain data that describes a step's code, by the name that the user is told when it has changed. A field that has the
// tag `cache:"-"` does not count. The strings in it are searched for the names of shipped files.
type Code map[string]any

// CacheInput is what the plan tells a task about the cache.
type CacheInput struct {
	// Key is a map's fingerprint, or the name of the entry that a reducer restores. That entry must have the Receipt.
	Key, Receipt string
	// Files are a map's files as they were when the step was planned.
	Files []store.File
	// Totals holds, for the first reducer of a restored step, the step's counters and warnings.
	Totals *spec.Result
}

// Place is a task's number, and what its code has asked about it.
type Place struct {
	Index                    int
	AskedIndex, AskedIsFirst bool
}

// Fits reports whether a task of another number would have been given the same answers.
func (p Place) Fits(index int) bool {
	return (!p.AskedIndex || index == p.Index) && (!p.AskedIsFirst || (index == 0) == (p.Index == 0))
}

// Index returns the task's number among its step's maps or reducers. The cache then reuses the task's output only for that number.
func (c *Context) Index() int {
	c.askedIndex.Store(true)
	return c.Attempt.Task.Index
}

// IsFirst reports whether the task's number is 0. The cache then reuses the task's output only where the answer is the same.
func (c *Context) IsFirst() bool {
	c.askedIsFirst.Store(true)
	return c.Attempt.Task.Index == 0
}

// Place returns what the task's code has asked so far.
func (a *State) Place() Place {
	return Place{a.Attempt.Task.Index, a.askedIndex.Load(), a.askedIsFirst.Load()}
}

// PartName returns what the names of the task's parts start with.
func (a *State) PartName(step *Step) string { return a.partName(step) }

// RandomKey returns, in a plan task, a key that no input can have been made for. Jobs that share a cache get the same one, so that it
// does not make their fingerprints differ.
func (c *Context) RandomKey() (key [16]byte) {
	if c.attempt != nil && c.attempt.Secret != nil {
		return c.attempt.Secret()
	}
	_, _ = rand.Read(key[:]) // It never fails.
	return key
}
