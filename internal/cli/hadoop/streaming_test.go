package hadoop

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

// words cuts arguments at blanks, and turns each ~ into one.
func words(text string) []string {
	args := strings.Fields(text)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	return args
}

func expectLines(t *testing.T, got outcome, want ...string) {
	t.Helper()
	if !got.OK || !slices.Equal(got.lines(), want) {
		t.Errorf("got %q, want %q\n%s", got.lines(), want, got.log)
	}
}

func TestRefusals(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "")
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	const io = " -input in -output out -mapper cat "
	for _, test := range []struct {
		args   string
		status int
		want   string
	}{
		{"-input in", 1, "Required argument: -output"},
		{io + "-D a=b", 1, "generic options must come before"},
		{"-input in -D a=b -output out", 1, "generic options must come before"},
		{io + "stray", 1, "[stray]"},
		{io + "-reducer", 1, "Missing argument for option: reducer"},
		{io + "-numReduceTasks many", 1, "mapreduce.job.reduces"},
		{io + "-numReduceTasks -1", 1, "mapreduce.job.reduces"},
		{io + "-reducer com.example.MyReducer", 1, "reducer com.example.MyReducer"},
		{io + "-reducer com.example.ETL", 1, "com.example.ETL is not a class"},
		{io + "-partitioner org.apache.hadoop.mapred.lib.TotalOrderPartitioner", 1, "--total-order"},
		{io + "-inputformat SequenceFileAsTextInputFormat", 1, "SequenceFileAsTextInputFormat"},
		{io + "-outputformat nicknack.MultipleValueOutputFormat", 1, "nicknack.MultipleValueOutputFormat"},
		{io + "-inputreader StreamXmlRecordReader,begin=a,end=b", 1, "StreamXmlRecordReader"},
		{io + "-io typedbytes", 1, "typedbytes"},
		{"-D mapreduce.job.encrypted-intermediate-data=true" + io, 1, "encrypted disk"},
		{"-D mapred.output.key.comparator.class=my.Order" + io, 1, "my.Order"},
		{"-D mapred.output.value.groupfn.class=my.Groups" + io, 1, "my.Groups"},
		{"-D mapred.output.compress=true -D mapred.output.compression.codec=com.hadoop.compression.lzo.LzopCodec" + io, 1, "LzopCodec"},
		{"-D mapred.max.map.failures.percent=5" + io, 1, "failures.maxpercent"},
		{"-D mapreduce.map.skip.maxrecords=1" + io, 1, "skip.maxrecords"},
		{"-D shuffled.reducers=2" + io, 1, "-numReduceTasks"},
		{io + "-reducer " + pipeReducer, 1, "-reducer names no command"},
		{"-D shuffled.no.such=1" + io, 1, "no.such"},
		{"-D mapred.text.key.partitioner.options=-k1,1f" + io + "-numReduceTasks 2 -partitioner " + keyFieldPartitioner, 1, "1,1f"},
		{"-input in -output out -reducer cat", 1, "Type mismatch in key from map"},
		{"-D fs.s3a.endpoint=http://127.0.0.1:1 -input s3a://b/in -output out -mapper cat", 1, "AWS_ENDPOINT_URL"},
		{"-conf nowhere.xml" + io, 1, "nowhere.xml"},
		{"-conf in/a" + io, 1, "in/a"},
		{"-files nowhere.py" + io, 2, "nowhere.py does not exist"},
		{"-input nowhere -output out -mapper cat", 5, "Input path does not exist: /"},
		{"-input in/*.gz -output out -mapper cat", 5, "in/*.gz matches 0 files"},
		{"-input . -output ../out -mapper cat", 5, "Not a file: in"},
		{"-input in/_hidden -output out -mapper cat", 5, "_hidden matches only hidden files"},
		{"-input in -output taken -mapper cat", 5, "/taken already exists\n"},
		{"-input in -output out -mapper no-such-program", 1, "no-such-program is neither"},
		{io + "-reducer false", 1, "subprocess failed with code 1"},
		{io + "-reducer aggregate", 1, "LongValueSum:id"},
		{io + `-reducer sh~-c~"touch~${mapred_work_output_dir#file:}/extra"`, 1, "wrote extra"},
	} {
		enter(t, map[string]latin1{"in/a": "a\n", "in/_hidden": "", "taken/x": ""})
		status, log := hadoop(t, append([]string{"streaming"}, words(test.args)...)...)
		if status != test.status || !strings.Contains(log, test.want) || !strings.HasSuffix(log, "Streaming Command Failed!\n") {
			t.Errorf("%s: status %d, want %d and %q:\n%s", test.args, status, test.status, test.want, log)
		}
		if _, err := os.Stat("out"); err == nil {
			t.Errorf("%s left an output", test.args)
		}
	}
}

