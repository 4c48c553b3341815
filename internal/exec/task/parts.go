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

// maxParts is the most parts that one task may write in one folder. Their numbers have five digits, so that they sort.
const maxParts = 100_000

// Finishing a part waits for the disk or the network. So that a task with thousands of small parts does not wait for each in turn,
// up to maxFinishing parts of at most smallPart bytes are finished in the background. Until then a store may hold their bytes.
// A local disk holds none in this process, so if all parts go there, store.ParallelSyncs of them may be finishing.
const (
	maxFinishing, smallPart = 8, 384 << 10
	finishingMemory         = maxFinishing * smallPart * 4 / 3
)

// writesManyParts reports whether the job has asked for more parts than one for each task.
func (a *State) writesManyParts() bool {
	output := &a.Job.Output
	return output.PartRows > 0 || output.PartSize > 0 || output.PartitionBy != nil
}

// finished is the result of finishing a part.
type finished struct {
	file commit.File
	err  error
}

// A partWriter lies under an Output's buffer. It cuts the task's bytes into parts, one open at a time, and gives
// each its header and its compression. A part is opened by its first byte. The first error ends all writing.
type partWriter struct {
	attempt *State
	step    *Step
	output  *commit.Output // nil discards the parts
	// maxRows and maxSize are the limits of a part, or 0.
	maxRows, maxSize int64
	// joined says that the parts will be joined into an output file.
	joined bool
	// byRecord makes Write collect a record, which endRecord then puts in the open part or in a new one.
	byRecord bool
	record   []byte
	// passing says that the record in hand has its part already, and is not collected.
	passing bool
	// binary says that a RecordWriter writes the parts.
	binary bool

	header     []byte
	folder     string
	suffix     string // see Output.AddSuffix
	hasFolders bool
	started    map[string]int  // how many parts each folder has
	files      []commit.File   // the finished parts
	finishing  []chan finished // the parts after those, which are being finished in the background
	rows       int64           // of all parts
	err        error

	// The open part, if part is set. Bytes pass through buffer, if byRecord is set, and then through packer.
	part   *commit.Part
	packer io.WriteCloser
	buffer *bufio.Writer
	// size is its bytes before compression, and firstRow the value of rows at its start.
	size, firstRow int64
	// lastSize and largestStep let mayBeFull estimate the next record.
	lastSize, largestStep int64
}

func (a *State) newPartWriter(step *Step, output *commit.Output) *partWriter {
	w := &partWriter{attempt: a, step: step, output: output, started: map[string]int{}}
	if a.IsLastStep() && !step.NoParts {
		w.maxRows, w.maxSize = a.Job.Output.PartRows, a.Job.Output.PartSize
	}
	w.byRecord, w.joined = w.limited(), a.IsLastStep() && a.Job.Output.File
	return w
}

func (w *partWriter) limited() bool { return w.maxRows > 0 || w.maxSize > 0 }

