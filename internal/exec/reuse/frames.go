package reuse

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/data/commit"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// The frames of a task's entry. A map with reducers has only shuffleTag before its outcome. Other tasks have the calls by which they
// wrote their parts, each part in a stream of its own.
const (
	shuffleTag = 's' // bytes of the map's output file
	stageTag   = 'p' // a keptPart
	dataTag    = 'd' // bytes of the part
	headerTag  = 'h' // the part's header ends here
	finishTag  = 'f' // the part's number of rows
	outcomeTag = 'o' // an outcome
)

// keptPart is a part's name without the task's number, which differs when a map is reused at another place in the input.
type keptPart struct {
	Folder, Suffix []byte // as JSON would not keep text that is not UTF-8
	Aside          bool
}

func copyInto(entry *cache.Writer, file *os.File, progress func()) error {
	buffer := make([]byte, 256<<10)
	for {
		n, err := file.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		entry.WriteBytes(shuffleTag, 0, buffer[:n])
		progress()
	}
}

// recorder implements commit.Recorder.
type recorder struct {
	stem  string // what the names of the task's parts start with
	mu    sync.Mutex
	entry *cache.Writer
	parts uint32
}

func (r *recorder) Stage(name string, aside bool) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parts++
	folder, base := path.Split(name)
	cache.WriteJSON(r.entry, stageTag, r.parts, keptPart{[]byte(folder), []byte(strings.TrimPrefix(base, r.stem)), aside})
	return r.parts
}

func (r *recorder) Write(part uint32, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entry.WriteBytes(dataTag, part, data)
}

func (r *recorder) EndHeader(part uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entry.Write(cache.Frame{Tag: headerTag, Stream: part})
}

func (r *recorder) Finish(part uint32, rows int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cache.WriteJSON(r.entry, finishTag, part, rows)
}

// restorer turns the frames of an entry back into an attempt's output.
type restorer struct {
	*Task
	stem      string
	output    *commit.Output
	open      map[uint32]*commit.Part
	files     []commit.File
	mapOutput *os.File
	outcome   outcome
	finished  bool
}

func (t *Task) newRestorer(code *task.Step) *restorer {
	return &restorer{Task: t, stem: t.PartName(code), output: commit.New(t.Stores, t.Job), open: map[uint32]*commit.Part{}}
}

func (r *restorer) add(frame cache.Frame) (err error) {
	r.ReportProgress()
	switch part := r.open[frame.Stream]; frame.Tag {
	case shuffleTag:
		if r.mapOutput == nil {
			if r.mapOutput, err = os.OpenFile(shuffle.OutputPath(r.dir), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
				return err
			}
		}
		_, err = r.mapOutput.Write(frame.Payload)
	case stageTag:
		return r.stage(frame)
	case dataTag:
		_, err = part.Write(frame.Payload)
	case headerTag:
		part.EndHeader()
	case finishTag:
		var rows int64
		if err := json.Unmarshal(frame.Payload, &rows); err != nil {
			return err
		}
		file, err := part.Finish(rows)
		r.files = append(r.files, file)
		delete(r.open, frame.Stream)
		return err
	case outcomeTag:
		return json.Unmarshal(frame.Payload, &r.outcome)
	}
	return err
}

func (r *restorer) stage(frame cache.Frame) error {
	var kept keptPart
	if err := json.Unmarshal(frame.Payload, &kept); err != nil {
		return err
	}
	output := r.output
	if kept.Aside {
		output = output.Aside()
	}
	part, err := output.Stage(r, r.Attempt.Task.Step, string(kept.Folder)+r.stem+string(kept.Suffix))
	if err == nil {
		r.open[frame.Stream] = part
	}
	return err
}

// finish completes the output, and names it in the result.
func (r *restorer) finish(result *spec.Result) (err error) {
	if !r.shuffles() {
		result.Receipt, err = r.output.Receipt(r, r.files)
	} else if err = r.mapOutput.Close(); err == nil && r.Try > 0 {
		// Reducers may have failed on an earlier copy, which was damaged on the scratch disk before it reached the cache.
		_, err = shuffle.Verify(r.dir)
	}
	r.finished = err == nil
	return err
}

// discard drops the parts that the task began but did not finish, and everything unless finish has succeeded.
func (r *restorer) discard() {
	for _, part := range r.open {
		part.Discard()
	}
	if r.finished {
		return
	}
	if r.mapOutput != nil {
		r.mapOutput.Close()
		_ = os.Remove(r.mapOutput.Name()) // If it stays, the map fails to create its output, and is tried again.
	}
	if main := slices.DeleteFunc(r.files, func(file commit.File) bool { return file.Aside }); len(main) > 0 {
		r.output.Discard(r, main)
	}
}
