package stream

import (
	"errors"
	"fmt"
	"strings"
)

// Options are the flags of `shuffled run stream`, and errors call them by those names. Only Mapper is required.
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

func (o Options) checkCommands() error {
	if strings.TrimSpace(o.Mapper) == "" {
		return errors.New("stream needs --mapper COMMAND; cat passes the input on as it is")
	}
	for name, text := range map[string]string{"combiner": o.Combiner, "reducer": o.Reducer} {
		if text != "" && strings.TrimSpace(text) == "" {
			return fmt.Errorf("--%s is blank, and would drop every line", name)
		}
	}
	return nil
}
