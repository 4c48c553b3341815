package spec

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Summary is what a job's summary and its advice need to know of the attempts. Its size does not grow with the number of maps.
// Each node sums up its own attempts with a [Tally], and the nodes' summaries are then merged.
type Summary struct {
	// Phases is the time that all attempts together spent in each phase.
	Phases map[Phase]time.Duration `json:"phases,omitempty"`
	// Ends counts the maps' and reducers' attempts by their state, and OtherEnds those of all other tasks.
	Ends      map[State]int64 `json:"ends,omitempty"`
	OtherEnds map[State]int64 `json:"other_ends,omitempty"`
	// Steps is by the step's number in the tasks' IDs.
	Steps map[int]StepSummary `json:"steps,omitempty"`
}

// StepSummary sums up a step's successful maps and reducers.
type StepSummary struct {
	// Nodes is the maps' work, by node name.
	Nodes map[string]MapWork `json:"nodes,omitempty"`
	// Emitted is the maps' output records, and HotKeys the most frequent keys among them, by their text.
	Emitted int64             `json:"emitted,omitempty"`
	HotKeys map[string]HotKey `json:"hot_keys,omitempty"`
	// MapTimes counts the maps by their time, rounded down to two digits.
	MapTimes map[time.Duration]int64 `json:"map_times,omitempty"`
	// Longest is the time of the slowest map, and Unsplit that map's Profile.Unsplit.
	Longest time.Duration `json:"longest,omitempty"`
	Unsplit string        `json:"unsplit,omitempty"`
	// Partitions is the bytes that each reducer fetched.
	Partitions map[int]int64 `json:"partitions,omitempty"`
	// ShortOfMemory counts the tasks that wanted more memory. Memory and MemoryWanted are those of the one that lacked most.
	ShortOfMemory int64 `json:"short_of_memory,omitempty"`
	Memory        int64 `json:"memory,omitempty"`
	MemoryWanted  int64 `json:"memory_wanted,omitempty"`
}

// MapWork is a number of maps, with the records that they read and the time that they took.
type MapWork struct {
	Maps    int64         `json:"maps"`
	Records int64         `json:"records"`
	Time    time.Duration `json:"time"`
}

// A Tally sums up attempts one by one. The steps' summaries count only the first success of each task.
type Tally struct {
	Summary Summary `json:"summary"`
	// Counted has a bit for each task that has succeeded, in words of 64 that are named after their first task.
	Counted map[string]uint64 `json:"counted,omitempty"`
}

// Summarize sums up a list of attempts.
func Summarize(attempts []Attempt) Summary {
	var tally Tally
	now := time.Now()
	for i := range attempts {
		tally.Add(&attempts[i], now)
	}
	return tally.Summary
}

// Add adds an attempt. One that is running counts until now.
func (t *Tally) Add(a *Attempt, now time.Time) {
	s, task := &t.Summary, a.ID.Task
	for _, span := range a.SpansUntil(now) {
		made(&s.Phases)[span.Phase] += span.End - span.Start
	}
	if task.Kind != KindMap && task.Kind != KindReduce {
		made(&s.OtherEnds)[a.State]++
		return
	}
	made(&s.Ends)[a.State]++
	word, bit := TaskID{task.Step, task.Kind, task.Index &^ 63}.String(), uint64(1)<<(task.Index&63)
	if a.State == Succeeded && t.Counted[word]&bit == 0 {
		made(&t.Counted)[word] |= bit
		s.mergeStep(task.Step, summarizeSuccess(a))
	}
}

func summarizeSuccess(a *Attempt) (s StepSummary) {
	if p := a.Profile; p.MemoryWanted > p.Memory {
		s.ShortOfMemory, s.Memory, s.MemoryWanted = 1, p.Memory, p.MemoryWanted
	}
	if a.ID.Task.Kind == KindReduce {
		s.Partitions = map[int]int64{a.ID.Task.Index: a.Counters[ReduceShuffleBytes]}
		return s
	}
	took, unit := a.Ended.Sub(a.Started), time.Duration(1)
	for took/unit >= 100 {
		unit *= 10
	}
	s.Nodes = map[string]MapWork{a.Node: {1, a.Counters[MapInputRecords], took}}
	s.MapTimes = map[time.Duration]int64{took.Truncate(unit): 1}
	s.Emitted, s.Longest, s.Unsplit = a.Counters[MapOutputRecords], took, a.Profile.Unsplit
	for _, hot := range a.Profile.HotKeys {
		made(&s.HotKeys)[hot.Key] = hot
	}
	return s
}

