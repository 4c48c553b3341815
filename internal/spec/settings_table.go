package spec

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

type setting struct {
	SettingHelp
	parse func(t *Tuning, text string) error
	// fromHadoop converts a value that was given under a Hadoop name. If unit is set, that value must be a bare number of the unit.
	unit       string
	fromHadoop func(text string) string
}

func define(name, value, help string, parse func(*Tuning, string) error) setting {
	return setting{SettingHelp: SettingHelp{Name: name, Default: value, Help: help}, parse: parse}
}

func (s setting) alias(names ...string) setting {
	s.Hadoop = names
	return s
}

func (s setting) in(unit string) setting {
	s.unit, s.fromHadoop = unit, func(text string) string { return text + unit }
	return s
}

func (s setting) translated(fromHadoop func(string) string) setting {
	s.fromHadoop = fromHadoop
	return s
}

var settings = []setting{
	define("reducers", "auto", "reducers in each step that fixes no count of its own; 0 is map-only", parseReducers).
		alias("mapreduce.job.reduces", "mapred.reduce.tasks"),
	define("split.size", "auto", "input bytes for each map; auto chooses by the input's size", parseSplitSize).
		alias("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size"),

	define("sort.buffer", "", "a map's buffer; by default what the memory can spare, up to 4GiB",
		func(t *Tuning, v string) error { return parseSize(&t.SortBuffer, v, 64<<10) }).
		alias("mapreduce.task.io.sort.mb", "io.sort.mb").in("MiB"),
	define("sort.spill-at", "0.8", "share of that buffer at which a spill begins",
		func(t *Tuning, v string) error { return parseShare(&t.SpillAt, v) }).
		alias("mapreduce.map.sort.spill.percent", "io.sort.spill.percent"),
	define("merge.fan-in", "", "runs in one merge; by default from memory and open files",
		func(t *Tuning, v string) error { return parseCount(&t.FanIn, v, 2) }).
		alias("mapreduce.task.io.sort.factor", "io.sort.factor"),
	define("combine.min-spills", "3", "spills from which a command combiner runs again in a map's merge",
		func(t *Tuning, v string) error { return parseCount(&t.CombineMinSpills, v, 0) }).
		alias("mapreduce.map.combine.minspills", "min.num.spills.for.combine"),
	define("shuffle.compress", "false", "compress map output, where that pays",
		func(t *Tuning, v string) error { return parseSwitch(&t.Compress, v) }).
		alias("mapreduce.map.output.compress", "mapred.compress.map.output"),
	define("shuffle.codec", "s2", "s2 or zstd; under Hadoop's names, any codec but Zstandard means s2", parseCodec).
		alias("mapreduce.map.output.compress.codec", "mapred.map.output.compression.codec").translated(nearestCodec),

	define("fetch.parallel", "5", "a reducer's fetchers",
		func(t *Tuning, v string) error { return parseCount(&t.Fetchers, v, 1) }).
		alias("mapreduce.reduce.shuffle.parallelcopies", "mapred.reduce.parallel.copies"),
	define("fetch.connect-timeout", "5s", "time for a node to answer a fetch",
		func(t *Tuning, v string) error { return parseDuration(&t.ConnectTimeout, v, time.Millisecond) }).
		alias("mapreduce.reduce.shuffle.connect.timeout", "mapred.shuffle.connect.timeout").in("ms"),
	define("fetch.read-timeout", "10s", "time for which a fetch may make no progress",
		func(t *Tuning, v string) error { return parseDuration(&t.ReadTimeout, v, time.Millisecond) }).
		alias("mapreduce.reduce.shuffle.read.timeout", "mapred.shuffle.read.timeout").in("ms"),
	define("pool.size", "", "a reducer's memory for fetched segments; by default all that it can spare",
		func(t *Tuning, v string) error { return parseSize(&t.ReduceMemory, v, 1) }).
		alias("mapreduce.reduce.memory.totalbytes"),
	define("pool.share", "", "the same, as a share of the reducer's memory",
		func(t *Tuning, v string) error { return parseShare(&t.PoolShare, v) }).
		alias("mapreduce.reduce.shuffle.input.buffer.percent", "mapred.job.shuffle.input.buffer.percent"),
	define("pool.merge-at", "", "share of the pool at which it is merged to disk; by default 0.66, unless all segments will fit",
		func(t *Tuning, v string) error { return parseShare(&t.MergeAt, v) }).
		alias("mapreduce.reduce.shuffle.merge.percent", "mapred.job.shuffle.merge.percent"),
	define("pool.segment-limit", "0.25", "share of the pool above which a segment goes straight to disk",
		func(t *Tuning, v string) error { return parseShare(&t.SegmentShare, v) }).
		alias("mapreduce.reduce.shuffle.memory.limit.percent"),
	define("pool.keep", "1", "share of the pool that may stay in memory while the reducer runs", parseKeep).
		alias("mapreduce.reduce.input.buffer.percent", "mapred.job.reduce.input.buffer.percent"),
	define("pool.memory-merge", "false", "merge segments from memory to memory",
		func(t *Tuning, v string) error { return parseSwitch(&t.MemoryMerge, v) }).
		alias("mapreduce.reduce.merge.memtomem.enabled"),
	define("pool.memory-merge-at", "", "segments that start such a merge; by default the fan-in",
		func(t *Tuning, v string) error { return parseCount(&t.MemoryMergeAt, v, 2) }).
		alias("mapreduce.reduce.merge.memtomem.threshold"),

	define("map.attempts", "4", "failed attempts of one map that fail the job",
		func(t *Tuning, v string) error { return parseCount(&t.MapAttempts, v, 1) }).
		alias("mapreduce.map.maxattempts", "mapred.map.max.attempts"),
	define("reduce.attempts", "4", "failed attempts of one reducer that fail the job",
		func(t *Tuning, v string) error { return parseCount(&t.ReduceAttempts, v, 1) }).
		alias("mapreduce.reduce.maxattempts", "mapred.reduce.max.attempts"),
	define("map.speculative", "true", "run a second attempt of a straggling map",
		func(t *Tuning, v string) error { return parseSwitch(&t.MapSpeculative, v) }).
		alias("mapreduce.map.speculative", "mapred.map.tasks.speculative.execution"),
	define("reduce.speculative", "true", "run a second attempt of a straggling reducer",
		func(t *Tuning, v string) error { return parseSwitch(&t.ReduceSpeculative, v) }).
		alias("mapreduce.reduce.speculative", "mapred.reduce.tasks.speculative.execution"),
	define("task.timeout", "10m", "time without progress that fails an attempt; 0 is no limit",
		func(t *Tuning, v string) error { return parseDuration(&t.TaskTimeout, v, 0) }).
		alias("mapreduce.task.timeout", "mapred.task.timeout").in("ms"),
	define("task.memory", "", "memory that a task's own code may use; by default no limit",
		func(t *Tuning, v string) error { return parseSize(&t.TaskMemory, v, 0) }),

	define("join.small", "4MiB", "size up to which a join's right input is read whole by every map, and not shuffled",
		func(t *Tuning, v string) error { return parseSize(&t.JoinSmall, v, 0) }),
	define("skip.records", "0", "bad records to tolerate in a step",
		func(t *Tuning, v string) error { return parseCount(&t.SkipRecords, v, 0) }),
	define("skip.files", "0", "unreadable files to tolerate in a step",
		func(t *Tuning, v string) error { return parseCount(&t.SkipFiles, v, 0) }),
	define("output.umask", "", "permissions that new files and folders do not get, such as 027; by default the store's own umask",
		func(t *Tuning, v string) error { t.Files.Umask = v; _, err := ParseUmask(v); return err }).
		alias("fs.permissions.umask-mode", "dfs.umaskmode"),
	define("hdfs.replication", "", "copies of a new file in HDFS; by default what Hadoop's configuration says",
		func(t *Tuning, v string) error { return parseCount(&t.Files.Replication, v, 1) }).
		alias("dfs.replication"),
	define("storage.wait", "2m", "time to wait for a store, or a node with a share, that does not answer",
		func(t *Tuning, v string) error { return parseDuration(&t.StorageWait, v, 0) }),
	define("s3.instance-role", "false", "ask the cloud's metadata service for S3 credentials",
		func(t *Tuning, v string) error { return parseSwitch(&t.S3InstanceRole, v) }),
	define("s3.encryption", "", "AES256, SSE-KMS or DSSE-KMS for new objects; by default what Hadoop's configuration or the bucket says",
		func(t *Tuning, v string) error { return t.Files.S3.SetEncryption(v) }).
		alias("fs.s3a.encryption.algorithm", "fs.s3a.server-side-encryption-algorithm"),
	define("s3.encryption.key", "", "the ID, alias or ARN of the key in KMS; by default the account's key for S3",
		func(t *Tuning, v string) error { t.Files.S3.Key = v; return nil }).
		alias("fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key"),
	define("s3.encryption.context", "", "the encryption context for KMS, as NAME=VALUE,NAME=VALUE; by default none",
		func(t *Tuning, v string) error { return t.Files.S3.SetContext(v) }).
		alias("fs.s3a.encryption.context"),
	define("s3.acl", "", "a canned ACL for new objects, such as bucket-owner-full-control; by default what Hadoop's configuration says",
		func(t *Tuning, v string) error { return t.Files.S3.SetACL(v) }).
		alias("fs.s3a.acl.default"),

	define("", "", "ignored: reducers start as soon as no map waits for a slot", parseIgnored).
		alias("mapreduce.job.reduce.slowstart.completedmaps", "mapred.reduce.slowstart.completed.maps"),
	define("", "", "ignored, as in Hadoop", parseIgnored).
		alias("mapreduce.reduce.merge.inmem.threshold", "mapred.inmem.merge.threshold"),
	define("", "", "must be 0: a job never drops a map's records", parseNoFailures).
		alias("mapreduce.map.failures.maxpercent", "mapred.max.map.failures.percent"),
	define("", "", "must be 0: a job never drops a reducer's records", parseNoFailures).
		alias("mapreduce.reduce.failures.maxpercent", "mapred.max.reduce.failures.percent"),
}

