// Package jobs is how to write a MapReduce job in Go. A job is a main package:
//
//	func main() {
//		jobs.Main(jobs.Sum(jobs.Map(jobs.Lines(), words)))
//	}
//
//	func words(t *jobs.Task[string, int], line string) error {
//		for word := range jobs.Words(line) {
//			t.Emit(word, 1)
//		}
//		return nil
//	}
//
// Each [Map] begins a step. The methods of its result, a [Mapped], shape the shuffle. [Reduce], [Sum], [Mapped.Fold]
// or [Mapped.Shuffle] ends the step; without one it is map-only. A step is a job, and an input for a later Map.
// [Run] and [RunTo] run one in a test. In the source, read map.go first, then reduce.go.
//
// # Keys and values
//
// Keys and values are strings, byte slices, booleans, integers, floats and times, and structs, arrays and slices of
// these. Keys arrive in their natural order: a struct by its fields in turn, the highest first in a field that has
// the tag `shuffled:",desc"`. A key's values arrive in input order, unless [OrderBy] gives another.
// A type with MarshalBinary (or AppendBinary) and UnmarshalBinary methods is encoded by them, and sorts by those bytes.
//
// # Memory and concurrency
//
// A string or a slice that a job is given never changes, unless it comes from an input with Borrowed in its name.
// It shares its memory with its neighbours, so clone the few that you keep out of many. Emit copies its arguments.
//
// Jobs, inputs and steps are immutable, and safe for concurrent use. A [Task] is for one goroutine at a time.
// A fold may be called by several at once. Tasks may run more than once, in any process and on any node,
// so a job's functions should depend on their arguments alone.
package jobs
