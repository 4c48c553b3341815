package stream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/shell"
	"github.com/shuffled/shuffled/internal/spec"
)

// Options are the flags of `shuffled run stream`, and errors call them by those names. Only Mapper is required.
type Options struct {
	// Mapper, Combiner and Reducer are shell commands. Without a reducer, the sorted lines are the output.
	Mapper   string `json:"mapper" yaml:"mapper"`
	Combiner string `json:"combiner,omitempty" yaml:"combiner"`
	Reducer  string `json:"reducer,omitempty" yaml:"reducer"`
	// MapperInput gives the mapper a table's rows as "csv" or "tsv", under a header, or as "jsonl". A file's suffix then
	// selects its format. If it is empty, a row of CSV or TSV is a line of its values, with tabs between them.
	MapperInput string `json:"mapper-input,omitempty" yaml:"mapper-input"`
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
	// Requirements are the lines of a requirements file. The commands find a Python with those packages first in their PATH.
	Requirements []string `json:"requirements,omitempty" yaml:"-"`
	// Python is the version of that Python, such as "3.12" or ">=3.11". If it is empty, any Python 3 will do.
	Python string `json:"python,omitempty" yaml:"-"`
}

// scripts checks the commands, and returns the script of each by its text.
func (o Options) scripts() (map[string]*shell.Script, error) {
	if strings.TrimSpace(o.Mapper) == "" {
		return nil, errors.New("stream needs --mapper COMMAND; cat passes the input on as it is")
	}
	if o.MapperInput != "" && !isCSV(o.MapperInput) && o.MapperInput != spec.JSONL {
		return nil, fmt.Errorf("--mapper-input must be csv, tsv or jsonl, not %q", o.MapperInput)
	}
	scripts := map[string]*shell.Script{}
	for _, command := range []struct{ flag, text string }{{"mapper", o.Mapper}, {"combiner", o.Combiner}, {"reducer", o.Reducer}} {
		if command.text != "" && strings.TrimSpace(command.text) == "" {
			return nil, fmt.Errorf("--%s is blank, and would drop every line", command.flag)
		}
		script, err := shell.Prepare(command.text)
		if err != nil {
			return nil, fmt.Errorf("--%s `%s` cannot be run by the shell: %w", command.flag, command.text, err)
		}
		scripts[command.text] = script
	}
	return scripts, nil
}
