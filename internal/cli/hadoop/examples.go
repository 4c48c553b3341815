package hadoop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/cli/gojob"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/jobs/table"
)

// exampleArguments gives the usage of each program of the examples jar. Each runs as our built-in job of the same name.
var exampleArguments = map[string]string{
	"wordcount":    "<in> [<in>...] <out>",
	"teragen":      "<num rows> <output dir>",
	"terasort":     "<in> <out>",
	"teravalidate": "<out-dir> <report-dir>",
}

const exitExampleUsage = 2

func (s *session) example(ctx context.Context, args []string) int {
	if len(args) == 0 || exampleArguments[args[0]] == "" {
		return s.refuse(fmt.Errorf("of Hadoop's examples, shuffled has wordcount, teragen, terasort and teravalidate, but not %q",
			strings.Join(args[:min(1, len(args))], "")))
	}
	name := args[0]
	o, args, err := cutGenericOptions(args[1:])
	if err != nil || len(args) < 2 || len(args) > 2 && name != "wordcount" {
		fmt.Fprintf(s.Stderr, "Usage: %s [generic options] %s\n", name, exampleArguments[name])
		return exitExampleUsage
	}
	if err := s.configure(o); err != nil {
		return s.refuse(err)
	}
	draft := describe.New(name)
	defer draft.Close()
	sources, output := args[:len(args)-1], args[len(args)-1]
	if err := cmp.Or(s.applySettings(draft, output), s.describeExample(draft, sources)); err != nil {
		return s.refuse(err)
	}
	return min(s.run(ctx, draft, output), exitFailed)
}

// unsupportedByExamples are properties that would change the output of Hadoop's examples, and that ours cannot honour.
var unsupportedByExamples = []string{
	"mapreduce.output.textoutputformat.separator", "mapreduce.output.basename", comparatorRole.property,
}

func (s *session) describeExample(draft *describe.Draft, sources []string) (err error) {
	name := draft.Job.Name
	if i := slices.IndexFunc(unsupportedByExamples, s.conf.has); i >= 0 {
		return fmt.Errorf("%s would change the result, and is not supported by %s", unsupportedByExamples[i], name)
	}
	j := &job{conf: s.conf, input: textInput}
	if err := cmp.Or(j.readInput(), j.readOutput()); err != nil {
		return err
	}
	if name == "teragen" {
		delete(draft.Job.Settings, "reducers")
		if draft.Job.Params, err = teragenParams(sources[0], s.conf.text("mapreduce.job.maps", "2")); err != nil {
			return err
		}
	}
	if draft.Job.Steps, err = gojob.BuiltinSteps(name, draft.Job.Params, table.Options{}); err != nil || name == "teragen" {
		return err
	}
	step := &draft.Job.Steps[0]
	read := step.Inputs[0].Format
	read.Hadoop, read.Recursive, read.IgnoreFolders = true, j.read.Recursive, j.read.IgnoreFolders
	if name == "wordcount" {
		read, step.Write.Codec = j.read, j.write.Codec
	}
	step.Inputs, err = s.inputs(sources, read)
	return err
}

// teragenParams reads a count of rows, which may end in k, m, b or t.
func teragenParams(rows, parts string) (map[string]string, error) {
	digits := strings.TrimRight(rows, "kmbt")
	scale, known := map[string]uint64{"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}[rows[len(digits):]]
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || !known || n > math.MaxInt64/scale {
		return nil, errors.New("teragen: " + strconv.Quote(rows) + " is not a number of rows")
	}
	return map[string]string{"rows": strconv.FormatUint(n*scale, 10), "parts": parts}, nil
}
