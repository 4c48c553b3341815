package stream

import (
	"errors"
	"flag"
	"fmt"
	"strings"
)

// Options describe a streaming step. As JSON, they are the step's configuration.
type Options struct {
	// Mapper, Combiner and Reducer are shell commands. Without a reducer, the sorted lines are the output.
	Mapper   string `json:"mapper" yaml:"mapper"`
	Combiner string `json:"combiner,omitempty" yaml:"combiner"`
	Reducer  string `json:"reducer,omitempty" yaml:"reducer"`
	// KeyFields is the number of leading fields that make up the key. Zero means as many as the other options name.
	KeyFields int `json:"key-fields,omitempty" yaml:"key-fields"`
	// PartitionFields picks the fields of the key that choose the reducer: "N" is the first N, "F,G" is F to G.
	PartitionFields string `json:"partition-fields,omitempty" yaml:"partition-fields"`
	// Sort orders keys as the -k options of sort(1) do: F[,G][n][r].
	Sort []string `json:"sort,omitempty" yaml:"sort"`
	// TotalOrder makes the parts, joined, one sorted whole.
	TotalOrder bool `json:"total-order,omitempty" yaml:"total-order"`
	// PackFiles lets one process of the mapper read several small files.
	PackFiles bool `json:"pack-files,omitempty" yaml:"pack-files"`
}

// AddFlags defines a flag for each option.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Mapper, "mapper", "", "shell `command` that turns input lines into lines of key<TAB>value")
	flags.StringVar(&o.Combiner, "combiner", "", "shell `command` that shrinks a map's sorted lines; it may run any number of times")
	flags.StringVar(&o.Reducer, "reducer", "", "shell `command` that reads one partition's lines, sorted by key")
	flags.IntVar(&o.KeyFields, "key-fields", 0, "the first `N` fields are the key (default 1, or as many as other flags name)")
	flags.StringVar(&o.PartitionFields, "partition-fields", "", "choose the reducer by the first `N` fields, or by fields F,G, not by the whole key")
	flags.Func("sort", "order keys by fields `F[,G][n][r]`, as sort -k does (repeatable)", func(spec string) error {
		o.Sort = append(o.Sort, spec)
		return nil
	})
	flags.BoolVar(&o.TotalOrder, "total-order", false, "partition by ranges of keys, so that the parts are in one order")
	flags.BoolVar(&o.PackFiles, "pack-files", false, "let one mapper process read several small files")
}

// Validate returns what is wrong with the options, if anything is.
func (o Options) Validate() error {
	if strings.TrimSpace(o.Mapper) == "" {
		return errors.New("stream needs --mapper COMMAND; cat passes the input on as it is")
	}
	for name, text := range map[string]string{"combiner": o.Combiner, "reducer": o.Reducer} {
		if text != "" && strings.TrimSpace(text) == "" {
			return fmt.Errorf("--%s is blank, and would drop every line", name)
		}
	}
	_, err := o.layout()
	return err
}
