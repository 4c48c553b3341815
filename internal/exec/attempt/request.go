package attempt

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// Request describes an attempt, with the folders, memory and credential that its node gives it.
type Request struct {
	spec.Assignment
	// Node is this node's name.
	Node string `json:"node"`
	// Blobs is the folder that holds the job's blobs, each named by its hash. Plan and sample tasks add theirs.
	Blobs string `json:"blobs"`
	// JobDir is the job's scratch folder on this node, which its workers share.
	JobDir string `json:"job_dir"`
	// Dir is the attempt's own empty scratch folder. A map leaves its output there, and nothing else.
	Dir string `json:"dir"`
	// Memory is for the attempt's buffers and codecs.
	Memory int64 `json:"memory"`
	// ScratchFree is the cluster's free scratch space, or 0 if that is unknown.
	ScratchFree int64 `json:"scratch_free,omitempty"`
	// Credential opens the cluster's port for this job alone. It is nil where there is no cluster.
	Credential []byte `json:"credential,omitempty"`
	// Peers are the nodes' addresses, by name.
	Peers map[string]string `json:"peers,omitempty"`
	// Shares are this node's own, which need no network.
	Shares []store.Share `json:"shares,omitempty"`
	// Search makes even a task's first attempt look for the record or the key that it fails on. See task.Context.Searches.
	Search bool `json:"search,omitempty"`
	// Locate, if set, makes the attempt only find the line or the key on which another worker died, and not run the task.
	Locate *LocateRequest `json:"inquiry,omitempty"`
}

// Hooks connect a running attempt to its node. Any of them may be nil, but a reducer needs Sources.
// None is used after the attempt has returned.
type Hooks struct {
	Log io.Writer
	// Progress is called about four times a second.
	Progress func(spec.Progress)
	// Sources gives a reducer all map outputs known so far, and then each new one.
	Sources SourceQueue
	// Complain is told of a map output that a reducer cannot get.
	Complain func(spec.FetchFailure)
}

// SourceQueue holds new map outputs until a reducer takes them. Make it with a capacity of 1, and never close it.
type SourceQueue chan shuffle.SourceList

// Add appends to what the queue holds, and never blocks. Only one goroutine at a time may call it.
func (q SourceQueue) Add(news shuffle.SourceList) {
	var held shuffle.SourceList
	select {
	case held = <-q:
	default:
	}
	q <- held + news
}

// WithDefaults fills the hooks that are nil with ones that do nothing.
func (h Hooks) WithDefaults() Hooks {
	if h.Log == nil {
		h.Log = io.Discard
	}
	if h.Progress == nil {
		h.Progress = func(spec.Progress) {}
	}
	if h.Complain == nil {
		h.Complain = func(spec.FetchFailure) {}
	}
	return h
}

// Load reads the job's description, and the settings of the attempt's step.
func (r *Request) Load() (*spec.Job, spec.Tuning, error) {
	job := new(spec.Job)
	text, err := os.ReadFile(r.blob(r.Description))
	if err == nil {
		err = json.Unmarshal(text, job)
	}
	if err != nil {
		return nil, spec.Tuning{}, fmt.Errorf("reading the job's description: %w", err)
	}
	step := r.Attempt.Task.Step
	if step >= len(job.Steps) {
		return nil, spec.Tuning{}, spec.Failf(spec.CauseRequest, "the job has no step %d", step+1)
	}
	tuning, err := job.Tuning(step)
	if err != nil {
		return nil, spec.Tuning{}, spec.Failf(spec.CauseRequest, "%v", err)
	}
	return job, tuning, nil
}

func (r *Request) blob(hash spec.Hash) string { return filepath.Join(r.Blobs, string(hash)) }

// WorkDir is the attempt's working folder. It is not within Dir, which belongs to the engine.
func (r *Request) WorkDir() string { return filepath.Join(r.JobDir, "work-"+r.Attempt.String()) }

// LabelFailure adds the attempt's ID and node to a failure, which may be nil, and the end of the log if the job's code is
// at fault.
func (r *Request) LabelFailure(failure *spec.Failure, log string) {
	if failure == nil {
		return
	}
	failure.Attempt, failure.Node = r.Attempt.String(), r.Node
	if failure.Log == "" && failure.Cause == spec.CauseTask {
		failure.Log = log
	}
}

// writeBlob adds to the job's blobs. It syncs them only on a cluster, since those of a local run end with the command.
func (r *Request) writeBlob(write func(io.Writer) error) (spec.Hash, error) {
	hash, err := WriteBlob(r.Blobs, r.Credential != nil, write)
	return hash, scratchFailure(err)
}

// WriteBlob adds what write produces to a folder of blobs, and returns its hash, which is its file name. If durable is
// set, the content is synced before it gets that name. Syncing the folder is left to the caller.
func WriteBlob(dir string, durable bool, write func(io.Writer) error) (spec.Hash, error) {
	file, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	sum := sha256.New()
	if err = write(io.MultiWriter(file, sum)); err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	name := hex.EncodeToString(sum.Sum(nil))
	return spec.Hash(name), os.Rename(file.Name(), filepath.Join(dir, name))
}

func (r *Request) attemptsAllowed(tuning spec.Tuning) int {
	if r.Attempt.Task.Kind == spec.KindReduce {
		return tuning.ReduceAttempts
	}
	return tuning.MapAttempts
}

// IsLast reports whether this attempt's failure may end the job. Try counts every earlier attempt, failed or not,
// so it is true of the attempt that does end the job, and at times of an earlier one.
func (r *Request) IsLast(tuning spec.Tuning) bool {
	return r.Try+1 >= r.attemptsAllowed(tuning)
}

func (r *Request) searches(tuning spec.Tuning) bool { return r.Search || r.Try > 0 && r.IsLast(tuning) }
