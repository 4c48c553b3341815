package task

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// Output takes the records that a task writes. The program encodes a record, writes it and then calls Count. The task
// cuts the records into parts, compresses them and stages them. An error in writing is remembered, and fails the attempt
// even if the program ignores it. To encode without a copy, append to AvailableBuffer and Write the result.
type Output struct {
	*bufio.Writer
	// Format is the step's. The task applies its Codec and Lazy, and the program the rest.
	Format spec.OutputFormat
	// Last says that the records go into the job's output, rather than to a later step.
	Last bool

	position *Position
	attempt  *State
	parts    *partWriter
	aside    *Output
	// open is set by WriteThrough, and records is what it gave for the current part.
	open    func(io.Writer) (RecordWriter, error)
	records RecordWriter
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

// WriteHeader sets what stands at the top of every part, with its line ending. It must come before any record.
func (o *Output) WriteHeader(header []byte) { o.parts.header = bytes.Clone(header) }

// AddSuffix ends the parts' names with a format's suffix, for a step whose rows decide its format. It must come before any record.
func (o *Output) AddSuffix(suffix string) { o.parts.suffix = suffix }

// Header returns what WriteHeader has set.
func (o *Output) Header() []byte { return o.parts.header }

// Count says that n more records have been written, and that a part may end here. It also counts as progress.
func (o *Output) Count(n int) {
	o.position.written += int64(n)
	if o.parts.rows += int64(n); o.parts.byRecord {
		o.endRecord()
	}
}

func (o *Output) endRecord() {
	_ = o.Flush() // The error is remembered.
	o.parts.endRecord()
}

// WriteLine writes one record and the format's line ending, and counts it.
func (o *Output) WriteLine(record []byte) (err error) {
	if o.open != nil {
		return o.writeRecord(record)
	} else if len(record) > row.Long {
		return o.writeLongRecord(record)
	}
	_, _ = o.Write(record) // The next write returns the same error.
	if o.Format.Delimiter == "" {
		err = o.WriteByte('\n')
	} else {
		_, err = o.WriteString(o.Format.Delimiter)
	}
	o.Count(1)
	return err
}

func (o *Output) writeLongRecord(record []byte) error {
	return o.WriteLongLine(func(w *bufio.Writer) { _, _ = w.Write(record) })
}

// Announce tells that the next record is a long one, which write would write with its ending. If parts have limits, the record
// is measured, so that its part can be chosen without holding it.
func (o *Output) Announce(write func(*bufio.Writer)) {
	if o.parts.byRecord {
		_ = o.Flush() // The error is remembered.
		o.parts.beginLong(Measure(write))
	}
}

// Measure returns how many bytes a function writes.
func Measure(write func(*bufio.Writer)) int64 {
	var size byteCount
	w := bufio.NewWriter(&size)
	write(w)
	_ = w.Flush() // Counting never fails.
	return int64(size)
}

type byteCount int64

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

// WriteLongLine is WriteLine for a long record of text, which write produces a little at a time. It may be called twice.
func (o *Output) WriteLongLine(write func(*bufio.Writer)) error {
	line := func(w *bufio.Writer) {
		write(w)
		_, _ = w.WriteString(cmp.Or(o.Format.Delimiter, "\n"))
	}
	o.Announce(line)
	line(o.Writer)
	_, err := o.Write(nil)
	o.Count(1)
	return err
}

// WriteLines writes and counts records that each end in LF.
func (o *Output) WriteLines(lines []byte) (err error) {
	if !o.parts.byRecord {
		_, err = o.Write(lines)
		o.Count(bytes.Count(lines, []byte{'\n'}))
		return err
	}
	for line := range bytes.Lines(lines) {
		_, err = o.Write(line)
		o.Count(1)
	}
	return err
}

// CutOwnParts is for a format whose writer holds records back, or ends a part with a trailer. It must come before
// any record. If it reports true, the parts have limits, and the program must ask PartIsFull before each record.
// If the part is full, the program closes its writer, calls EndPart and opens a new writer.
func (o *Output) CutOwnParts() bool {
	o.parts.byRecord = false
	return o.parts.limited()
}

// PartIsFull reports whether the next record belongs in a new part. See CutOwnParts.
func (o *Output) PartIsFull() bool { return o.parts.mayBeFull(int64(o.Buffered())) }

// EndPart finishes the current part. The next record starts another.
func (o *Output) EndPart() error {
	if err := cmp.Or(o.closeRecords(), o.Flush()); err != nil {
		return err
	}
	return o.parts.endPart()
}

// Folder sends the records that follow to a sub-folder of the output, such as year=2024/month=01. Each change of folder
// ends a part, so a program should write a folder's records together. It must escape names that come from data.
func (o *Output) Folder(name string) error {
	if o.Last && o.attempt.Job.Output.File {
		return spec.Failf(spec.CauseRequest, "the job writes sub-folders, which --output-file cannot hold: use -o")
	} else if name == o.parts.folder {
		return nil
	} else if name == "" {
		return spec.Failf(spec.CauseData, "a sub-folder of the output needs a name")
	}
	err := o.EndPart()
	o.parts.folder, o.parts.hasFolders = name, true
	return err
}

// WithAside calls write with the job's second output, or with nil if the job has none or this step is not the last.
func (o *Output) WithAside(write func(aside *Output) error) error {
	if o.aside == nil && o.Last && o.parts.output != nil {
		if aside := o.parts.output.Aside(); aside != nil {
			o.aside = o.attempt.newOutput(o.parts.step, aside)
			o.aside.parts.joined = false
		}
	}
	return write(o.aside)
}

const outputBuffer = 256 << 10

// OutputMemory returns the memory that writing the task's parts takes.
func (a *State) OutputMemory() int64 {
	buffers := outputBuffer + format.WriteMemory(a.Step.Write)
	if output := a.Job.Output; output.PartRows > 0 || output.PartSize > 0 {
		buffers += outputBuffer
	}
	if a.writesManyParts() {
		buffers += finishingMemory
	}
	memory := buffers + store.WriterMemory(a.Job.Output.Path)
	if a.Job.Cache != nil {
		memory += store.WriterMemory(a.Job.Cache.Dir)
	}
	if a.Job.Aside != nil && a.IsLastStep() {
		memory += buffers + store.WriterMemory(a.Job.Aside.Path)
	}
	return memory
}

// newOutput returns an Output that stages its parts in output, or that discards them if that is nil.
func (a *State) newOutput(step *Step, output *commit.Output) *Output {
	parts := a.newPartWriter(step, output)
	return &Output{
		Writer: bufio.NewWriterSize(parts, outputBuffer), Format: a.Step.Write, Last: a.IsLastStep(),
		position: a.Position, attempt: a, parts: parts,
	}
}

// WriteParts stages what write produces, counts its records under the given ID, and puts the receipt for the
// parts' manifest in the attempt's result.
func (a *State) WriteParts(step *Step, counter string, write func(*Output) error) error {
	output := commit.New(a.Stores, a.Job)
	output.Recorder = a.Recorder
	out := a.newOutput(step, output)
	if step.NoParts && !out.parts.joined { // An empty output file still needs the codec's framing.
		out.parts.output = nil
	}
	a.Position.written = 0
	err := write(out)
	outputs := slices.DeleteFunc([]*Output{out, out.aside}, func(o *Output) bool { return o == nil })
	a.Result.Counters[counter] = out.parts.rows

	defer a.KeepAlive()()
	var files []commit.File
	for _, o := range outputs {
		// An error in writing is reported first: it is the likely cause of the program's, and no record is to blame for it.
		if _, failed := o.Write(nil); failed != nil || o.parts.err != nil || err == nil {
			a.Position.Enter("", 0)
			err = cmp.Or(o.parts.err, o.FinishRecords(), o.Flush(), o.parts.close())
		}
		files = append(files, o.parts.files...)
	}
	if err == nil {
		a.Result.Receipt, err = output.Receipt(a, files)
	}
	if err != nil {
		for _, o := range outputs {
			o.parts.discard()
		}
		return err
	}
	for _, file := range files {
		a.Result.Counters[spec.BytesWritten] += file.Size
	}
	return nil
}
