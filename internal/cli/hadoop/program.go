package hadoop

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// Builtin is the name under which workers serve Program.
const Builtin = "hadoop"

// Program returns what workers run for a Streaming job. The step's configuration is the job's properties.
func Program() task.Program { return program }

type attempt struct {
	*job
	c *task.Context
}

func program(c *task.Context) (*task.Step, error) {
	var properties conf
	if err := json.Unmarshal(c.Step.Program.Config, &properties); err != nil {
		return nil, spec.Failf(spec.CauseRequest, "reading the job's properties: %v", err)
	}
	j, err := newJob(properties)
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "%v", err)
	}
	a := attempt{j, c}
	step := &task.Step{
		Cut: j.cut,
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			return a.runMapper(in, j.order.Encode(out.Collect))
		},
		MapOnly: func(_ *task.Context, in *task.Input, out *task.Output) error {
			return a.runMapper(in, a.partWriter(out, j.noValues))
		},
		Reduce:    a.reduce,
		Partition: a.partition(),
		PartName:  func(index int) string { return fmt.Sprintf("part-%05d", index) },
		NoParts:   j.output == nullOutput,
		ShowKey:   func(key []byte) string { return string(j.decodeKey(key)) },
	}
	if j.partitioner == keyFieldPartitioner && len(j.partitionBy) > 0 {
		step.PlacedBy = func(key []byte) []byte { return pickFields(j.partitionBy, j.order.Decode(key)) }
	}
	if j.reducers > 0 && j.combiner != identityReducer {
		step.Combiner = shuffle.Combiner{Stream: a.combine, Commutative: true}
	}
	return step, nil
}

// partition returns the job's partitioner. It returns nil if the shuffle's default will do, which is Hadoop's hash of a Text.
func (a attempt) partition() func(key []byte) int {
	var hash func(key []byte) int32
	switch {
	case a.partitioner == keyFieldPartitioner:
		hash = func(key []byte) int32 { return hashFields(a.partitionBy, key) }
	case a.offsetKeys:
		hash = func(key []byte) int32 {
			offset, _ := parseLong(key)
			return int32(offset)
		}
	case len(a.order) > 0:
		hash = func(key []byte) int32 { return hashBytes(1, key) }
	default:
		return nil
	}
	return func(key []byte) int { return int(hash(a.order.Decode(key))&0x7FFFFFFF) % a.c.Reducers }
}

func (a attempt) partWriter(out *task.Output, keyOnly bool) command.Emitter {
	write := command.LineWriter(out.Writer, []byte(a.conf.text("mapreduce.output.textoutputformat.separator", "\t")), keyOnly)
	return func(key, value []byte) error {
		err := write(key, value)
		out.Count(1)
		return err
	}
}

func (a attempt) runMapper(in *task.Input, emit command.Emitter) error {
	switch a.mapper {
	case identityMapper:
		return a.readRecords(in, emit)
	case inverseMapper:
		return a.readRecords(in, func(key, value []byte) error { return emit(value, key) })
	case tokenCountMapper:
		return a.readRecords(in, func(_, value []byte) error { return countTokens(value, emit) })
	}
	feed := func(stdin *bufio.Writer) error {
		if a.mapFraming.keyOnlyIn || !a.conf.flag("stream.map.input.ignoreKey", a.input == textInput) {
			return a.readRecords(in, command.LineWriter(stdin, a.mapFraming.inSeparator, a.mapFraming.keyOnlyIn))
		}
		if a.input == keyValueInput {
			write := command.LineWriter(stdin, nil, true)
			return a.readRecords(in, func(_, value []byte) error { return write(value, nil) })
		}
		return command.FeedLines(in.Blocks, in)(stdin)
	}
	return a.run(pipe{stage: mapStage, split: in.Pieces}, feed, a.mapFraming.out.Records(emit))
}

