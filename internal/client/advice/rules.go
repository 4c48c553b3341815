package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Below these amounts, an imbalance is too small to be worth the user's attention.
const (
	fewRecords = 10_000
	fewBytes   = 8 << 20
	shortTime  = time.Second
)

// hotKey finds a key that holds a fifth of the records, and clearly more than its even share.
func hotKey(s step) string {
	emitted, frequent := s.Emitted, s.FrequentKeys()
	if s.Reduces.Total == 0 || emitted < fewRecords || len(frequent) == 0 {
		return ""
	}
	key, share := frequent[0].Key, frequent[0].Share
	keys := max(s.Counters[spec.ReduceInputGroups], int64(len(frequent)))
	covered := 0.0
	for _, f := range frequent {
		covered += f.Share
	}
	if s.Counters[spec.ReduceInputGroups] == 0 && covered < 0.9 {
		keys = emitted // The reducers of a sort count no keys, but the rest of the records must have many rare ones.
	}
	if share < 0.2 || keys > 1 && share*float64(keys) < 1.5 || keys == 1 && s.Reduces.Total == 1 {
		return ""
	}
	finding := fmt.Sprintf(`The key "%s" holds about %.0f%% of the records, and one reducer gets them all.`, key, 100*share)
	switch {
	case !s.editable():
		return finding + " If it is a placeholder, drop it from the input."
	case s.Counters[spec.CombineInputRecords] > 0:
		return finding + " The combiner takes most of that load; if the key is a placeholder, drop it in the mapper."
	}
	return finding + " Add a combiner, spread the key with a suffix, or drop it if it is a placeholder."
}

// skew finds a partition three times the median.
func skew(s step) string {
	if len(s.Partitions) < 2 {
		return ""
	}
	partitions := slices.Sorted(maps.Keys(s.Partitions))
	sizes := make([]int64, len(partitions))
	for i, partition := range partitions {
		sizes[i] = s.Partitions[partition]
	}
	largest, usual := slices.Max(sizes), median(sizes)
	if largest < 3*usual || largest-usual < fewBytes {
		return ""
	}
	remedy := "Try another number of reducers."
	if s.editable() {
		remedy = "Partition by more of the key, by ranges, or over another number of reducers."
	}
	return fmt.Sprintf("Partition %d holds %s, against a median of %s, so the step waits for one reducer. %s",
		partitions[slices.Index(sizes, largest)], spec.Size(largest), spec.Size(usual), remedy)
}

func mergePasses(s step) string {
	if s.ShortOfMemory == 0 {
		return ""
	}
	return fmt.Sprintf("%s merged data an extra time for lack of memory. Buffers of %s in place of %s would save that: "+
		"raise --memory by %s for each slot, or use fewer --slots.",
		printable.Count(s.ShortOfMemory, "task"), spec.Size(s.MemoryWanted), spec.Size(s.Memory), spec.Size(s.MemoryWanted-s.Memory))
}

// idleCombiner finds a combiner that removes under a twentieth of what the maps emit.
func idleCombiner(s step) string {
	in, emitted := s.Counters[spec.CombineInputRecords], s.Counters[spec.MapOutputRecords]
	removed := max(0, in-s.Counters[spec.CombineOutputRecords])
	if !s.editable() || in < fewRecords || 20*removed >= emitted {
		return ""
	}
	return fmt.Sprintf("The combiner removed only %.1f%% of %s, since keys rarely repeat within a map. "+
		"The step is likely faster without it.",
		100*float64(removed)/float64(emitted), printable.Count(emitted, "record"))
}

// unsplit finds a map that read one file whole, and took three times as long as the usual map.
func unsplit(s step) string {
	if count, usual := s.MedianMapTime(); s.Unsplit == "" || s.Longest < shortTime || count > 1 && s.Longest < 3*usual {
		return ""
	}
	return fmt.Sprintf("%s cannot be split, so one map read all of it, for %s. Store it as several files, or as plain UTF-8 text.",
		s.Unsplit, printable.Duration(s.Longest))
}

// slowNode finds a node whose maps get through records at under half the pace of the others'.
func slowNode(s step) string {
	byNode := s.Nodes
	if len(byNode) < 2 {
		return ""
	}
	pace := func(node string) float64 { return float64(byNode[node].Records) / max(byNode[node].Time, 1).Seconds() }
	nodes := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(byNode))), func(a, b string) int { return cmp.Compare(pace(a), pace(b)) })
	slowest, usual := nodes[0], pace(nodes[len(nodes)/2])
	// Require two maps: a single slow one may be due to its input, not its node.
	if w := byNode[slowest]; w.Maps < 2 || w.Records == 0 || w.Time < 5*shortTime || 2*pace(slowest) > usual {
		return ""
	}
	return fmt.Sprintf("Maps took %.1f times as long on %s as on other nodes. Look at its disks and its other load, give it fewer --slots, or drain it.",
		usual/pace(slowest), slowest)
}
