package hadoop

import (
	"sync"

	"github.com/shuffled/shuffled/internal/spec"
)

// renamed gives the current name of a deprecated property. It holds those that we read or that commands look for.
// Those of our own settings come from their table, which lists the current name first.
var renamed = sync.OnceValue(func() map[string]string {
	names := map[string]string{
		"dfs.block.size":                       "dfs.blocksize",
		"dfs.umaskmode":                        "fs.permissions.umask-mode",
		"fs.default.name":                      "fs.defaultFS",
		"job.local.dir":                        "mapreduce.job.local.dir",
		"key.value.separator.in.input.line":    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
		"map.input.file":                       "mapreduce.map.input.file",
		"map.input.length":                     "mapreduce.map.input.length",
		"map.input.start":                      "mapreduce.map.input.start",
		"map.output.key.field.separator":       "mapreduce.map.output.key.field.separator",
		"mapred.cache.archives":                "mapreduce.job.cache.archives",
		"mapred.cache.files":                   "mapreduce.job.cache.files",
		"mapred.input.dir":                     "mapreduce.input.fileinputformat.inputdir",
		"mapred.input.dir.recursive":           "mapreduce.input.fileinputformat.input.dir.recursive",
		"mapred.input.pathFilter.class":        "mapreduce.input.pathFilter.class",
		"mapred.job.id":                        "mapreduce.job.id",
		"mapred.job.map.memory.mb":             "mapreduce.map.memory.mb",
		"mapred.job.name":                      "mapreduce.job.name",
		"mapred.job.priority":                  "mapreduce.job.priority",
		"mapred.job.queue.name":                "mapreduce.job.queuename",
		"mapred.job.reduce.memory.mb":          "mapreduce.reduce.memory.mb",
		"mapred.job.reduce.total.mem.bytes":    "mapreduce.reduce.memory.totalbytes",
		"mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
		"mapred.linerecordreader.maxlength":    "mapreduce.input.linerecordreader.line.maxlength",
		"mapred.local.dir":                     "mapreduce.cluster.local.dir",
		"mapred.map.child.env":                 "mapreduce.map.env",
		"mapred.map.child.java.opts":           "mapreduce.map.java.opts",
		"mapred.map.tasks":                     "mapreduce.job.maps",
		"mapred.mapoutput.key.class":           "mapreduce.map.output.key.class",
		"mapred.mapoutput.value.class":         "mapreduce.map.output.value.class",
		"mapred.max.tracker.failures":          "mapreduce.job.maxtaskfailures.per.tracker",
		"mapred.min.split.size":                "mapreduce.input.fileinputformat.split.minsize",
		"mapred.output.compress":               "mapreduce.output.fileoutputformat.compress",
		"mapred.output.compression.codec":      "mapreduce.output.fileoutputformat.compress.codec",
		"mapred.output.compression.type":       "mapreduce.output.fileoutputformat.compress.type",
		"mapred.output.dir":                    "mapreduce.output.fileoutputformat.outputdir",
		"mapred.output.key.class":              "mapreduce.job.output.key.class",
		"mapred.output.key.comparator.class":   "mapreduce.job.output.key.comparator.class",
		"mapred.output.value.class":            "mapreduce.job.output.value.class",
		"mapred.output.value.groupfn.class":    "mapreduce.job.output.group.comparator.class",
		"mapred.reduce.child.env":              "mapreduce.reduce.env",
		"mapred.reduce.child.java.opts":        "mapreduce.reduce.java.opts",
		"mapred.skip.map.max.skip.records":     "mapreduce.map.skip.maxrecords",
		"mapred.skip.reduce.max.skip.groups":   "mapreduce.reduce.skip.maxgroups",
		"mapred.task.id":                       "mapreduce.task.attempt.id",
		"mapred.task.is.map":                   "mapreduce.task.ismap",
		"mapred.task.partition":                "mapreduce.task.partition",
		"mapred.text.key.comparator.options":   "mapreduce.partition.keycomparator.options",
		"mapred.text.key.partitioner.options":  "mapreduce.partition.keypartitioner.options",
		"mapred.textoutputformat.separator":    "mapreduce.output.textoutputformat.separator",
		"mapred.tip.id":                        "mapreduce.task.id",
		"mapred.work.output.dir":               "mapreduce.task.output.dir",
		"mapred.working.dir":                   "mapreduce.job.working.dir",
		"mapreduce.combine.class":              "mapreduce.job.combine.class",
		"mapreduce.inputformat.class":          "mapreduce.job.inputformat.class",
		"mapreduce.job.counters.limit":         "mapreduce.job.counters.max",
		"mapreduce.map.class":                  "mapreduce.job.map.class",
		"mapreduce.outputformat.class":         "mapreduce.job.outputformat.class",
		"mapreduce.partitioner.class":          "mapreduce.job.partitioner.class",
		"mapreduce.reduce.class":               "mapreduce.job.reduce.class",
		"user.name":                            "mapreduce.job.user.name",
	}
	for _, setting := range spec.SettingsHelp() {
		for i := 1; i < len(setting.Hadoop); i++ {
			names[setting.Hadoop[i]] = setting.Hadoop[0]
		}
	}
	return names
})