func TestTuningIsAccepted(t *testing.T) {
	enter(t, map[string]latin1{"in/a": "a\t1\n"})
	expectLines(t, streaming(t, words(`-D mapreduce.map.memory.mb=4096 -Dmapred.child.java.opts=-Xmx1g -D mapred.job.queue.name=q
		-D mapred.compress.map.output=true -D mapred.map.output.compression.codec=com.hadoop.compression.lzo.LzoCodec
		-D mapred.max.split.size=0 -D reducers=many -D no-value -libjars a.jar -jt local --input in -output out -mapper "cat" -verbose -mapdebug x`)...), "a\t1\n")
}

func TestPropertiesComeFromFilesAndOptions(t *testing.T) {
	property := func(name, value, more string) string {
		return "<property><name> " + name + " </name><value>" + value + "</value>" + more + "</property>"
	}
	enter(t, map[string]latin1{
		"in/a": "x\n",
		"site/core-site.xml": latin1(`<?xml version="1.0" encoding="ISO-8859-1"?><configuration>` + property("a", "core\xe9", "") +
			property("b", "core", "<final>true</final>") + property("c", "core", "<final>true</final>") + "</configuration>"),
		"site/mapred-site.xml": `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/></configuration>`,
		"site/more.xml":        `<configuration><property name="d" value="${a}-${env.WHO}-${env.NOBODY:-x}-${none}"/></configuration>`,
		"job.xml":              latin1("<configuration>" + property("b", "job", "") + property("e", "job", "") + "</configuration>"),
	})
	t.Setenv("HADOOP_CONF_DIR", "site")
	t.Setenv("WHO", "me")
	expectLines(t, streaming(t, words(`-D c=flag -D e=flag -conf job.xml -D mapreduce.job.maps=1 -D mapreduce.map.env=F=$WHO:1,G='a,b'
		-input in -output out -mapper sh~-c~"echo~$a~$b~$c~$d~$e~$F~$G~$H" -cmdenv H=cut~here -reducer NONE`)...),
		"coreé core flag coreé-me-x-${none} flag me:1 a,b cut\t\n")
}

func TestCredentialsStayWithTheClient(t *testing.T) {
	c := conf{"fs.s3a.secret.key": "hush", "fs.s3a.bucket.b.access.key": "hush", "dfs.password": "hush", "my.key": "kept"}
	if sent := string(must(json.Marshal(c.forTasks(nil, spec.Output{})))); strings.Contains(sent, "hush") || !strings.Contains(sent, "kept") {
		t.Errorf("the description holds %s", sent)
	}
}

func TestShippedFiles(t *testing.T) {
	enter(t, map[string]latin1{
		"in/a": "x\n", "src/map.Rscript": "#!/bin/sh\ncat - list lib/inner\n", "hdfs/words": "listed\n", "src/lib/inner": "inner\n",
	})
	t.Setenv("SHUFFLED_HDFS_ROOT", "hdfs")
	expectLines(t, streaming(t, words(`-D mapreduce.job.maps=1 -files src/lib -files ignored -input in -output out
		-mapper src/map.Rscript -file src/map.Rscript -cacheFile hdfs:///words#list`)...), "inner\t\n", "listed\t\n", "x\t\n")
}

func TestAScriptNeedsNoInterpreterLine(t *testing.T) {
	enter(t, map[string]latin1{"in/a": "a\tb\n", "field.sh": "cut -f$1\n"})
	expectLines(t, streaming(t, words(`-files field.sh -input in -output out -mapper field.sh~2`)...), "b\t\n")
}