func parseCount(into *int, text string, least int) (err error) {
	if *into, err = strconv.Atoi(text); err != nil || *into < least {
		return fmt.Errorf("want a whole number from %d", least)
	}
	return nil
}

func parseSize(into *Size, text string, least Size) error {
	if err := into.Set(text); err != nil {
		return err
	}
	if *into < least {
		return fmt.Errorf("want at least %s", least)
	}
	return nil
}

func parseSplitSize(t *Tuning, text string) error {
	if text == "auto" {
		t.SplitSize = 0
		return nil
	}
	return parseSize(&t.SplitSize, text, 1)
}

func parseShare(into *float64, text string) (err error) {
	if *into, err = strconv.ParseFloat(text, 64); err != nil || math.IsNaN(*into) || *into <= 0 || *into > 1 {
		return errors.New("want a share above 0 and at most 1")
	}
	return nil
}

func parseDuration(into *time.Duration, text string, least time.Duration) (err error) {
	if *into, err = time.ParseDuration(text); err != nil || *into < least {
		return fmt.Errorf("want a time from %s, such as 90s (under Hadoop's names, a number of milliseconds)", least)
	}
	return nil
}

func parseSwitch(into *bool, text string) (err error) {
	if *into, err = strconv.ParseBool(strings.ToLower(text)); err != nil {
		return errors.New("want true or false")
	}
	return nil
}

