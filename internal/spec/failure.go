package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Cause classifies a failure, and so decides whether and where the work is retried.
type Cause string

const (
	// CauseRequest is a wrong request, such as a missing input. No retry can help; commands exit 2.
	CauseRequest Cause = "request"
	// CauseData is input that can never be processed, such as a bad record or an exceeded limit. It is not retried.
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

	// File, Offset and Line are where the record that is to blame starts. Line is 0 if it is not known.
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Line   int64  `json:"line,omitempty"`
	// Text is the start of that record, and Key is a reducer's or a combiner's key. Both are escaped for display.
	Text string `json:"text,omitempty"`
	Key  string `json:"key,omitempty"`
	// LastFile or LastKey is set if no single record or key could be blamed. The fault then lies between File or Key and this position,
	// inclusive. If Key is empty, the range starts at the task's first key.
	LastFile   string `json:"last_file,omitempty"`
	LastOffset int64  `json:"last_offset,omitempty"`
	LastLine   int64  `json:"last_line,omitempty"`
	LastKey    string `json:"last_key,omitempty"`
	// Note says what else is known of the place, such as why it is only a range.
	Note string `json:"note,omitempty"`

	// Log holds the last lines of the job's own stderr or stack.
	Log string `json:"log,omitempty"`
}

func Failf(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// Detail is a labelled line that says where a failure happened.
type Detail struct{ Label, Text string }

// Details says where in its input the task failed. The terminal, the web page and the report all show these lines.
func (f *Failure) Details() []Detail {
	input, key := "", f.Key
	if f.File != "" {
		input = f.File + ", " + placeInFile(f.Line, f.Offset)
	}
	switch last := placeInFile(f.LastLine, f.LastOffset); f.LastFile {
	case "":
	case f.File:
		input = f.File + ", in the range from " + placeInFile(f.Line, f.Offset) + " to " + last
	default:
		input = "in the range from " + input + " to " + f.LastFile + ", " + last
	}
	if f.LastKey != "" {
		key = "in the range from " + cmp.Or(f.Key, "the first key") + " to " + f.LastKey
	}
	details := []Detail{{"input", input}, {"text", f.Text}, {"key", key}, {"note", f.Note}}
	return slices.DeleteFunc(details, func(d Detail) bool { return d.Text == "" })
}

func placeInFile(line, offset int64) string {
	if line > 0 {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("offset %d", offset)
}

func (f *Failure) Error() string {
	var text strings.Builder
	// A refusal, or bad input that the plan has met, is no fault of the task that reports it.
	if f.Attempt != "" && f.Cause != CauseRequest && (f.Cause != CauseData || !strings.Contains(f.Attempt, "-plan-")) {
		fmt.Fprintf(&text, "task %s failed on %s: ", f.Attempt, f.Node)
	}
	text.WriteString(f.Message)
	for _, detail := range f.Details() {
		fmt.Fprintf(&text, "\n  %s: %s", detail.Label, detail.Text)
	}
	for line := range strings.Lines(f.Log) {
		text.WriteString("\n  | " + strings.TrimRight(line, "\r\n"))
	}
	return text.String()
}
