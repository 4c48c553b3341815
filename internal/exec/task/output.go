package task

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Output is a task's part. The program writes it in its format, and the task compresses, flushes and stages it.
// An error in writing sticks, and fails the attempt even if the program ignores it.
// To encode without a copy, append to AvailableBuffer and Write the result.
type Output struct {
	*bufio.Writer
	// Format is the step's. Its codec and laziness are the task's concern.
	Format spec.OutputFormat
	// Last says that the part goes into the job's output, rather than to a later step.
	Last bool

	position *Position
	attempt  *State
}

// Reject reports a record that the format cannot hold, and that no line of the input can be blamed for.
// It returns nil if the record is to be skipped.
func (o *Output) Reject(why error) error {
	counters, allowed := o.attempt.Result.Counters, o.attempt.Tuning.SkipRecords
	switch {
	case allowed == 0:
		return spec.Failf(spec.CauseData, "bad record: %v (--skip-bad-records N skips up to N such records)", why)
	case counters[spec.SkippedRecords] >= int64(allowed):
		return spec.Failf(spec.CauseData, "bad record: %v (that is more than the %d that --skip-bad-records allows)", why, allowed)
	}
	counters[spec.SkippedRecords]++
	o.attempt.Warn("skipped a bad record: " + why.Error())
	return nil
}

// WriteHeader writes what stands at the top of the part, with its line ending. It must come before any record.
func (o *Output) WriteHeader(header []byte) { _, _ = o.Write(header) } // An error sticks.

// WriteLine writes one record and the format's line ending, and counts it.
func (o *Output) WriteLine(record []byte) error {
	o.position.written++
	_, _ = o.Write(record) // An error sticks.
	if o.Format.Delimiter == "" {
		return o.WriteByte('\n')
	}
	_, err := o.WriteString(o.Format.Delimiter)
	return err
}

// Count notes that n more records were written. It counts as progress. A lazy part without a record is left out.
func (o *Output) Count(n int) { o.position.written += int64(n) }

const outputBuffer = 256 << 10

// OutputMemory is what writing a part takes.
func (a *State) OutputMemory() int64 {
	return outputBuffer + codec.CompressMemory(a.Step.Write.Codec) + store.WriterMemory(a.Job.Output.Path)
}

// WritePart stages what write produces, and counts its records under the given ID.
func (a *State) WritePart(step *Step, counter string, write func(*Output) error) error {
	output := commit.New(a.Stores, a.Job)
	if step.NoParts {
		if err := a.fill(io.Discard, counter, write); err != nil {
			return err
		}
		return a.forgoPart(output)
	}
	part, err := output.Stage(a, a.Attempt.Task.Step, a.partName(step))
	if err != nil {
		return err
	}
	defer part.Discard()
	counted := &countingWriter{to: part}
	if err := a.fill(counted, counter, write); err != nil {
		return err
	}
	if a.Step.Write.Lazy && a.Result.Counters[counter] == 0 {
		return a.forgoPart(output)
	}
	defer a.KeepAlive()()
	a.Result.Counters[spec.BytesWritten] = counted.bytes
	a.Result.Receipt, err = part.Finish()
	return err
}

func (a *State) forgoPart(output *commit.Output) (err error) {
	defer a.KeepAlive()()
	a.Result.Receipt, err = output.Forgo(a)
	return err
}

func (a *State) fill(part io.Writer, counter string, write func(*Output) error) error {
	packer, err := codec.Compress(part, a.Step.Write.Codec)
	if err != nil {
		return err
	}
	out := &Output{
		Writer: bufio.NewWriterSize(packer, outputBuffer), Format: a.Step.Write,
		Last: a.IsLastStep(), position: a.Position, attempt: a,
	}
	out.position.written = 0
	err = write(out)
	// An error in writing comes first: it is the likely cause of the program's, and no record is to blame for it.
	if _, stuck := out.Write(nil); stuck != nil || err == nil {
		out.position.Enter("", 0)
		err = cmp.Or(out.Flush(), packer.Close())
	}
	a.Result.Counters[counter] = out.position.written
	return err
}

// partName gives all of a step's parts one width, so that their names sort in their order.
func (a *State) partName(step *Step) string {
	index, suffix := a.Attempt.Task.Index, format.Suffix(a.Step.Write)
	if step.PartName != nil {
		return step.PartName(index) + suffix
	}
	kind, parts := "r", a.Reducers
	if parts == 0 {
		kind, parts = "m", a.Maps
	}
	return fmt.Sprintf("part-%s-%0*d%s", kind, max(5, len(strconv.Itoa(parts-1))), index, suffix)
}

// countingWriter counts what passes through it.
type countingWriter struct {
	to    io.Writer
	bytes int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.to.Write(data)
	c.bytes += int64(n)
	return n, err
}
