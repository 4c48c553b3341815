package advice

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// measured is a job of one step: six maps and three reducers, on three nodes.
type measured struct {
	builtin       string
	counters      spec.Counters
	maps, reduces []spec.Attempt
}

// evenJob has nothing wrong with it.
func evenJob() *measured {
	m := &measured{counters: spec.Counters{spec.MapOutputRecords: 600_000, spec.ReduceInputGroups: 5000}}
	attempt := func(kind spec.Kind, i int, counters spec.Counters) spec.Attempt {
		return spec.Attempt{
			ID: spec.AttemptID{Task: spec.TaskID{Kind: kind, Index: i}}, Node: fmt.Sprint("n", i%3), State: spec.Succeeded,
			Ended: time.Time{}.Add(2 * time.Second), Counters: counters,
			Profile: spec.Profile{Memory: 100 << 20, HotKeys: []spec.HotKey{{Key: "the", Records: 5000}}},
		}
	}
	for i := range 6 {
		m.maps = append(m.maps, attempt(spec.KindMap, i, spec.Counters{spec.MapInputRecords: 50_000, spec.MapOutputRecords: 100_000}))
	}
	for i := range 3 {
		m.reduces = append(m.reduces, attempt(spec.KindReduce, i, spec.Counters{spec.ReduceShuffleBytes: 50 << 20}))
	}
	return m
}

func (m *measured) advice() []Advice {
	totals := spec.Totals{Counters: m.counters, Reduces: spec.Tasks{Total: len(m.reduces)}}
	return For(spec.Status{Steps: []spec.StepStatus{{Name: "count", Builtin: m.builtin, Totals: totals}}}, spec.Summarize(append(m.maps, m.reduces...)))
}

func (m *measured) hot(keys int64, hot ...spec.HotKey) {
	m.counters[spec.ReduceInputGroups] = keys
	for i := range m.maps {
		m.maps[i].Profile.HotKeys = hot
	}
}

func (m *measured) last(d time.Duration, maps ...int) {
	for _, i := range maps {
		m.maps[i].Ended = m.maps[i].Started.Add(d)
	}
}

func TestEachKindSpeaksOnlyWhenItMatters(t *testing.T) {
	for _, c := range []struct {
		kind              Kind
		says              string
		matters, harmless func(*measured)
	}{
		{HotKey, `"null" holds about 40%`,
			func(m *measured) { m.hot(5000, spec.HotKey{Key: "null", Records: 40_000}) },
			func(m *measured) {
				m.hot(2, spec.HotKey{Key: "heads", Records: 51_000}, spec.HotKey{Key: "tails", Records: 49_000})
			}},
		{Skew, "Partition 1 holds 400MiB, against a median of 50MiB",
			func(m *measured) { m.reduces[1].Counters[spec.ReduceShuffleBytes] = 400 << 20 },
			func(m *measured) {
				for i, size := range []int64{10, 9000, 10} {
					m.reduces[i].Counters[spec.ReduceShuffleBytes] = size
				}
			}},
		{MergePasses, "raise --memory by 60MiB",
			func(m *measured) { m.reduces[0].Profile.MemoryWanted = 160 << 20 },
			func(m *measured) { m.reduces[0].Profile.MemoryWanted = 90 << 20 }},
		{IdleCombiner, "only 1.0% of 600,000 records",
			func(m *measured) {
				m.counters.Add(spec.Counters{spec.CombineInputRecords: 600_000, spec.CombineOutputRecords: 594_000})
			},
			func(m *measured) { // the later passes find nothing more, but the first one pays
				m.counters.Add(spec.Counters{spec.CombineInputRecords: 6_000_000, spec.CombineOutputRecords: 5_800_000})
			}},
		{Unsplit, "/logs/all.gz cannot be split, so one map read all of it, for 40s",
			func(m *measured) {
				m.maps[4].Profile.Unsplit, m.maps[4].Counters[spec.MapInputRecords] = "/logs/all.gz", 1_000_000
				m.last(40*time.Second, 4)
			},
			func(m *measured) {
				for i := range m.maps {
					m.maps[i].Profile.Unsplit = fmt.Sprint(i, ".gz")
				}
			}},
		{SlowNode, "4.0 times as long on n2",
			func(m *measured) { m.last(8*time.Second, 2, 5) },
			func(m *measured) { m.last(3*time.Second, 2, 5) }},
	} {
		t.Run(string(c.kind)+"/matters", func(t *testing.T) {
			m := evenJob()
			c.matters(m)
			if got := m.advice(); len(got) != 1 || got[0].Kind != c.kind || got[0].Step != "count" || !strings.Contains(got[0].Text, c.says) {
				t.Errorf("got %+v, want only advice that says %q", got, c.says)
			}
		})
		t.Run(string(c.kind)+"/harmless", func(t *testing.T) {
			m := evenJob()
			c.harmless(m)
			if got := m.advice(); got != nil {
				t.Errorf("got %+v, want none", got)
			}
		})
	}
}

func TestATaskThatRanTwiceCountsOnce(t *testing.T) {
	m := evenJob()
	m.maps[0].Profile.HotKeys = []spec.HotKey{{Key: "local", Records: 100_000}}
	m.maps = append(m.maps, m.maps[0], m.maps[0])
	if got := m.advice(); got != nil {
		t.Errorf("got %+v, want none", got)
	}
}

func TestNobodyIsToldToChangeABuiltInJob(t *testing.T) {
	for _, c := range []struct {
		builtin  string
		combined int64
		want     []string // how each advice ends
	}{
		{"wordcount", 600_000, []string{"drop it from the input.", "Try another number of reducers."}},
		{"sort", 0, []string{"drop it from the input.", "Try another number of reducers."}},
		{"stream", 600_000, []string{"drop it in the mapper.", "or over another number of reducers.", "faster without it."}},
	} {
		m := evenJob()
		m.builtin = c.builtin
		m.hot(5000, spec.HotKey{Key: "null", Records: 40_000})
		m.reduces[1].Counters[spec.ReduceShuffleBytes] = 400 << 20
		m.counters.Add(spec.Counters{spec.CombineInputRecords: c.combined, spec.CombineOutputRecords: c.combined})
		if got := m.advice(); !slices.EqualFunc(got, c.want, func(a Advice, end string) bool { return strings.HasSuffix(a.Text, end) }) {
			t.Errorf("%s: got %+v, want %q", c.builtin, got, c.want)
		}
	}
}
