package jobfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/jobs/table"
)

// tableKeys are the keys of a step that are the flags of sort, group, join, distinct, copy and grep.
type tableKeys struct {
	By         texts   `yaml:"by"`
	Per        texts   `yaml:"per"`
	Limit      text    `yaml:"limit"`
	Agg        texts   `yaml:"agg"`
	With       texts   `yaml:"with"`
	On         texts   `yaml:"on"`
	How        text    `yaml:"how"`
	Keep       text    `yaml:"keep"`
	Near       float64 `yaml:"near"`
	Shingle    int     `yaml:"shingle"`
	Against    texts   `yaml:"against"`
	Seed       text    `yaml:"seed"`
	Split      texts   `yaml:"split"`
	Set        texts   `yaml:"set"`
	Where      text    `yaml:"where"`
	Select     texts   `yaml:"select"`
	Types      texts   `yaml:"types"`
	Invert     bool    `yaml:"invert-match"`
	IgnoreCase bool    `yaml:"ignore-case"`
	Fixed      bool    `yaml:"fixed-strings"`

	Python *table.PythonStep `yaml:"python"`
}

// tableOptions converts the keys to options, and expands the parameters in them.
func (l *loader) tableOptions(keys tableKeys) (o table.Options, err error) {
	one := func(t text) string {
		value, failure := l.expand(t)
		err = cmp.Or(err, failure)
		return value
	}
	all := func(items texts) (values []string) {
		for _, item := range items {
			values = append(values, one(item))
		}
		return values
	}
	// A single item lists columns as the flag does, with commas between them.
	columns := func(items texts) []string {
		if len(items) == 1 {
			return strings.Split(one(items[0]), ",")
		}
		return all(items)
	}
	o = table.Options{
		By: columns(keys.By), Per: columns(keys.Per), Agg: columns(keys.Agg), On: columns(keys.On), Select: columns(keys.Select),
		Types: columns(keys.Types),
		How:   one(keys.How), Keep: one(keys.Keep), Set: all(keys.Set), Where: one(keys.Where),
		Near: keys.Near, Shingle: keys.Shingle, Against: keys.Against != nil, Split: columns(keys.Split),
		Invert: keys.Invert, IgnoreCase: keys.IgnoreCase, Fixed: keys.Fixed, Python: keys.Python,
	}
	if text := one(keys.Limit); text != "" {
		limit, failure := strconv.ParseInt(text, 10, 64)
		if o.Limit = &limit; failure != nil {
			return o, l.refuse(keys.Limit.line, "`limit:` takes a number of rows, not %q", text)
		}
	}
	if text := one(keys.Seed); text != "" {
		seed, failure := strconv.ParseUint(text, 10, 64)
		if o.Seed = &seed; failure != nil {
			return o, l.refuse(keys.Seed.line, "`seed:` takes a whole number, not %q", text)
		}
	}
	return o, err
}

// withInputs returns the inputs that `with:` or `against:` stands for: earlier steps, or else paths.
func (l *loader) withInputs(keys tableKeys) (inputs []located[input]) {
	name := table.With
	if keys.Against != nil {
		name = table.Against
	}
	for _, item := range slices.Concat(keys.With, keys.Against) {
		in := input{Name: name, Path: item}
		if l.find(item.value) != nil {
			in = input{Name: name, From: item.value}
		}
		inputs = append(inputs, located[input]{in, item.line})
	}
	return inputs
}
