package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

// job is a Streaming job's properties, parsed. The client parses them to refuse a bad job early, and each attempt does so again.
type job struct {
	conf conf

	input, mapper, combiner, reducer, partitioner, output string // classes

	reducers int
	splits   splitRules
	read     spec.InputFormat
	write    spec.OutputFormat
	// mapFraming is for the mapper's lines, and reduceFraming for those of the combiner and the reducer.
	mapFraming, reduceFraming framing
	// partitionBy and order are the -k options of the key-field partitioner and comparator. An empty order sorts by bytes.
	partitionBy, order keyFields
	// offsetKeys is true if the keys are the lines' offsets, which Hadoop sorts and hashes as numbers.
	// noValues is true if the mapper prints keys alone.
	offsetKeys, noValues bool
	maxUnique            int64 // the most values that aggregate's UniqValueCount counts, or 0

	warnings []string
}

func newJob(c conf) (*job, error) {
	j := &job{conf: c}
	for _, read := range []func() error{j.readClasses, j.readFraming, j.readKeys, j.readInput, j.readOutput} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *job) readClasses() error {
	reducers, err := j.conf.number("mapreduce.job.reduces", 1)
	j.reducers = int(reducers)
	choose := func(r role, own ...string) string {
		class, refusal := r.class(j.conf, own...)
		err = cmp.Or(err, refusal)
		return class
	}
	j.input, j.mapper, j.output = choose(inputRole), choose(mapperRole, pipeMapper), choose(outputRole)
	if j.reducers > 0 {
		j.combiner, j.reducer = choose(combinerRole, pipeCombiner), choose(reducerRole, pipeReducer)
		j.partitioner = choose(partitionerRole)
	}
	for _, s := range stages {
		if j.conf.word(s.property) == s.pipe && len(splitCommand(j.commandText(s))) == 0 {
			return fmt.Errorf("-%s names no command", s.name)
		}
	}
	return err
}

func (j *job) commandText(s stage) string {
	text, _ := url.QueryUnescape(j.conf[s.commandProperty])
	return text
}

func (j *job) readFraming() (err error) {
	if j.mapFraming, err = newFraming(j.conf, "map"); err != nil {
		return err
	}
	j.noValues = j.mapper == pipeMapper && j.mapFraming.keyOnlyOut
	j.reduceFraming, err = newFraming(j.conf, "reduce")
	return err
}

func (j *job) readKeys() (err error) {
	if j.reducers == 0 {
		return nil
	}
	if j.maxUnique, err = j.conf.number("aggregate.max.num.unique.values", 0); err != nil {
		return err
	}
	comparator, err := comparatorRole.class(j.conf)
	if err != nil {
		return err
	}
	if j.offsetKeys = j.mapper == identityMapper && j.input != keyValueInput; j.offsetKeys {
		j.order = keyFields{{separator: []byte("\t"), startField: 1, startByte: 1, numeric: true}}
		err = j.checkOffsetKeys(comparator)
	} else if comparator != textComparator {
		j.order, err = j.keyFields(j.conf.text("mapreduce.partition.keycomparator.options", ""))
	}
	if err != nil || j.partitioner != keyFieldPartitioner || j.reducers == 1 { // With one reducer, Hadoop ignores the partitioner.
		return err
	}
	specs := j.conf.text("mapreduce.partition.keypartitioner.options", "")
	if count := "num.key.fields.for.partition"; j.conf.has(count) {
		n, err := j.conf.number(count, 0)
		if specs = ""; err != nil {
			return err
		} else if n > 0 {
			specs = fmt.Sprintf("-k1,%d", n)
		}
	}
	j.partitionBy, err = j.keyFields(specs)
	return err
}

// checkOffsetKeys refuses a job whose keys are lines' offsets but are declared as text. Hadoop fails on it, or misreads them.
func (j *job) checkOffsetKeys(comparator string) error {
	declared := longClass
	if j.reducer == pipeReducer {
		declared = textClass
	}
	declared = cmp.Or(j.conf.word("mapreduce.map.output.key.class"), declared)
	if comparator != textComparator || j.reducer == aggregateReducer {
		declared = textClass
	}
	if declared == longClass {
		return nil
	}
	//nolint:staticcheck // Hadoop's words
	return fmt.Errorf("Type mismatch in key from map: expected %s, received %s. IdentityMapper, which is also the "+
		"default, makes each line's offset its key: use -mapper cat, or -inputformat KeyValueTextInputFormat", declared, longClass)
}

func (j *job) keyFields(text string) (keyFields, error) {
	const name = "mapreduce.map.output.key.field.separator"
	separator := j.conf.text(name, "\t")
	specs, ignored, err := parseKeySpecs(text, separator)
	if len(ignored) > 0 {
		j.warnings = append(j.warnings, fmt.Sprintf("Ignoring %s in the key options %q, as Hadoop does", strings.Join(ignored, " "), text))
	}
	if separator == "" && len(specs) > 0 {
		err = errors.New(name + " is empty")
	}
	return specs, err
}

func (j *job) readInput() (err error) {
	j.read = spec.InputFormat{
		Hadoop:        true,
		Recursive:     j.conf.flag("mapreduce.input.fileinputformat.input.dir.recursive", false),
		IgnoreFolders: j.conf.flag("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", false),
	}
	if j.input == textInput || j.input == combineInput {
		j.read.Delimiter = j.conf.text("textinputformat.record.delimiter", "")
	}
	if j.input == nLineInput {
		if j.read.LinesPerMap, err = j.positive("mapreduce.input.lineinputformat.linespermap", 1); err != nil {
			return err
		}
	}
	if j.input == keyValueInput && j.conf.text(keyValueSeparator, "\t") == "" {
		return errors.New(keyValueSeparator + " is empty")
	}
	longest, err := j.positive("mapreduce.input.linerecordreader.line.maxlength", math.MaxInt32)
	if err != nil {
		return err
	}
	if longest < math.MaxInt32 {
		j.read.MaxLineLength = longest
	}
	j.splits, err = newSplitRules(j.conf)
	return err
}

func (j *job) positive(name string, fallback int64) (int, error) {
	n, err := j.conf.number(name, fallback)
	if err == nil && n < 1 {
		err = fmt.Errorf("%s must be at least 1, not %d", name, n)
	}
	return int(n), err
}

func (j *job) readOutput() error {
	// Without a subclass, MultipleTextOutputFormat is a text output that opens its file at the first record.
	j.write.Lazy = j.conf.has(lazyOutput) || j.output == multipleTextOutput
	if !j.conf.flag("mapreduce.output.fileoutputformat.compress", false) {
		return nil
	}
	codec, err := codecRole.class(j.conf)
	j.write.Codec = outputCodecs[codec]
	return err
}

const (
	keyValueSeparator = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
	lazyOutput        = "mapreduce.output.lazyoutputformat.outputformat"
)
