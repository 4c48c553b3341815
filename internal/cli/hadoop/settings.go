package hadoop

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
)

const (
	noJava      = "shuffled runs no Java"
	notNewAPI   = "Streaming takes classes of the old API only, by -mapper, -reducer, -inputformat and the like"
	notSkipping = "have the command skip the records that it cannot read"
	notGrouping = "a command sees every record's own key, and can group as it likes"
)

// unsupported lists the properties that would change a job's result in Hadoop, and that we cannot honour. A job that sets
// one is refused with the advice in instead, unless the value is among the harmless ones.
var unsupported = []struct {
	name     string
	harmless []string
	instead  string
}{
	{"mapreduce.job.output.group.comparator.class", nil, notGrouping},
	{"mapreduce.job.combiner.group.comparator.class", nil, notGrouping},
	{"mapred.combiner.group.comparator.class", nil, notGrouping},
	{"mapreduce.input.pathFilter.class", nil, "choose the files with a glob"},
	{"mapreduce.input.multipleinputs.dir.formats", nil, "let the mapper look at mapreduce_map_input_file"},
	{"mapreduce.input.multipleinputs.dir.mappers", nil, "let the mapper look at mapreduce_map_input_file"},
	{"mapreduce.input.fileinputformat.inputdir", nil, "name every input with -input"},
	{"mapreduce.job.working.dir", nil, "give absolute paths"},
	{ownPrefix + "reducers", nil, "use -numReduceTasks"},
	{ownPrefix + "split.size", nil, "set mapreduce.job.maps, or mapreduce.input.fileinputformat.split.minsize"},
	{"mapreduce.map.skip.maxrecords", []string{"0"}, notSkipping},
	{"mapreduce.reduce.skip.maxgroups", []string{"0"}, notSkipping},
	{"mapreduce.job.map.class", nil, notNewAPI},
	{"mapreduce.job.combine.class", nil, notNewAPI},
	{"mapreduce.job.reduce.class", nil, notNewAPI},
	{"mapreduce.job.inputformat.class", nil, notNewAPI},
	{"mapreduce.job.outputformat.class", nil, notNewAPI},
	{"mapreduce.job.partitioner.class", nil, notNewAPI},
	{"mapred.mapper.new-api", []string{"false"}, notNewAPI},
	{"mapred.reducer.new-api", []string{"false"}, notNewAPI},
	{"mapred.map.runner.class", []string{oldAPI + "MapRunner", "org.apache.hadoop.streaming.PipeMapRunner"}, noJava},
	{"stream.io.identifier.resolver.class", []string{"org.apache.hadoop.streaming.io.IdentifierResolver"}, noJava},
	{"stream.recordreader.class", nil, "set textinputformat.record.delimiter to what ends a record"},
	{"mapreduce.map.output.key.class", plainTypes, noJava},
	{"mapreduce.map.output.value.class", plainTypes, noJava},
	{"mapreduce.job.output.key.class", plainTypes, noJava},
	{"mapreduce.job.output.value.class", plainTypes, noJava},
}

var plainTypes = []string{textClass, longClass, nullClass}

// applySettings gives a job its output path, and turns the properties that are settings of ours into those.
// Any other property is either for the job's own commands, or tunes a JVM or YARN and has no effect here.
func (s *session) applySettings(draft *describe.Draft, output string) (err error) {
	for _, setting := range unsupported {
		if value := s.conf.word(setting.name); value != "" && !slices.Contains(setting.harmless, value) {
			return fmt.Errorf("%s=%s would change the result, and is not supported: %s", setting.name, value, setting.instead)
		}
	}
	if name := "mapreduce.job.encrypted-intermediate-data"; s.conf.flag(name, false) {
		return fmt.Errorf("%s=true is not supported: put the scratch folders on an encrypted disk, and set it to false", name)
	}
	draft.Job.Settings["reducers"] = "1"
	for _, name := range slices.Sorted(maps.Keys(s.conf)) {
		if !isSetting(name) {
			continue
		}
		value := s.conf.word(name)
		if err := draft.Job.Settings.Set(strings.TrimPrefix(name, ownPrefix), value); err != nil {
			if !errors.Is(err, spec.ErrUnknownSetting) || strings.HasPrefix(name, ownPrefix) {
				return err
			}
		}
	}
	draft.Job.Output.Unmarked = !s.conf.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)
	if draft.Job.Output.Path, err = s.locate(output); err != nil {
		return err
	}
	return s.applyS3Properties(&draft.Job)
}

// applyS3Properties turns the fs.s3a.… properties of the output's bucket into settings, which reach every node.
func (s *session) applyS3Properties(job *spec.Job) error {
	if !strings.HasPrefix(job.Output.Path, "s3://") {
		return nil
	}
	rules, err := s.s3Rules(job.Output.Path)
	for name, value := range map[string]string{
		"s3.encryption": rules.Encryption, "s3.encryption.key": rules.Key, "s3.encryption.context": rules.Context, "s3.acl": rules.ACL,
	} {
		if value != "" {
			job.Settings[name] = value
		}
	}
	return err
}

func (s *session) s3Rules(location string) (spec.S3Rules, error) {
	stores, err := s.stores()
	if err != nil {
		return spec.S3Rules{}, err
	}
	return stores.S3Rules(location)
}

// ownPrefix marks a property as one of shuffled's settings, so that a job's own property named "reducers" is not taken for one.
const ownPrefix = "shuffled."

// fileProperties are the settings for new files, which `hadoop fs` takes too.
var fileProperties = []string{"fs.permissions.umask-mode", "dfs.replication"}

// isSetting reports whether a property may be one of our settings. Those under mapreduce.input. are not: job.go and
// splits.go read them, and apply Hadoop's own rules.
func isSetting(name string) bool {
	return strings.HasPrefix(name, ownPrefix) || slices.Contains(fileProperties, name) ||
		strings.HasPrefix(name, "mapreduce.") && !strings.HasPrefix(name, "mapreduce.input.")
}

// credential matches the properties that may hold a store's or a service's secret.
var credential = pattern(`^(?:fs|dfs|hadoop|ssl|yarn)\..*(?i:secret|key|passw|token|credential)`)

// forTasks returns the properties to put in the job's description. It leaves out secrets, since the description is stored and shown.
func (c conf) forTasks(inputs []spec.Input, output spec.Output) conf {
	sent := maps.Clone(c)
	maps.DeleteFunc(sent, func(name, _ string) bool { return credential().MatchString(name) })
	var paths []string
	for _, input := range inputs {
		paths = append(paths, asURI(input.Path))
	}
	if list := strings.Join(paths, ","); len(list) < maxVariableBytes {
		sent["mapreduce.input.fileinputformat.inputdir"] = list
	}
	sent["mapreduce.output.fileoutputformat.outputdir"] = asURI(output.Path)
	return sent
}