func parseReducers(t *Tuning, text string) error {
	if text == "auto" {
		t.Reducers = AutoReducers
		return nil
	}
	if err := parseCount(&t.Reducers, text, 0); err != nil {
		return err
	}
	if t.Reducers > MaxReducers {
		return fmt.Errorf("the limit is %d reducers in a step", MaxReducers)
	}
	return nil
}

func parseKeep(t *Tuning, text string) error {
	if share, err := strconv.ParseFloat(text, 64); err == nil && share == 0 {
		return nil
	}
	return parseShare(&t.KeepShare, text)
}

func parseCodec(t *Tuning, text string) error {
	if t.Codec = text; text != "s2" && text != "zstd" {
		return errors.New("want s2 or zstd")
	}
	return nil
}

func nearestCodec(class string) string {
	if class = strings.ToLower(class); strings.Contains(class, "zstandard") || strings.Contains(class, "zstd") {
		return "zstd"
	}
	return "s2"
}

func parseIgnored(_ *Tuning, text string) error {
	if _, err := strconv.ParseFloat(text, 64); err != nil {
		return errors.New("want a number")
	}
	return nil
}

func parseNoFailures(_ *Tuning, text string) error {
	if percent, err := strconv.ParseFloat(text, 64); err != nil || percent != 0 {
		return errors.New("only 0 is supported, since a failed task's records would be missing from the output; " +
			"--skip-bad-records and --skip-bad-files tolerate bad input")
	}
	return nil
}
