package link

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func ordersWith(serial uint64, tail Tail) Orders {
	return Orders{Stamp: Stamp{Term: 1, Serial: serial}, Steps: map[string]int{"job": 2}, Feeds: map[string]Tail{"job": tail}}
}

func mapAttempt(index int, serial uint64) spec.AttemptID {
	return spec.AttemptID{Task: spec.TaskID{Step: 2, Kind: spec.KindMap, Index: index}, Term: 1, Serial: serial}
}

func TestANodeReadsEachCompletionOnceWhateverTailsOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var feed Feed
	var tracker Tracker
	var sent, heard []spec.Source
	latest, cursors := map[int]spec.Source{}, []int{0}
	for serial := range uint64(300) {
		for range random.IntN(4) {
			source := spec.Source{
				Attempt: mapAttempt(random.IntN(200), random.Uint64()), IndexSum: random.Uint32(),
				Node: fmt.Sprint("n", random.IntN(20)), Addr: fmt.Sprint("host:", random.IntN(10)),
			}
			feed.Add(source)
			sent, latest[source.Attempt.Task.Index] = append(sent, source), source
		}
		changes, _ := tracker.Apply(ordersWith(serial, feed.Tail(cursors[random.IntN(len(cursors))])))
		if news := changes.Sources["job"]; news != nil {
			heard = slices.AppendSeq(heard, news)
		}
		cursors = append(cursors, tracker.Report().Cursors["job"].Next)
	}
	if !slices.Equal(heard, sent) {
		t.Fatalf("the node heard\n%v\nand the leader sent\n%v", heard, sent)
	}
	byMap := func(a, b spec.Source) int { return a.Attempt.Task.Index - b.Attempt.Task.Index }
	if got, want := slices.Collect(tracker.Sources("job")), slices.SortedFunc(maps.Values(latest), byMap); !slices.Equal(got, want) {
		t.Fatalf("a new reducer gets\n%v\nand the latest are\n%v", got, want)
	}
}

func TestAFetchFailureIsReportedOnceAndUntilItsMapIsReplaced(t *testing.T) {
	var feed Feed
	tracker, reducer := Tracker{}, spec.AttemptID{Term: 1, Serial: 1}
	obey := func(serial uint64) Attempt {
		orders := ordersWith(serial, feed.Tail(0))
		orders.Keep, orders.Start = []spec.AttemptID{reducer}, []Start{{Assignment: spec.Assignment{Job: "job", Attempt: reducer}}}
		tracker.Apply(orders)
		return tracker.Report().Attempts[0]
	}
	obey(1)
	for index := range 4 {
		feed.Add(spec.Source{Attempt: mapAttempt(index%2, 7)})
		tracker.ReportFetchFailure(reducer, spec.FetchFailure{Attempt: mapAttempt(index%2, 7)})
	}
	if got := obey(2).FetchFailures; len(got) != 2 {
		t.Fatalf("two outputs are missing, and the complaints are %v", got)
	}
	feed.Add(spec.Source{Attempt: mapAttempt(0, 8)})
	if got := obey(3); !got.FetchFailed || !slices.Equal(got.FetchFailures, []spec.FetchFailure{{Attempt: mapAttempt(1, 7)}}) {
		t.Fatalf("map 0 has run again, and the report is %+v", got)
	}
}
