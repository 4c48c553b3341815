package simulation

import (
	"slices"

	"github.com/shuffled/shuffled/internal/sched/link"
	"github.com/shuffled/shuffled/internal/sched/state"
	"github.com/shuffled/shuffled/internal/spec"
)

// checkWinners runs after each win that reaches the log. The counters must be those of the current winners, and each winning reducer must
// have read exactly one segment of every map, with the records of that map's winner.
func (w *world) checkWinners(known *state.Job) {
	w.checkRevisions(known)
	w.checkReplacements(known)
	step := known.Step()
	var bytes int64
	for winner := range step.Maps.All {
		bytes += int64(uint32(winner.Output.Digest))
	}
	if step.Sums.Value(spec.MapSpills) != int64(step.Maps.Len()) || step.Sums.Value(spec.MapOutputBytes) != bytes ||
		step.Sums.Value(spec.ReduceInputGroups) != int64(step.Reduces.Len()) {
		w.t.Fatalf("%s: the counters %v are not those of its %d + %d winners", known.ID, step.Sums, step.Maps.Len(), step.Reduces.Len())
	}
	for winner := range step.Reduces.All {
		w.checkSegments(known, winner)
	}
}

// checkReplacements checks that no attempt of a map wins twice, as it would if a late or repeated fact displaced the map's winner. That
// could bring back an output that was lost, and start all reducers over for nothing.
func (w *world) checkReplacements(known *state.Job) {
	step, winners := known.Step(), w.jobs[known.ID].winners
	if winners[known.Current] == nil {
		winners[known.Current] = map[spec.AttemptID]bool{}
	}
	ever := winners[known.Current]
	for winner := range step.Maps.All {
		ever[winner.Attempt] = true
	}
	if wins := step.Maps.Len() + step.DiscardedMaps; wins != len(ever) {
		w.t.Fatalf("%s: a map's attempt has won twice: there were %d wins by %v", known.ID, wins, ever)
	}
}

func (w *world) checkSegments(known *state.Job, reducer state.Winner) {
	step, read := known.Step(), w.jobs[known.ID].parts[reducer.Receipt]
	if len(read) != step.Plan.Maps || len(read) != step.Maps.Len() {
		w.t.Fatalf("%s won with %d segments, when %d of %d maps had won", reducer.Attempt, len(read), step.Maps.Len(), step.Plan.Maps)
	}
	for index, digest := range read {
		if winner := step.Maps.Get(index); digest != winner.Output.Digest {
			w.t.Fatalf("%s won, but read other records than those of %s", reducer.Attempt, winner.Attempt)
		}
	}
}

// checkOrders runs as a leader sends orders. They must not give a node more attempts than it has slots.
func (w *world) checkOrders(n *node, orders link.Orders) {
	busy := len(orders.Keep)
	for _, id := range orders.Keep {
		if a := w.byID[id]; a != nil && a.ended {
			busy--
		}
	}
	if busy > n.slots {
		w.t.Fatalf("%s has %d slots, but is ordered to run %v", n.id, n.slots, orders.Keep)
	}
}

// checkPublish runs as a step is published. The parts must be the winners', and the last step must have been committed.
func (w *world) checkPublish(a *attempt) {
	j, known, step := a.job, w.facts(a.job), a.Attempt.Task.Step
	parts := j.reducers
	if parts == 0 {
		parts = j.maps
	}
	if len(a.Receipts) != parts || known != nil && known.Current == step && !slices.Equal(a.Receipts, known.Receipts()) {
		w.t.Fatalf("%s publishes %v, which are not the winners' parts", a.Attempt, a.Receipts)
	}
	if !a.inLastStep() {
		return
	}
	if committed := j.published || known != nil && known.Committed; !committed || j.aborted {
		w.t.Fatalf("%s publishes %s, which has not committed", a.Attempt, j.id)
	}
	j.published = true
}

func (w *world) checkAbort(a *attempt) {
	if known := w.facts(a.job); known != nil && (a.job.published || known.Committed) && (known.Stop == nil || known.Stop.Failure == nil) {
		w.t.Fatalf("%s aborts %s, which has committed and has not failed to publish", a.Attempt, a.job.id)
	}
	a.job.aborted = true
}
