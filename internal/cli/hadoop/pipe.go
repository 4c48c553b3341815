package hadoop

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/spec"
)

// pipe is one run of one of a job's commands.
type pipe struct {
	stage
	split   []format.Piece // set for a mapper
	keys    command.Keys   // set for a reducer or a combiner
	noInput bool           // the command gets no record, so its output and counters are dropped
}

// Subfolders of a command's working folder: its TMPDIR, and its mapreduce_task_output_dir.
const (
	tempFolder = "_tmp"
	sideFolder = "_side-files"
)

func (a attempt) run(p pipe, feed command.Feeder, collect command.Collector) error {
	for _, folder := range []string{tempFolder, sideFolder} {
		if err := os.MkdirAll(filepath.Join(a.c.Dir, folder), 0o700); err != nil {
			return spec.Failf(spec.CauseDisk, "%v", err)
		}
	}
	text := a.commandText(p.stage)
	cmd := command.Command{
		Name:              p.name + " `" + text + "`",
		Argv:              splitCommand(text),
		Env:               a.environment(p.split),
		ReporterPrefix:    a.conf.text("stream.stderr.reporter.prefix", "reporter:"),
		IgnoreCounters:    p.noInput,
		IgnoreBadCounters: true,
		CREndsLines:       true,
		IgnoreExitStatus:  !a.conf.flag("stream.non.zero.exit.is.failure", true),
	}
	var found bool
	if cmd.Argv[0], found = a.findProgram(cmd.Argv[0], cmd.Env); !found {
		return fmt.Errorf("cannot run the %s: %s is neither among the shipped files nor in PATH: ship it with -files",
			cmd.Name, cmd.Argv[0])
	}
	run := func() error {
		if p.keys.Of == nil {
			return cmd.RunOnLines(a.c, feed, collect)
		}
		return cmd.RunOnKeys(a.c, p.keys, feed, collect)
	}
	err := run()
	if errors.Is(err, syscall.ENOEXEC) { // Java gives a script without #! to the shell
		cmd.Argv = append([]string{"/bin/sh"}, cmd.Argv...)
		err = run()
	}
	if err != nil {
		if exit, ok := errors.AsType[*command.ExitError](err); ok { // Scripts look for Hadoop's wording.
			return fmt.Errorf("%w (subprocess failed with code %d)", err, exit.Status)
		}
		return err
	}
	if left, _ := os.ReadDir(filepath.Join(a.c.Dir, sideFolder)); len(left) > 0 {
		return spec.Failf(spec.CauseData, "the %s wrote %s into mapreduce_task_output_dir, but only a task's part "+
			"is published: write other files to a place of their own", cmd.Name, left[0].Name())
	}
	return nil
}

// findProgram looks among the shipped files first, and makes what it finds there executable.
func (a attempt) findProgram(name string, env []string) (path string, found bool) {
	if filepath.IsAbs(name) {
		return name, true
	}
	_ = os.Chmod(filepath.Join(a.c.Dir, name), 0o755) // It fails, harmlessly, for a program that was not shipped.
	for _, dir := range append([]string{a.c.Dir}, command.SearchPath(slices.Concat(a.c.Env, env))...) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(a.c.Dir, dir)
		}
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return filepath.Join(dir, name), true
		}
	}
	return name, false
}

// maxVariableBytes is the longest variable with which Linux starts a program.
const maxVariableBytes = 128<<10 - 1

