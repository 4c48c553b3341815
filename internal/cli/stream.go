package cli

import (
	"encoding/json"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/stream"
)

func addStreamFlags(flags *pflag.FlagSet, o *stream.Options) {
	flags.StringVar(&o.Mapper, "mapper", "", "turn input lines into lines of key<TAB>value with the shell command `CMD`")
	flags.StringVar(&o.Combiner, "combiner", "", "shrink a map's sorted lines with `CMD`, which may run any number of times")
	flags.StringVar(&o.Reducer, "reducer", "", "pass each partition's lines, sorted by key, to `CMD`")
	flags.StringVar(&o.MapperInput, "mapper-input", "", "give the mapper a table's rows as `FORMAT`: csv or tsv, under the header, or jsonl")
	flags.IntVar(&o.KeyFields, "key-fields", 0, "take the first `N` fields as the key (default: 1, or as many as other flags name)")
	flags.StringVar(&o.PartitionFields, "partition-fields", "", "choose the reducer by the first `N` fields, or by fields F,G, not by the whole key")
	flags.StringArrayVar(&o.Sort, "sort", nil, "order keys by fields `F[,G][n][r]`, as sort -k does (repeatable)")
	flags.BoolVar(&o.TotalOrder, "total-order", false, "partition by ranges of keys, so that the parts are in one order")
	flags.BoolVar(&o.PackFiles, "pack-files", false, "let one mapper process read several small files")
}

// streamProgram runs a step whose configuration is stream.Options, as JSON.
func streamProgram(c *task.Context) (*task.Step, error) {
	var options stream.Options
	if err := json.Unmarshal(c.Step.Program.Config, &options); err != nil {
		return nil, refuse("reading the options of stream: %v", err)
	}
	job, err := stream.New(options)
	if err != nil {
		return nil, refuse("%v", err)
	}
	return recipe.Program(job)(c)
}