// readRecords emits the input's records: each line with its offset as the key or, for KeyValueTextInputFormat, cut at the separator.
func (a attempt) readRecords(in *task.Input, emit command.Emitter) error {
	var separator []byte
	if a.input == keyValueInput { // Hadoop keeps the low byte of the first character
		separator = []byte{byte(utf16Of([]byte(a.conf.text(keyValueSeparator, "\t")))[0])}
	}
	digits := make([]byte, 0, 20)
	for block := range in.Blocks {
		for block.Next() {
			if a.mapper != pipeMapper { // Note the line for error messages. A command lags behind its input, so there it would mislead.
				in.At(block.Offset())
			}
			var key, value []byte
			if separator != nil {
				key, value, _ = bytes.Cut(block.Bytes(), separator)
			} else {
				key, value = strconv.AppendInt(digits, block.Offset(), 10), block.Bytes()
			}
			if err := emit(key, value); err != nil {
				return err
			}
		}
	}
	return in.Err()
}

var countOfOne = []byte("1")

func countTokens(text []byte, emit command.Emitter) error {
	blank := func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' || r == '\f' }
	for token := range bytes.FieldsFuncSeq(asJavaString(text), blank) {
		if err := emit(token, countOfOne); err != nil {
			return err
		}
	}
	return nil
}

func (a attempt) combine(_ context.Context, _ int, in *shuffle.Stream, emit command.Emitter) error {
	if a.keepsCombinerOrder() {
		emit = a.inCombinerOrder(emit)
	} else {
		emit = a.order.Encode(emit)
	}
	if a.combiner == pipeCombiner {
		return a.pipeRecords(pipe{stage: combineStage}, in, emit)
	}
	return a.aggregate(a.combiner, in, emit)
}

func (a attempt) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	switch a.reducer {
	case pipeReducer:
		return a.pipeRecords(pipe{stage: reduceStage}, in, a.partWriter(out, a.reduceFraming.keyOnlyOut))
	case identityReducer:
		write := a.partWriter(out, a.noValues)
		for command.NextRecord(in) {
			if err := write(a.decodeKey(in.Key()), in.Value()); err != nil {
				return err
			}
		}
		return in.Err()
	}
	return a.aggregate(a.reducer, in, a.partWriter(out, false))
}

// pipeRecords passes sorted records through a reducer or a combiner. As in Hadoop, the command runs even if there are
// no records, but its output is then dropped.
func (a attempt) pipeRecords(p pipe, in *shuffle.Stream, emit command.Emitter) error {
	keyOf := func(line []byte) []byte { return line[:command.KeyEnd(line, a.reduceFraming.inSeparator, 1)] }
	p.keys = command.Keys{Of: keyOf, In: in, Decode: a.decodeKey}
	if p.noInput = !command.NextRecord(in); p.noInput {
		return a.run(p, func(*bufio.Writer) error { return in.Err() }, func([]byte) error { return nil })
	}
	feed := func(stdin *bufio.Writer) error {
		write := command.LineWriter(stdin, a.reduceFraming.inSeparator, a.reduceFraming.keyOnlyIn)
		for more := true; more; more = command.NextRecord(in) {
			value := in.Value()
			if a.noValues {
				value = nullText
			}
			if err := write(a.decodeKey(in.Key()), value); err != nil {
				return err
			}
		}
		return in.Err()
	}
	return a.run(p, feed, a.reduceFraming.out.Records(emit))
}

// nullText is what Hadoop writes to a command in place of the value of a record that has only a key.
var nullText = []byte("(null)")

// aggregate implements LongSumReducer, ValueAggregatorCombiner and ValueAggregatorReducer.
func (a attempt) aggregate(class string, in *shuffle.Stream, emit command.Emitter) error {
	maxUnique := a.maxUnique
	if class == aggregateCombiner {
		maxUnique = 0
	}
	for in.NextGroup() {
		key := a.decodeKey(in.GroupKey())
		values, id, err := aggregator(newLongSum()), key, error(nil)
		if class != longSumReducer {
			values, id, err = newAggregator(key, maxUnique)
		}
		if err != nil {
			return spec.Failf(spec.CauseData, "%v", err)
		}
		for in.NextValue() {
			if err := values.add(in.Value()); err != nil {
				return spec.Failf(spec.CauseData, "a value of the key %.100q cannot be aggregated: %v", key, err)
			}
		}
		if err := in.Err(); err != nil {
			return err
		}
		results := []string{values.result()}
		if class == aggregateCombiner {
			id, results = key, values.partial()
		}
		for _, result := range results {
			if err := emit(id, []byte(result)); err != nil {
				return err
			}
		}
	}
	return in.Err()
}
