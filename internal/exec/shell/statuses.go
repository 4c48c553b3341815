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

// FirstFailure reads the "STAGE STATUS" reports of one run of the script, and returns as soon as a stage has failed.
// It returns nil if the reports end with no failure.
//
// A stage whose reader ended first, as in `yes | head`, has not failed, whatever its status. The order of the reports
// shows which ended first: a reader sees EOF only after the writer's report, and a writer gets EPIPE only after the reader's.
func (s *Script) FirstFailure(reports io.Reader) *Failure {
	ended := make([]int, len(s.stages)) // a pipeline in a loop runs many times
	for lines := bufio.NewScanner(reports); lines.Scan(); {
		first, second, _ := strings.Cut(lines.Text(), " ")
		i, err := strconv.Atoi(first)
		if err != nil || i < 0 || i >= len(s.stages) {
			continue // Not a report: the user's programs inherit the descriptor, and may write to it.
		}
		status, _ := strconv.Atoi(second)
		stage := s.stages[i]
		ended[i]++
		// The reports of pipelines in the background interleave, so SIGPIPE is accepted once any run of the reader has ended.
		readerEnded := !stage.last && (ended[i+1] >= ended[i] || status == brokenPipe && ended[i+1] > 0)
		if status != 0 && !stage.tested && (!readerEnded || status == notExecutable || status == notFound) {
			return &Failure{stage.text, status}
		}
	}
	return nil
}
