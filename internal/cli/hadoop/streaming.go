package hadoop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

const streamingUsage = `Usage: hadoop jar hadoop-streaming.jar [generic options] [options]
       mapred streaming [generic options] [options]

Generic options, which come first:
  -D NAME=VALUE          a property
  -conf FILE             an XML file of properties
  -fs URL                the file system of paths without a scheme
  -files A,B#NAME        files to put in each task's working folder
  -archives A,B#NAME     archives to unpack there

Options:
  -input PATH...         files, folders or globs
  -output FOLDER         must not exist
  -mapper COMMAND|CLASS
  -combiner COMMAND|CLASS
  -reducer COMMAND|CLASS|aggregate|NONE
  -numReduceTasks N      1 by default; 0 is map-only
  -inputformat CLASS
  -outputformat CLASS
  -partitioner CLASS
  -cmdenv NAME=VALUE     a variable for the commands
  -io text|keyonlytext
  -file FILE...          as -files
  -lazyOutput            leave out empty parts
`

// streaming runs a Streaming job, and returns Hadoop's exit status for it.
func (s *session) streaming(ctx context.Context, args []string) int {
	if len(args) > 0 && args[0] == "streamjob" {
		args = args[1:]
	}
	status := s.runStreaming(ctx, args)
	if status != exitDone {
		fmt.Fprintln(s.Stderr, "Streaming Command Failed!")
	}
	return status
}

func (s *session) runStreaming(ctx context.Context, args []string) int {
	if len(args) > 0 && (args[0] == "dumptb" || args[0] == "loadtb") {
		return s.refuse(fmt.Errorf("%s is not supported: shuffled reads no typed bytes", args[0]))
	}
	o, err := parseStreaming(args)
	if err == nil && (o.has("help") || o.has("info")) {
		fmt.Fprint(s.Stdout, streamingUsage)
		return exitDone
	}
	if err = cmp.Or(err, o.checkRequired()); err != nil {
		fmt.Fprint(s.Stdout, streamingUsage)
		return s.refuse(err)
	}
	if err := s.configure(o); err != nil {
		return s.refuse(err)
	}
	draft := describe.New(cmp.Or(s.conf.word("mapreduce.job.name"), "streamjob"))
	defer draft.Close()
	defer s.removeDownloads()
	if err := s.describeStreaming(ctx, o, draft); err != nil {
		return s.refuse(err)
	}
	return s.run(ctx, draft, o["output"][0])
}

//nolint:staticcheck // Hadoop's words
func (o options) checkRequired() error {
	for _, name := range []string{"input", "output"} {
		if !o.has(name) {
			return fmt.Errorf("Required argument: -%s", name)
		}
	}
	return nil
}

func (s *session) describeStreaming(ctx context.Context, o options, draft *describe.Draft) error {
	if err := s.ship(ctx, o, draft); err != nil {
		return err
	}
	if err := o.apply(s.conf, draft.Job.Files); err != nil {
		return err
	}
	j, err := newJob(s.conf)
	if err != nil {
		return err
	}
	for _, warning := range j.warnings {
		s.log("WARN", clientLogger, warning)
	}
	var paths []string
	for _, list := range o["input"] {
		paths = append(paths, splitPaths(list)...)
	}
	step := spec.Step{Name: "streaming", Program: spec.Program{Builtin: Builtin}, Write: j.write}
	if step.Inputs, err = s.inputs(paths, j.read); err != nil {
		return err
	}
	for i := range step.Inputs {
		step.Inputs[i].Name = fmt.Sprintf("%07d", i) // so that the files can be put back in the order given
	}
	if err := s.applySettings(draft, o["output"][0]); err != nil {
		return err
	}
	s.conf["mapreduce.job.name"] = draft.Job.Name
	if root, err := store.Resolve(os.Getenv(store.HDFSRootVariable)); err == nil { // for `hadoop fs` in a command
		draft.Job.Env = []string{store.HDFSRootVariable + "=" + root}
	}
	step.Program.Config, err = json.Marshal(s.conf.forTasks(step.Inputs, draft.Job.Output))
	draft.Job.Steps = []spec.Step{step}
	return err
}

// apply turns streaming's options into the properties that they stand for.
func (o options) apply(c conf, shipped []spec.File) error {
	if reader, ok := o.first("inputreader"); ok {
		class, _, _ := strings.Cut(reader, ",")
		return fmt.Errorf("the record reader %s is not supported: "+
			"set textinputformat.record.delimiter to what ends a record, such as </page>", class)
	}
	format, _ := o.first("inputformat")
	if format == "TextInputFormat" || format == "KeyValueTextInputFormat" {
		format = oldAPI + format
	}
	c[inputRole.property] = cmp.Or(format, textInput)
	format, _ = o.first("outputformat")
	c[outputRole.property] = cmp.Or(format, textOutput)
	if delete(c, lazyOutput); o.has("lazyOutput") {
		c[lazyOutput] = c[outputRole.property]
	}
	for option, properties := range map[string][]string{
		"partitioner":    {partitionerRole.property},
		"numReduceTasks": {"mapreduce.job.reduces"},
		"io":             {"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"},
	} {
		if value, ok := o.first(option); ok {
			for _, property := range properties {
				c[property] = value
			}
		}
	}
	c["stream.addenvironment"] = strings.Join(append([]string{"HADOOP_ROOT_LOGGER="}, o["cmdenv"]...), " ")
	o.applyCommands(c, shipped)
	return nil
}

func (o options) applyCommands(c conf, shipped []spec.File) {
	for _, s := range stages {
		text, given := o.first(s.name)
		switch {
		case !given:
		case s.pipe == pipeReducer && text == "NONE":
			c["mapreduce.job.reduces"] = "0"
		case s.pipe == pipeReducer && strings.EqualFold(text, "aggregate"):
			c[reducerRole.property], c[combinerRole.property] = aggregateReducer, aggregateCombiner
		case isClass(text, shipped):
			c[s.property] = text
		default:
			c[s.property], c[s.commandProperty] = s.pipe, url.QueryEscape(withShippedName(text, o["file"]))
		}
	}
}

// className matches pkg.Name and com.example.ETL, but not a script such as count.R.
var className = pattern(`^([a-z_]\w*\.)+([A-Z][\w$]*[a-z][\w$]*|[a-z_]\w*\.[A-Z][\w$]+)$`)

// isClass guesses whether a -mapper or the like names a Java class or a command. Hadoop decides by trying to load the class.
func isClass(text string, shipped []spec.File) bool {
	if !className().MatchString(text) || slices.ContainsFunc(shipped, func(file spec.File) bool { return file.Name == text }) {
		return false
	}
	_, err := exec.LookPath(text)
	return err != nil
}

// withShippedName replaces a command's first word with its base name if it is the path of a -file, since tasks find the file by that name.
func withShippedName(text string, files []string) string {
	program, _, _ := strings.Cut(text, " ")
	if slices.ContainsFunc(files, func(file string) bool { return isSameFile(file, program) }) {
		return filepath.Base(program) + text[len(program):]
	}
	return text
}
