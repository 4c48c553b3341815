package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
)

// TaskFilter picks attempts by a name as users write it: [STEP-]KIND[-INDEX[-TERM.SERIAL]], such as map or reduce-3.
type TaskFilter struct {
	step, index  int // -1 matches any
	kind, serial string
}

// taskSyntax is compiled on first use, so that it does not slow the start of every worker process.
var taskSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d{1,9})-)?(plan|sample|map|reduce|publish|abort)(?:-(\d{1,9})(?:-(\d+\.\d+))?)?$`)
})

// ParseTaskFilter returns false for a text that names no task.
func ParseTaskFilter(text string) (TaskFilter, bool) {
	number := func(digits string) int {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
		return -1
	}
	m := taskSyntax().FindStringSubmatch(text)
	if m == nil {
		return TaskFilter{}, false
	}
	return TaskFilter{step: number(m[1]), kind: m[2], index: number(m[3]), serial: m[4]}, true
}

func (f TaskFilter) Matches(id AttemptID) bool {
	return f.kind == string(id.Task.Kind) && (f.step < 0 || f.step == id.Task.Step) && (f.index < 0 || f.index == id.Task.Index) &&
		(f.serial == "" || f.serial == fmt.Sprintf("%d.%d", id.Term, id.Serial))
}
