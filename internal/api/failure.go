package api

import (
	"fmt"
	"strings"
)

// Cause says whose fault a failure is, and so what happens next.
type Cause string

const (
	// CauseRequest is a wrong request, such as a missing input. No retry can help; commands exit 2.
	CauseRequest Cause = "request"
	// CauseData is input that can never be processed, such as a bad record or a passed limit. It is not retried.
	CauseData Cause = "data"
	// CauseTask is any other failure of an attempt. It costs the task one of its attempts.
	CauseTask Cause = "task"
	// CauseDisk is a full or failing scratch disk. The task moves to another disk or node.
	CauseDisk Cause = "disk"
	// CauseUnseen says that this node does not see the job's paths. The job goes on without the node.
	CauseUnseen Cause = "unseen"
	// CauseUnavailable is a store or a node that does not answer. The task waits for it, up to a limit.
	CauseUnavailable Cause = "unavailable"
)

// Failure is why an attempt, a job or a request failed, in the user's terms.
type Failure struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
	Attempt string `json:"attempt,omitempty"`
	Node    string `json:"node,omitempty"`
	File    string `json:"file,omitempty"`
	Offset  int64  `json:"offset,omitempty"`
	// Log holds the last lines of the job's own stderr or stack.
	Log string `json:"log,omitempty"`
}

// Failf returns a failure with a formatted message.
func Failf(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string {
	var text strings.Builder
	if f.Attempt != "" {
		fmt.Fprintf(&text, "task %s failed on %s: ", f.Attempt, f.Node)
	}
	text.WriteString(f.Message)
	if f.File != "" {
		fmt.Fprintf(&text, "\n  input: %s, offset %d", f.File, f.Offset)
	}
	for line := range strings.Lines(f.Log) {
		text.WriteString("\n  | " + strings.TrimRight(line, "\r\n"))
	}
	return text.String()
}
