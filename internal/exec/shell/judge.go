package shell

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"syscall"
)

// Exit statuses that the shell itself gives.
const (
	notExecutable = 126
	notFound      = 127
	brokenPipe    = 128 + int(syscall.SIGPIPE)
)

// Failure is a stage of a pipeline that has failed.
type Failure struct {
	Stage  string
	Status int
}

// Judge reads the reports of one run of the script, and returns at the first failure. At their end it returns nil.
//
// A stage whose reader had already ended has not failed, whatever its status. The order of the reports tells:
// a reader sees the end of its input only after the writer's report, and a writer gets EPIPE only after the reader's.
func (s *Script) Judge(reports io.Reader) *Failure {
	ended := make([]int, len(s.stages)) // a pipeline in a loop runs many times
	for lines := bufio.NewScanner(reports); lines.Scan(); {
		first, second, _ := strings.Cut(lines.Text(), " ")
		i, err := strconv.Atoi(first)
		if err != nil || i < 0 || i >= len(s.stages) {
			continue // programs inherit the descriptor
		}
		status, _ := strconv.Atoi(second)
		stage := s.stages[i]
		ended[i]++
		// Runs in the background mix their reports, so SIGPIPE needs only some reader to have ended.
		unread := !stage.last && (ended[i+1] >= ended[i] || status == brokenPipe && ended[i+1] > 0)
		if status != 0 && !stage.tested && (!unread || status == notExecutable || status == notFound) {
			return &Failure{stage.text, status}
		}
	}
	return nil
}