func TestOutputsWithoutParts(t *testing.T) {
	for args, marked := range map[string]bool{
		"-input in -output out -mapper cat -outputformat " + nullOutput:                                               true,
		"-D mapreduce.fileoutputcommitter.marksuccessfuljobs=false -input empty -output out -mapper wc -reducer NONE": false,
	} {
		enter(t, map[string]latin1{"in/a": "x\n", "empty/_hidden": ""})
		if got := streaming(t, words(args)...); !got.OK || got.Marked != marked || len(got.Parts) > 0 {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestLogIsHadoops(t *testing.T) {
	enter(t, map[string]latin1{"in/a": "x\n"})
	good := streaming(t, words("-input in -output out -mapper cat")...)
	bad := streaming(t, words(`-input in -output bad -mapper cat -reducer sh~-c~"echo~my~own~words~>&2;~exit~3"`)...)
	const start = `(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} [A-Z]+ [\w.]+: `
	for line, log := range map[string]string{
		`Submitted application application_\d+_\d{4}$`:                                 good.log,
		`Running job: job_\d+_\d{4}$`:                                                  good.log,
		` map 100% reduce 100%$`:                                                       good.log,
		`Counters: \d+\n\t\w.*\n\t\t\w.*=\d+$`:                                         good.log,
		`Output directory: out$`:                                                       good.log,
		`Task Id : attempt_\d+_\d{4}_r_000000_\d+, Status : FAILED$`:                   bad.log,
		`Job \w+ failed .*exit status 3.*\n  key: .*x\n(  note: .*\n)?.*my own words$`: bad.log,
	} {
		if !regexp.MustCompile(start + line).MatchString(log) {
			t.Errorf("no line matches %s:\n%s", line, log)
		}
	}
	if _, log := hadoop(t, "version"); !strings.HasPrefix(log, "Hadoop 3.4.1\n") {
		t.Errorf("the version is %q", log)
	}
}

func TestExamplesJar(t *testing.T) {
	enter(t, map[string]latin1{"a": "b a\n", "b": "a\n"})
	example := func(want int, args string) {
		t.Helper()
		if status, log := hadoop(t, words("jar share/hadoop-mapreduce-examples-3.4.1.jar "+args)...); status != want {
			t.Fatalf("%s: status %d, want %d:\n%s", args, status, want, log)
		}
	}
	example(0, "wordcount a b counts")
	example(0, "teragen -D mapred.map.tasks=3 1k rows")
	example(0, "terasort -D mapreduce.job.reduces=2 rows sorted")
	example(0, "teravalidate sorted report")
	example(1, "teravalidate rows disorder")
	example(1, "pi 10 10")
	example(2, "terasort rows")
	for path, want := range map[string]string{"counts/part-r-00000": "a\t2\nb\t1\n", "report/part-r-00000": "checksum\t1f9ffe645ec\n"} {
		if got := string(must(os.ReadFile(path))); got != want {
			t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
	must(os.Stat("rows/part-m-00002"))
	must(os.Stat("sorted/part-r-00001"))
}

// Hadoop's local runner ignores this property, so no recording shows it.
func TestMapCountCutsAsOnYARN(t *testing.T) {
	for size, want := range map[int][]string{101: {"0 50 51\t\n", "1 0 50\t\n"}, 11: {"0 0 5\t\n", "1 5 5\t\n", "2 10 1\t\n"}} {
		enter(t, map[string]latin1{"in": latin1(strings.Repeat("\n", size))})
		expectLines(t, streaming(t, words(`-D mapreduce.job.maps=2 -input in -output out -reducer NONE
			-mapper sh~-c~"echo~$mapred_task_partition~$map_input_start~$map_input_length"`)...), want...)
	}
}

func TestEveryRecordIsReadOnceHoweverSmallTheSplits(t *testing.T) {
	for _, ending := range []string{"\r\n", "</page>"} {
		for _, last := range []string{"", ending} {
			enter(t, map[string]latin1{"in": latin1("a" + ending + ending + "b" + last)})
			args := "-D mapreduce.job.maps=99 -input in -output out -mapper " + inverseMapper + " -reducer NONE"
			if ending != "\r\n" {
				args = "-D textinputformat.record.delimiter=" + ending + " " + args
			}
			expectLines(t, streaming(t, words(args)...), fmt.Sprintf("\t%d\n", 1+len(ending)), "a\t0\n", fmt.Sprintf("b\t%d\n", 1+2*len(ending)))
		}
	}
}