// environment lists a command's variables. Later ones win.
func (a attempt) environment(split []format.Piece) []string {
	properties := a.taskProperties(split)
	env := a.containerVariables(properties)
	limit, _ := properties.number("stream.jobconf.truncate.limit", -1)
	export := func(variable, name string) {
		value := properties.text(name, "")
		if limit >= 0 {
			value = fmt.Sprintf("%.*s", min(limit, maxVariableBytes), value)
		}
		if variable = command.VariableName(variable) + "=" + value; len(variable) <= maxVariableBytes {
			env = append(env, variable)
		}
	}
	for old, name := range renamed() {
		if properties.has(name) {
			export(old, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		export(name, name)
	}
	for pair := range strings.SplitSeq(properties.text("stream.addenvironment", ""), " ") {
		if strings.Index(pair, "=") > 0 {
			env = append(env, pair)
		}
	}
	return append(env, "TMPDIR="+filepath.Join(a.c.Dir, tempFolder))
}

func (a attempt) isMap() bool { return a.c.Attempt.Task.Kind != spec.KindReduce }

// taskProperties returns the job's properties, with those that Hadoop sets for each task.
func (a attempt) taskProperties(split []format.Piece) conf {
	index := a.c.Attempt.Task.Index
	id := taskName(a.conf["mapreduce.job.id"], a.c.Attempt.Task)
	properties := maps.Clone(a.conf)
	maps.Copy(properties, conf{
		"mapreduce.job.maps":        strconv.Itoa(a.c.Maps),
		"mapreduce.job.reduces":     strconv.Itoa(a.reducers),
		"mapreduce.job.local.dir":   filepath.Join(a.c.Dir, tempFolder),
		"mapreduce.task.id":         "task" + id,
		"mapreduce.task.attempt.id": fmt.Sprintf("attempt%s_%d", id, a.c.Try),
		"mapreduce.task.partition":  strconv.Itoa(index),
		"mapreduce.task.ismap":      strconv.FormatBool(a.isMap()),
		"mapreduce.task.output.dir": asURI(filepath.Join(a.c.Dir, sideFolder)),
	})
	if len(split) > 0 {
		start, length := hadoopRange(split[0], a.read)
		properties["mapreduce.map.input.file"] = asURI(split[0].Path)
		properties["mapreduce.map.input.start"] = strconv.FormatInt(start, 10)
		properties["mapreduce.map.input.length"] = strconv.FormatInt(length, 10)
	}
	return properties
}

// taskName is what follows "task" or "attempt" in Hadoop's name for one.
func taskName(job string, task spec.TaskID) string {
	kind := "m"
	if task.Kind == spec.KindReduce {
		kind = "r"
	}
	return fmt.Sprintf("%s_%s_%06d", strings.TrimPrefix(job, "job"), kind, task.Index)
}

func asURI(location string) string {
	if strings.HasPrefix(location, "/") {
		return "file:" + location
	}
	return location
}

var assignment = pattern(`(?:^|,)\s*([A-Za-z_]\w*)=((?:[^,'"]|'[^']*'|"[^"]*")*)`)

// containerVariables returns the variables that YARN would give the task: first the list in mapreduce.map.env (or
// mapreduce.reduce.env), such as A=1,PATH=$PATH:x, and then each property of the form mapreduce.map.env.NAME.
func (a attempt) containerVariables(properties conf) (env []string) {
	name := "mapreduce.reduce.env"
	if a.isMap() {
		name = "mapreduce.map.env"
	}
	add := func(variable, value string) {
		env = append(env, variable+"="+os.Expand(value, func(other string) string {
			return command.Variable(slices.Concat(a.c.Env, []string{"PWD=" + a.c.Dir}, env), other)
		}))
	}
	for _, match := range assignment().FindAllStringSubmatch(properties.text(name, properties.text("mapred.child.env", "")), -1) {
		add(match[1], strings.Trim(match[2], `'"`))
	}
	for _, property := range slices.Sorted(maps.Keys(properties)) {
		if variable, ok := strings.CutPrefix(property, name+"."); ok {
			add(variable, properties.text(property, ""))
		}
	}
	return env
}

// framing is how records become the lines that a command reads, and how the lines that it writes become records.
type framing struct {
	inSeparator           []byte
	out                   command.LineFormat
	keyOnlyIn, keyOnlyOut bool
}

func newFraming(c conf, side string) (f framing, err error) {
	in, out := "stream."+side+".input", "stream."+side+".output"
	f.inSeparator = []byte(c.text(in+".field.separator", "\t"))
	f.out.Separator = []byte(c.text(out+".field.separator", "\t"))
	if f.keyOnlyIn, err = isKeyOnly(c, in); err != nil {
		return f, err
	}
	if f.keyOnlyOut, err = isKeyOnly(c, out); err != nil {
		return f, err
	}
	fields, err := c.number("stream.num."+side+".output.key.fields", 1)
	if f.out.KeyFields = int(fields); len(f.out.Separator) == 0 {
		f.out.KeyFields = 1 // Every field is empty then, so any count gives the same key.
	}
	if f.keyOnlyOut {
		f.out.Separator = []byte("\n") // No line holds one, so the whole line is the key.
	}
	return f, err
}

func isKeyOnly(c conf, name string) (bool, error) {
	kind := strings.ToLower(c.text(name, "text"))
	if kind == "rawbytes" || kind == "typedbytes" {
		return false, fmt.Errorf("%s=%s (or -io %[2]s) is not supported: commands read and write lines of text, "+
			"so encode binary data, as Base64 for one", name, kind)
	}
	return kind == "keyonlytext", nil
}
