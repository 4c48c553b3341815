package worker

import (
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/shuffled/shuffled/internal/exec/attempt"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// The worker protocol is lines of JSON on two descriptors, which leaves stdout and stderr to the job's own code.
//
//	node, on 3                      worker, on 4
//	                                {"protocol": 2}
//	{"run": {…}, "mark": "…"}
//	{"sources": N} and N bytes …    {"progress": {…}}, {"complaint": {…}}, {"started": 812}, {"ended": 812} …
//	                                the mark, on stdout
//	                                {"result": {…}, "profile": {…}}
//	{"run": …}                      …
//
// Stdout and stderr are one pipe. The worker prints the mark after each attempt, so each line reaches the right log.
// Descriptor 5 is the file of the shared position. A worker ends, with its commands, when descriptor 3 closes.
// The first line gives spec.Protocol, and keeps its form in every version, so that a node can refuse a binary of another.
const (
	fromNodeFD = 3
	toNodeFD   = 4
	positionFD = 5
	// workerVariable tells a process that it is a worker.
	workerVariable = "SHUFFLED_WORKER"
)

// nodeMessage is a line from the node.
type nodeMessage struct {
	Run  *attempt.Request `json:"run,omitempty"`
	Mark string           `json:"mark,omitempty"`
	// Sources is the length of the shuffle.SourceList that follows the line.
	Sources int `json:"sources,omitempty"`
}

// workerMessage is a line from the worker.
type workerMessage struct {
	Protocol     int                `json:"protocol,omitempty"`
	Progress     *spec.Progress     `json:"progress,omitempty"`
	FetchFailure *spec.FetchFailure `json:"complaint,omitempty"`
	// Started and Ended are the process groups of commands.
	Started int          `json:"started,omitempty"`
	Ended   int          `json:"ended,omitempty"`
	Result  *spec.Result `json:"result,omitempty"`
	Profile spec.Profile `json:"profile,omitzero"`
	// Unusable says that the worker must not be given another attempt.
	Unusable bool `json:"spent,omitempty"`
}

// sender writes lines from several goroutines.
type sender[T nodeMessage | workerMessage] struct {
	mu sync.Mutex
	to io.Writer
}

// send ignores errors: they mean that the other end is gone, which the reading side notices too.
func (s *sender[T]) send(line T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.to).Encode(line)
}

// sharePosition makes a position, and the file through which another process can map it.
func sharePosition() (*task.Position, *os.File, error) {
	file, err := namelessFile()
	if err != nil {
		return nil, nil, err
	}
	var shared *task.Position
	if _, err = file.Write(make([]byte, task.PositionBytes)); err == nil {
		shared, err = task.MapPosition(int(file.Fd()))
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return shared, file, nil
}
