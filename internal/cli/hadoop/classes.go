package hadoop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The Java classes that this package implements in Go.
const (
	oldAPI = "org.apache.hadoop.mapred."
	newAPI = "org.apache.hadoop.mapreduce."
	codecs = "org.apache.hadoop.io.compress."

	textInput     = oldAPI + "TextInputFormat"
	keyValueInput = oldAPI + "KeyValueTextInputFormat"
	nLineInput    = oldAPI + "lib.NLineInputFormat"
	combineInput  = oldAPI + "lib.CombineTextInputFormat"

	pipeMapper       = "org.apache.hadoop.streaming.PipeMapper"
	identityMapper   = oldAPI + "lib.IdentityMapper"
	inverseMapper    = oldAPI + "lib.InverseMapper"
	tokenCountMapper = oldAPI + "lib.TokenCountMapper"

	pipeCombiner      = "org.apache.hadoop.streaming.PipeCombiner"
	pipeReducer       = "org.apache.hadoop.streaming.PipeReducer"
	identityReducer   = oldAPI + "lib.IdentityReducer"
	longSumReducer    = oldAPI + "lib.LongSumReducer"
	aggregateCombiner = oldAPI + "lib.aggregate.ValueAggregatorCombiner"
	aggregateReducer  = oldAPI + "lib.aggregate.ValueAggregatorReducer"

	hashPartitioner     = oldAPI + "lib.HashPartitioner"
	keyFieldPartitioner = oldAPI + "lib.KeyFieldBasedPartitioner"

	textComparator        = "org.apache.hadoop.io.Text$Comparator"
	keyFieldComparator    = oldAPI + "lib.KeyFieldBasedComparator"
	newKeyFieldComparator = newAPI + "lib.partition.KeyFieldBasedComparator"

	textOutput         = oldAPI + "TextOutputFormat"
	nullOutput         = oldAPI + "lib.NullOutputFormat"
	multipleTextOutput = oldAPI + "lib.MultipleTextOutputFormat"

	textClass = "org.apache.hadoop.io.Text"
	longClass = "org.apache.hadoop.io.LongWritable"
	nullClass = "org.apache.hadoop.io.NullWritable"
)

// outputCodecs gives our name for each of Hadoop's codecs.
var outputCodecs = map[string]string{
	codecs + "DefaultCodec": "deflate", codecs + "DeflateCodec": "deflate", codecs + "GzipCodec": "gzip",
	codecs + "BZip2Codec": "bzip2", codecs + "SnappyCodec": "snappy", codecs + "Lz4Codec": "lz4",
	codecs + "ZStandardCodec": "zstd",
}

// role is a part of a job for which a property names a Java class, such as the mapper or the partitioner.
type role struct {
	name, property string
	fallback       string
	known          []string
	// instead is the advice for a user who names a class that is not known.
	instead string
}

var (
	inputRole = role{"input format", "mapred.input.format.class", textInput,
		[]string{textInput, keyValueInput, nLineInput, combineInput},
		"convert the input to text, or give a mapper the files' names through NLineInputFormat"}
	mapperRole = role{"mapper", "mapred.mapper.class", identityMapper,
		[]string{identityMapper, inverseMapper, tokenCountMapper},
		"use a command that reads and writes lines"}
	combinerRole = role{"combiner", "mapred.combiner.class", identityReducer,
		[]string{identityReducer, longSumReducer, aggregateCombiner},
		"use a command that reads and writes lines"}
	reducerRole = role{"reducer", "mapred.reducer.class", identityReducer,
		[]string{identityReducer, longSumReducer, aggregateReducer},
		"use a command that reads and writes lines"}
	partitionerRole = role{"partitioner", "mapred.partitioner.class", hashPartitioner,
		[]string{hashPartitioner, keyFieldPartitioner},
		"for one total order use `shuffled run stream --total-order`, which samples by itself"}
	comparatorRole = role{"comparator", "mapreduce.job.output.key.comparator.class", textComparator,
		[]string{textComparator, keyFieldComparator, newKeyFieldComparator},
		"have the mapper write keys whose bytes are in the order that you want"}
	outputRole = role{"output format", "mapred.output.format.class", textOutput,
		[]string{textOutput, nullOutput, multipleTextOutput},
		"write text, and convert it afterwards"}
	codecRole = role{"codec", "mapreduce.output.fileoutputformat.compress.codec", codecs + "DefaultCodec",
		slices.Sorted(maps.Keys(outputCodecs)),
		"write plain text, and compress it afterwards"}
)

// stage is a role that a command can play too. Hadoop then sets the role's class to pipe, and puts the command in commandProperty.
type stage struct {
	role
	pipe, commandProperty string
}

var (
	mapStage     = stage{mapperRole, pipeMapper, "stream.map.streamprocessor"}
	combineStage = stage{combinerRole, pipeCombiner, "stream.combine.streamprocessor"}
	reduceStage  = stage{reducerRole, pipeReducer, "stream.reduce.streamprocessor"}
	stages       = []stage{mapStage, combineStage, reduceStage}
)

// class returns the class that the job names for the role. The classes in own are accepted too, but errors do not list them.
func (r role) class(c conf, own ...string) (string, error) {
	class := c.word(r.property)
	switch {
	case class == "":
		return r.fallback, nil
	case slices.Contains(r.known, class) || slices.Contains(own, class):
		return class, nil
	}
	return "", fmt.Errorf("the %s %s is not a class that shuffled knows, and it runs no Java: %s; or use one of\n  %s",
		r.name, class, r.instead, strings.Join(r.known, "\n  "))
}