// Merge adds another node's summary. A map that has succeeded on both nodes counts twice.
func (s *Summary) Merge(other Summary) {
	addAll(&s.Phases, other.Phases)
	addAll(&s.Ends, other.Ends)
	addAll(&s.OtherEnds, other.OtherEnds)
	for number, step := range other.Steps {
		s.mergeStep(number, step)
	}
}

// keptHotKeys is how many of a step's hot keys are kept once there are twice as many.
const keptHotKeys = 256

func (s *Summary) mergeStep(number int, other StepSummary) {
	step := s.Steps[number]
	for name, work := range other.Nodes {
		sum := step.Nodes[name]
		made(&step.Nodes)[name] = MapWork{sum.Maps + work.Maps, sum.Records + work.Records, sum.Time + work.Time}
	}
	step.Emitted += other.Emitted
	for key, hot := range other.HotKeys {
		hot.Records += step.HotKeys[key].Records
		made(&step.HotKeys)[key] = hot
	}
	if len(step.HotKeys) >= 2*keptHotKeys {
		for _, rare := range step.FrequentKeys()[keptHotKeys:] {
			delete(step.HotKeys, rare.Key)
		}
	}
	addAll(&step.MapTimes, other.MapTimes)
	if other.Longest > step.Longest {
		step.Longest, step.Unsplit = other.Longest, other.Unsplit
	}
	for partition, bytes := range other.Partitions {
		made(&step.Partitions)[partition] = bytes
	}
	step.ShortOfMemory += other.ShortOfMemory
	if other.MemoryWanted-other.Memory > step.MemoryWanted-step.Memory {
		step.Memory, step.MemoryWanted = other.Memory, other.MemoryWanted
	}
	made(&s.Steps)[number] = step
}

// made returns a map, after making it if it is nil.
func made[K comparable, V any](m *map[K]V) map[K]V {
	if *m == nil {
		*m = map[K]V{}
	}
	return *m
}

func addAll[K comparable, V ~int64](sums *map[K]V, other map[K]V) {
	for key, n := range other {
		made(sums)[key] += n
	}
}

// Unsuccessful counts a job's attempts that failed, and those that were stopped or lost. It takes the larger count of two incomplete
// sources: the counters cover only maps and reducers and can be too low after an election, and the summary lacks the attempts of dead
// nodes.
func (s *Summary) Unsuccessful(c Counters) (failed, stopped int64) {
	failed = max(c[NumFailedMaps]+c[NumFailedReduces], s.Ends[Failed]) + s.OtherEnds[Failed]
	stopped = max(c[NumKilledMaps]+c[NumKilledReduces], s.Ends[Cancelled]+s.Ends[Lost]) + s.OtherEnds[Cancelled] + s.OtherEnds[Lost]
	return failed, stopped
}

// FrequentKey is a key with its estimated share, from 0 to 1, of all that a step's maps emitted.
type FrequentKey struct {
	HotKey
	Share float64
}

// FrequentKeys returns the hot keys, with the most frequent first.
func (s *StepSummary) FrequentKeys() (keys []FrequentKey) {
	for _, hot := range s.HotKeys {
		keys = append(keys, FrequentKey{hot, min(1, float64(hot.Records)/float64(max(1, s.Emitted)))})
	}
	slices.SortFunc(keys, func(a, b FrequentKey) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Key, b.Key))
	})
	return keys
}

// MedianMapTime returns the number of maps, and the lower of their middle times.
func (s *StepSummary) MedianMapTime() (count int64, median time.Duration) {
	for _, n := range s.MapTimes {
		count += n
	}
	var passed int64
	for _, median = range slices.Sorted(maps.Keys(s.MapTimes)) {
		if passed += s.MapTimes[median]; 2*passed >= count {
			break
		}
	}
	return count, median
}
