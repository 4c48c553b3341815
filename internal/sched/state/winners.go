package state

import (
	"slices"

	"github.com/shuffled/shuffled/internal/sched/packed"
	"github.com/shuffled/shuffled/internal/spec"
)

// Winner is the attempt whose output counts for its task.
type Winner struct {
	Attempt spec.AttemptID
	Node    string // the node's ID
	Output  spec.MapOutput
	Receipt string
	// contribution is what the attempt added to the step's counters. See Sums.
	contribution []byte
}

// Winners holds the winners of a step's maps, or of its reducers. Every node holds up to a million, so each is a packed row:
//
//	node | term | serial | the index's checksum | digest | receipt | contribution
//
// A row that has been replaced stays in Rows until the step ends. A nil *Winners is empty.
type Winners struct {
	Step  int       `json:"step"`
	Kind  spec.Kind `json:"kind"`
	Count int       `json:"count"`
	// Nodes holds the node IDs. A row refers to one by its position here.
	Nodes []string `json:"nodes"`
	// Starts holds, by task index, 1 plus the offset of the task's row in Rows, or 0 if the task has no winner.
	Starts []int  `json:"starts"`
	Rows   []byte `json:"rows"`

	positions map[string]int // by node ID, the position in Nodes
}

// Len is the number of tasks that have a winner.
func (w *Winners) Len() int {
	if w == nil {
		return 0
	}
	return w.Count
}

func (w *Winners) Has(index int) bool {
	return w != nil && index < len(w.Starts) && w.Starts[index] != 0
}

// Get returns a task's winner, or the zero value.
func (w *Winners) Get(index int) Winner {
	if !w.Has(index) {
		return Winner{}
	}
	row := packed.Reader(w.Rows[w.Starts[index]-1:])
	return Winner{
		Node:         w.Nodes[row.Number()],
		Attempt:      spec.AttemptID{Task: spec.TaskID{Step: w.Step, Kind: w.Kind, Index: index}, Term: row.Number(), Serial: row.Number()},
		Output:       spec.MapOutput{IndexSum: uint32(row.Number()), Digest: row.Number()},
		Receipt:      string(row.Text()),
		contribution: row.Text(),
	}
}

// All yields the winners, in task order.
func (w *Winners) All(yield func(Winner) bool) {
	for index := 0; w != nil && index < len(w.Starts); index++ {
		if w.Has(index) && !yield(w.Get(index)) {
			return
		}
	}
}

func (w *Winners) put(winner Winner) {
	id := winner.Attempt
	if !w.Has(id.Task.Index) {
		w.Count++
	}
	if missing := id.Task.Index + 1 - len(w.Starts); missing > 0 {
		w.Starts = append(w.Starts, make([]int, missing)...)
	}
	w.Step, w.Kind, w.Starts[id.Task.Index] = id.Task.Step, id.Task.Kind, len(w.Rows)+1
	w.Rows = packed.Numbers(w.Rows, uint64(w.position(winner.Node)), id.Term, id.Serial, uint64(winner.Output.IndexSum), winner.Output.Digest)
	w.Rows = packed.Text(packed.Text(w.Rows, winner.Receipt), winner.contribution)
}

func (w *Winners) position(node string) int {
	at, known := w.positions[node]
	if known {
		return at
	}
	if at = slices.Index(w.Nodes, node); at < 0 { // After a restore from a snapshot, positions is empty though Nodes is not.
		at, w.Nodes = len(w.Nodes), append(w.Nodes, node)
	}
	if w.positions == nil {
		w.positions = map[string]int{}
	}
	w.positions[node] = at
	return at
}