func (w *partWriter) Write(data []byte) (int, error) {
	switch {
	case w.err != nil:
	case w.passing:
		_, w.err = w.buffer.Write(data)
	case w.byRecord:
		w.record = append(w.record, data...)
	case w.output != nil && w.openPart() == nil:
		w.size += int64(len(data))
		_, w.err = w.packer.Write(data)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

// endRecord moves the collected record, which rows counts already, into a part that has room for it.
func (w *partWriter) endRecord() {
	if !w.passing && w.place(int64(len(w.record)), w.rows-1) {
		_, w.err = w.buffer.Write(w.record)
	}
	w.record, w.passing = w.record[:0], false
}

// beginLong chooses the part for a record of that size, which rows does not count yet. Its bytes then go straight there.
func (w *partWriter) beginLong(size int64) {
	w.passing = len(w.record) == 0 && w.place(size, w.rows)
}

// place opens a part that has room for a record, after that many earlier ones. It reports whether it succeeded.
func (w *partWriter) place(size, earlier int64) bool {
	if w.part != nil && (w.maxRows > 0 && earlier-w.firstRow >= w.maxRows || w.maxSize > 0 && w.size+size > w.maxSize) {
		w.finishPart(earlier)
	}
	if w.openPart() != nil {
		return false
	}
	w.size += size
	return true
}

// awaitFinishing waits until no more than that many parts are being finished.
func (w *partWriter) awaitFinishing(most int) {
	defer w.attempt.KeepAlive()()
	for ; len(w.finishing) > most; w.finishing = w.finishing[1:] {
		if result := <-w.finishing[0]; result.err == nil {
			w.files = append(w.files, result.file)
		} else {
			w.err = cmp.Or(w.err, result.err)
		}
	}
}

// mayBeFull is for formats whose records cannot be measured before they are written. It leaves room for twice the most
// that the part has grown by for one record: once for the next record, and once for what the format holds back.
func (w *partWriter) mayBeFull(buffered int64) bool {
	rows, size := w.rows-w.firstRow, w.size+buffered
	w.lastSize, w.largestStep = size, max(w.largestStep, size-w.lastSize)
	return rows > 0 && (rows == w.maxRows || w.maxSize > 0 && size+2*w.largestStep > w.maxSize)
}

// openPart starts a part, unless one is open.
func (w *partWriter) openPart() error {
	if w.part == nil && w.err == nil {
		w.err = w.startPart()
	}
	return w.err
}

func (w *partWriter) startPart() error {
	a, number := w.attempt, w.started[w.folder]
	if a.Step.Write.Kind == spec.Parquet && !w.binary {
		return spec.Failf(spec.CauseRequest, "this job cannot write Parquet: write JSON Lines or CSV, and convert that with copy")
	} else if number == maxParts {
		return spec.Failf(spec.CauseData, "one task passes the limit of %d parts in a folder: raise --part-rows or --part-size, or use more reducers", maxParts)
	}
	w.started[w.folder]++
	name := a.partName(w.step)
	if w.limited() || w.hasFolders {
		name += fmt.Sprintf("-%05d", number)
	}
	if name += w.suffix + format.Suffix(a.Step.Write); w.folder != "" {
		name = w.folder + "/" + name
	}
	part, err := w.output.Stage(a, a.Attempt.Task.Step, name)
	if err != nil {
		return err
	}
	w.part, w.size = part, int64(len(w.header))
	if w.packer, err = codec.Compress(part, format.PartCodec(a.Step.Write)); err != nil {
		return err
	}
	if _, err := w.packer.Write(w.header); err != nil {
		return err
	}
	if w.joined && len(w.header) > 0 && cmp.Or(a.Reducers, a.Maps) > 1 {
		// The header is compressed apart from the rows, so that joining can drop it without unpacking the part.
		if err := w.packer.Close(); err != nil {
			return err
		}
		part.EndHeader()
		w.packer, err = codec.Compress(part, format.PartCodec(a.Step.Write))
	}
	if w.byRecord && w.buffer == nil {
		w.buffer = bufio.NewWriterSize(w.packer, outputBuffer)
	} else if w.byRecord {
		w.buffer.Reset(w.packer)
	}
	return err
}

// endPart finishes the open part, if there is one.
func (w *partWriter) endPart() error {
	if len(w.record) > 0 { // The program has written bytes that belong to no record.
		w.endRecord()
	}
	w.finishPart(w.rows)
	return w.err
}

// finishPart finishes the open part, if there is one, with the rows up to the given count.
func (w *partWriter) finishPart(upTo int64) {
	if w.part == nil || w.err != nil {
		return
	}
	defer w.attempt.KeepAlive()()
	part, rows := w.part, upTo-w.firstRow
	inBackground := w.size <= smallPart && w.attempt.writesManyParts()
	w.part, w.firstRow, w.lastSize = nil, upTo, 0
	if w.maxSize > 0 && w.size > w.maxSize && rows > 1 {
		w.err = spec.Failf(spec.CauseData, "a part of %d bytes passes --part-size, since the size of a record in the job's own format "+
			"is not known before it is written: use --part-rows", w.size)
		part.Discard()
		return
	}
	if w.size = 0; w.byRecord {
		w.err = w.buffer.Flush()
	}
	if w.err = cmp.Or(w.err, w.packer.Close()); w.err != nil || rows == 0 && w.attempt.Step.Write.Lazy && !w.joined {
		part.Discard()
		return
	}
	result := make(chan finished, 1)
	go func() {
		file, err := part.Finish(rows)
		result <- finished{file, err}
	}()
	switch w.finishing = append(w.finishing, result); {
	case !inBackground:
		w.awaitFinishing(0)
	case store.IsPlain(w.attempt.Job.Output.Path) && w.attempt.Job.Aside == nil:
		w.awaitFinishing(store.ParallelSyncs())
	default:
		w.awaitFinishing(maxFinishing)
	}
}

// close finishes the last part. A task that has written nothing gets an empty part, as in Hadoop, unless its output
// is lazy or is in sub-folders. For an output file, only the first task does, and those that have a header, since joining
// checks that all headers are the same.
func (w *partWriter) close() error {
	if w.output != nil && len(w.started) == 0 && w.wantsEmptyPart() {
		_ = w.openPart() // The error is remembered.
	}
	_ = w.endPart()
	w.awaitFinishing(0)
	return w.err
}

func (w *partWriter) wantsEmptyPart() bool {
	if w.joined {
		return len(w.header) > 0 || w.attempt.IsFirst()
	}
	return !w.attempt.Step.Write.Lazy && !w.hasFolders && (!w.binary || w.attempt.IsFirst())
}

// discard removes the parts of an attempt that has failed, so that the next attempt has their space.
func (w *partWriter) discard() {
	if w.part != nil {
		w.part.Discard()
	}
	if w.awaitFinishing(0); len(w.files) > 0 {
		w.output.Discard(w.attempt, w.files)
	}
}

// partName returns what the names of the task's parts start with. All tasks of a step get numbers of one width, so
// that the names sort in task order.
func (a *State) partName(step *Step) string {
	index := a.Attempt.Task.Index
	if step.PartName != nil {
		return step.PartName(index)
	}
	kind, tasks := "r", a.Reducers
	if tasks == 0 {
		kind, tasks = "m", a.Maps
	}
	return fmt.Sprintf("part-%s-%0*d", kind, max(5, len(strconv.Itoa(tasks-1))), index)
}
