package recipe

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/shuffled/shuffled/internal/spec"
)

// A client learns a built job's steps by running it with DescribeVariable set, and the parameters as a JSON object on stdin.
// The job writes a Reply to descriptor 3, which leaves stdout to its own code. This exchange and the Reply's protocol field
// must never change, so that a client can recognise and refuse a binary of another version.
const (
	DescribeVariable = "SHUFFLED_DESCRIBE_STEPS"
	replyFD          = 3
)

// Reply is a job's steps, or why it has none.
type Reply struct {
	Protocol int           `json:"protocol"`
	Steps    []spec.Step   `json:"steps,omitempty"`
	Failure  *spec.Failure `json:"failure,omitempty"`
}

// DescriptionRequested reports whether this process was started to describe its steps, and so must call Answer.
func DescriptionRequested() bool { return os.Getenv(DescribeVariable) != "" }

// WriteDescription describes a job to the client that started this process.
func WriteDescription(job Job) error {
	var params map[string]string
	if err := json.NewDecoder(os.Stdin).Decode(&params); err != nil {
		return fmt.Errorf("reading the job's parameters: %w", err)
	}
	steps, err := Describe(job, params, spec.OutputFormat{})
	failure, _ := errors.AsType[*spec.Failure](err)
	return json.NewEncoder(os.NewFile(replyFD, "reply")).Encode(Reply{spec.Protocol, steps, failure})
}
