package spec

import (
	"fmt"
	"reflect"
	"testing"
	"time"
)

func TestTheNodesSummariesAddUpToTheJobs(t *testing.T) {
	var all []Attempt
	byNode := map[string][]Attempt{}
	for i := range 300 {
		a := Attempt{
			ID:    AttemptID{Task: TaskID{Step: i % 2, Kind: []Kind{KindMap, KindMap, KindReduce, KindMap, KindPlan}[i%5], Index: i}},
			Node:  fmt.Sprint("n", i%3),
			State: []State{Succeeded, Failed, Succeeded, Lost, Succeeded, Cancelled, Succeeded}[i%7],
			Ended: time.Time{}.Add(time.Duration(i) * time.Second), Counters: Counters{MapInputRecords: 5, MapOutputRecords: 9, ReduceShuffleBytes: int64(i)},
			Profile: Profile{
				Spans: []Span{{PhaseMap, 0, time.Second}}, HotKeys: []HotKey{{Key: fmt.Sprint(i % 11), Records: 2}},
				Memory: 100, MemoryWanted: int64(i), Unsplit: fmt.Sprint(i),
			},
		}
		all, byNode[a.Node] = append(all, a), append(byNode[a.Node], a)
	}
	var merged Summary
	for _, attempts := range byNode {
		merged.Merge(Summarize(attempts))
	}
	if want := Summarize(all); !reflect.DeepEqual(merged, want) {
		t.Errorf("got %+v, want %+v", merged, want)
	}
	if failed, stopped := merged.Unsuccessful(nil); failed != 43 || stopped != 86 || merged.Phases[PhaseMap] != 300*time.Second {
		t.Errorf("%d failed, %d stopped, times %v", failed, stopped, merged.Phases)
	}
}

func TestASummaryOfManyMapsIsSmallAndKeepsTheirCommonHotKey(t *testing.T) {
	const maps = 20_000
	var tally Tally
	for i := range maps {
		tally.Add(&Attempt{
			ID: AttemptID{Task: TaskID{Kind: KindMap, Index: i}}, State: Succeeded, Ended: time.Time{}.Add(time.Duration(1+i) * time.Millisecond),
			Counters: Counters{MapOutputRecords: 10}, Profile: Profile{HotKeys: []HotKey{{Key: fmt.Sprint(i), Records: 7}, {Key: "null", Records: 3}}},
		}, time.Time{})
	}
	step := tally.Summary.Steps[0]
	if hottest := step.FrequentKeys()[0]; hottest.Key != "null" || hottest.Share != 0.3 || len(step.HotKeys)+len(step.MapTimes) > 1000 {
		t.Errorf("%+v is the hottest of %d keys, beside %d times", hottest, len(step.HotKeys), len(step.MapTimes))
	}
	if count, median := step.MedianMapTime(); count != maps || median != 10*time.Second {
		t.Errorf("%d maps with a median of %v", count, median)
	}
}
