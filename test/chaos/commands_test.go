//go:build linux

package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/spec"
)

// commands is a chain of steps that each swap their lines' two fields, and sort by the new key. Some jobs have a distinct,
// a join and a sort before their last step. The job's folder holds:
//
//	in, job.yaml   what is submitted
//	with           the join's right input
//	gate           a named pipe, which commands cannot open until the test has
//	arrivals       the job's ID and a node's name, for each command that came to the gate
type commands struct {
	*job
	// reducers has each step's count.
	reducers []int
	// tables says that the job has a distinct, a join and a sort.
	tables bool
	// read is the number of lines that each step of the chain reads, and removed the number that distinct removes.
	read    []int
	removed int
	gate    *os.File
}

func newCommands(base *job, aimed phase) *commands {
	j, a := &commands{job: base}, base.a
	for range pick(a.random, []int{1, 1, 1, 2, 2, 3}) {
		j.reducers = append(j.reducers, len(a.Nodes)+1+a.random.IntN(3))
	}
	input := randomLines(a.random, 1000+a.random.IntN(2000))
	with := ""
	if j.tables = len(j.reducers) > 1; j.tables {
		with = randomMatches(a.random, input)
		a.Write(filepath.Join(j.dir, "with"), with)
	}
	j.reference(input, with)
	j.sort = map[bool]string{false: "one step of commands", true: "several steps of commands"}[j.tables]
	j.args = []string{a.Write(filepath.Join(j.dir, "job.yaml"), j.describe(aimed)), "-i", a.Write(filepath.Join(j.dir, "in"), input)}
	j.cutIntoSplits(len(input))
	if j.tables && !a.chance(3) {
		j.flags = append(j.flags, "-D", "join.small=0")
	}
	a.must(syscall.Mkfifo(j.path("gate"), 0o600))
	a.t.Cleanup(func() {
		j.openGates()
		_ = j.gate.Close()
	})
	return j
}

// describe writes the job file, with the gate in the commands of one step's tasks.
func (j *commands) describe(aimed phase) string {
	gated := len(j.reducers) - 1
	if aimed != publishing {
		gated = j.a.random.IntN(len(j.reducers))
	}
	gate := func(test string, index int) string {
		return fmt.Sprintf(`if [ $SHUFFLED_TASK_INDEX %s %d ]; then echo $SHUFFLED_JOB_ID $SHUFFLED_NODE_NAME >>'%s'; : <'%s'; fi; `,
			test, index, j.path("arrivals"), j.path("gate"))
	}
	text := "steps:\n"
	for step, reducers := range j.reducers {
		mapper, reducer := `exec awk '{ print $2 "\t" $1 }'`, "exec cat"
		switch {
		case step != gated:
		case aimed == mapping:
			mapper = gate("-ge", len(j.a.Nodes)) + mapper
		case aimed == copying:
			mapper = gate("-eq", 0) + mapper
		case aimed == reducing:
			reducer = `read -r line && echo "$line"; ` + gate("-ge", j.a.random.IntN(2)) + reducer
		case aimed == publishing:
			reducer = gate("-eq", reducers-1) + reducer
		}
		if j.tables && step == len(j.reducers)-1 {
			text += fmt.Sprintf("  - {name: unique, job: distinct, reducers: %d}\n", reducers)
			text += fmt.Sprintf("  - {name: joined, job: join, with: with, on: line, how: semi, reducers: %d}\n", reducers)
			text += "  - {name: sorted, job: sort}\n" // The order of a join is not specified.
		}
		text += fmt.Sprintf("  - {name: s%d, mapper: %q, reducer: %q, reducers: %d}\n", step, mapper, reducer, reducers)
	}
	return text
}

// atGate lists the nodes on which a command has come to the gate.
func (j *commands) atGate() (nodes []node) {
	arrivals, _ := os.ReadFile(j.path("arrivals"))
	for line := range strings.Lines(string(arrivals)) {
		if fields := strings.Fields(line); strings.HasSuffix(line, "\n") {
			j.id, nodes = fields[0], append(nodes, j.a.Node(fields[1]))
		}
	}
	return nodes
}

func (j *commands) openGates() {
	if j.gate == nil {
		var err error
		j.gate, err = os.OpenFile(j.path("gate"), os.O_RDWR, 0)
		j.a.must(err)
	}
}

func (j *commands) check(status spec.Status) {
	for i, lines := range j.read {
		step := status.Steps[slices.IndexFunc(status.Steps, func(step spec.StepStatus) bool { return step.Name == fmt.Sprint("s", i) })]
		j.checkCounter(step.Counters, spec.MapInputRecords, int64(lines))
		j.checkCounter(step.Counters, spec.ReduceOutputRecords, int64(lines))
	}
	j.checkCounter(status.Counters, spec.RemovedRows, int64(j.removed))
}

// randomLines returns lines of two fields. Both repeat, so the order of a key's values shows in the output.
func randomLines(random *rand.Rand, lines int) string {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "left%d\tright%d\n", random.IntN(500), random.IntN(200))
	}
	return text.String()
}

func partName(index int) string { return fmt.Sprintf("part-r-%05d", index) }

// randomMatches returns some of the lines, with their fields in either order.
func randomMatches(random *rand.Rand, input string) string {
	var text strings.Builder
	for line := range strings.Lines(input) {
		if fields := strings.Fields(line); random.IntN(4) > 0 {
			fmt.Fprintf(&text, "%s\t%s\n%[2]s\t%[1]s\n", fields[0], fields[1])
		}
	}
	return text.String()
}

// reference works out the job's output folder and counters with none of the product's code.
func (j *commands) reference(input, with string) {
	parts := []string{input}
	for step, count := range j.reducers {
		lines := slices.Collect(strings.Lines(strings.Join(parts, "")))
		if j.tables && step == len(j.reducers)-1 {
			unique := slices.Compact(slices.Sorted(slices.Values(lines)))
			j.removed = len(lines) - len(unique)
			lines = slices.DeleteFunc(unique, func(line string) bool { return !strings.Contains(with, line) })
		}
		j.read, parts = append(j.read, len(lines)), swapAndSort(strings.Join(lines, ""), count)
	}
	j.want = map[string]string{"_SUCCESS": ""}
	for i, part := range parts {
		j.want[partName(i)] = part
	}
}

func swapAndSort(input string, reducers int) []string {
	var records [][]string
	for line := range strings.Lines(input) {
		records = append(records, strings.Fields(line))
	}
	slices.SortStableFunc(records, func(a, b []string) int { return strings.Compare(a[1], b[1]) })
	texts := make([]strings.Builder, reducers)
	for _, record := range records {
		hash := int32(1) // Hadoop's, for Text
		for _, b := range []byte(record[1]) {
			hash = 31*hash + int32(b)
		}
		fmt.Fprintf(&texts[int(hash&math.MaxInt32)%reducers], "%s\t%s\n", record[1], record[0])
	}
	parts := make([]string, reducers)
	for i := range texts {
		parts[i] = texts[i].String()
	}
	return parts
}
