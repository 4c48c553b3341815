package spec

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestEachSettingHasOneEffectUnderAllItsNames(t *testing.T) {
	for _, c := range []struct {
		ours, hadoops string
		effect        func(*Tuning)
	}{
		{"reducers=0", "mapreduce.job.reduces=0 mapred.reduce.tasks=0", func(t *Tuning) { t.Reducers = 0 }},
		{"split.size=1KiB", "mapreduce.input.fileinputformat.split.maxsize=1024 mapred.max.split.size=1024", func(t *Tuning) { t.SplitSize = 1024 }},
		{"sort.buffer=3MiB", "mapreduce.task.io.sort.mb=3 io.sort.mb=3", func(t *Tuning) { t.SortBuffer = 3 << 20 }},
		{"sort.spill-at=.5", "mapreduce.map.sort.spill.percent=0.5 io.sort.spill.percent=0.5", func(t *Tuning) { t.SpillAt = 0.5 }},
		{"merge.fan-in=3", "mapreduce.task.io.sort.factor=3 io.sort.factor=3", func(t *Tuning) { t.FanIn = 3 }},
		{"combine.min-spills=9", "mapreduce.map.combine.minspills=9 min.num.spills.for.combine=9", func(t *Tuning) { t.CombineMinSpills = 9 }},
		{"shuffle.compress=true", "mapreduce.map.output.compress=TRUE mapred.compress.map.output=true", func(t *Tuning) { t.Compress = true }},
		{"shuffle.codec=zstd", "mapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.ZStandardCodec mapred.map.output.compression.codec=ZStandardCodec", func(t *Tuning) { t.Codec = "zstd" }},
		{"shuffle.codec=s2", "mapreduce.map.output.compress.codec=com.hadoop.compression.lzo.LzoCodec", func(*Tuning) {}},
		{"fetch.parallel=2", "mapreduce.reduce.shuffle.parallelcopies=2 mapred.reduce.parallel.copies=2", func(t *Tuning) { t.Fetchers = 2 }},
		{"fetch.connect-timeout=2s", "mapreduce.reduce.shuffle.connect.timeout=2000 mapred.shuffle.connect.timeout=2000", func(t *Tuning) { t.ConnectTimeout = 2 * time.Second }},
		{"fetch.read-timeout=2s", "mapreduce.reduce.shuffle.read.timeout=2000 mapred.shuffle.read.timeout=2000", func(t *Tuning) { t.ReadTimeout = 2 * time.Second }},
		{"pool.size=3MB", "mapreduce.reduce.memory.totalbytes=3000000", func(t *Tuning) { t.ReduceMemory = 3e6 }},
		{"pool.share=.5", "mapreduce.reduce.shuffle.input.buffer.percent=.5 mapred.job.shuffle.input.buffer.percent=.5", func(t *Tuning) { t.PoolShare = 0.5 }},
		{"pool.merge-at=.5", "mapreduce.reduce.shuffle.merge.percent=.5 mapred.job.shuffle.merge.percent=.5", func(t *Tuning) { t.MergeAt = 0.5 }},
		{"pool.segment-limit=.1", "mapreduce.reduce.shuffle.memory.limit.percent=.1", func(t *Tuning) { t.SegmentShare = 0.1 }},
		{"pool.keep=0", "mapreduce.reduce.input.buffer.percent=0.0 mapred.job.reduce.input.buffer.percent=0", func(t *Tuning) { t.KeepShare = 0 }},
		{"pool.memory-merge=true", "mapreduce.reduce.merge.memtomem.enabled=true", func(t *Tuning) { t.MemoryMerge = true }},
		{"pool.memory-merge-at=4", "mapreduce.reduce.merge.memtomem.threshold=4", func(t *Tuning) { t.MemoryMergeAt = 4 }},
		{"map.attempts=2", "mapreduce.map.maxattempts=2 mapred.map.max.attempts=2", func(t *Tuning) { t.MapAttempts = 2 }},
		{"reduce.attempts=2", "mapreduce.reduce.maxattempts=2 mapred.reduce.max.attempts=2", func(t *Tuning) { t.ReduceAttempts = 2 }},
		{"map.speculative=false", "mapreduce.map.speculative=false mapred.map.tasks.speculative.execution=false", func(t *Tuning) { t.MapSpeculative = false }},
		{"reduce.speculative=false", "mapreduce.reduce.speculative=false mapred.reduce.tasks.speculative.execution=false", func(t *Tuning) { t.ReduceSpeculative = false }},
		{"task.timeout=0", "mapreduce.task.timeout=0 mapred.task.timeout=0", func(t *Tuning) { t.TaskTimeout = 0 }},
		{"reducers=auto", "mapreduce.job.reduce.slowstart.completedmaps=0.9 mapred.reduce.slowstart.completed.maps=1 mapreduce.map.failures.maxpercent=0", func(*Tuning) {}},
	} {
		want, _ := Settings{}.Tuning()
		c.effect(&want)
		for given := range strings.FieldsSeq(c.ours + " " + c.hadoops) {
			var settings Settings
			name, value, _ := strings.Cut(given, "=")
			err := settings.Set(name, value)
			if got, also := settings.Tuning(); err != nil || also != nil || got != want {
				t.Errorf("%s gives %+v (%v, %v)", given, got, err, also)
			}
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for given, why := range map[string]string{
		"no.such.thing=1": "unknown setting", "=1": "unknown setting", "split.size=12 parsecs": "not a size", "split.size=1,5GB": "not a size",
		"split.size=0": "at least", "io.sort.mb=-1": "not a size", "io.sort.mb=1G": "a number of MiB", "io.sort.factor=1": "from 2", "io.sort.spill.percent=NaN": "share",
		"reducers=100001": "limit is 100000", "reducers=-1": "from 0", "task.timeout=30": "such as 90s",
		"mapreduce.map.failures.maxpercent=1": "only 0", "mapred.max.reduce.failures.percent=5": "only 0",
	} {
		name, value, _ := strings.Cut(given, "=")
		err := new(Settings).Set(name, value)
		if err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), name) || errors.Is(err, ErrUnknownSetting) != (why == "unknown setting") {
			t.Errorf("%s: %v", given, err)
		}
	}
}
