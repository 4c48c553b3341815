package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/jobs/table/internal/expression"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/jobs/table/internal/minhash"
)

// Options are a job's flags. A column is given by its name, by its number from 1, or by
// its path in JSON, such as meta.site.
type Options struct {
	// By lists the columns to sort, group or de-duplicate by. For a sort, each is COL[:desc][:text|:number].
	By []string `json:"by,omitempty"`
	// Per lists columns that divide a sort's rows into groups. Each group is sorted and limited separately.
	Per []string `json:"per,omitempty"`
	// Limit, unless it is nil, keeps only that many rows of a shuffle or a sort, or of each of a sort's groups.
	Limit *int64 `json:"limit,omitempty"`
	// Agg lists a group's aggregates, each as [NAME=]FUNC[:COL].
	Agg []string `json:"agg,omitempty"`
	// On lists a join's keys, each as COL or LEFT=RIGHT.
	On []string `json:"on,omitempty"`
	// How is the kind of join: inner, which is the default, left, right, full, semi or anti.
	How string `json:"how,omitempty"`
	// Keep says which of equal rows distinct keeps: first, which is the default, or last.
	Keep string `json:"keep,omitempty"`
	// Near, if above 0, makes distinct remove the rows whose text has at least that Jaccard similarity to an earlier
	// kept row's, over runs of Shingle words, or of 5.
	Near    float64 `json:"near,omitempty"`
	Shingle int     `json:"shingle,omitempty"`
	// Against gives distinct a second input, named "against". The rows that match any of its rows are removed too.
	Against bool `json:"against,omitempty"`
	// Seed decides a shuffle's order. If it is nil, one is drawn, and shown in the job's summary.
	Seed *uint64 `json:"seed,omitempty"`
	// Split lists the folders among which a shuffle deals its rows, each as NAME=WEIGHT. Rows that are equal in By go to one.
	Split []string `json:"split,omitempty"`
	// Pattern is grep's regular expression, or plain text if Fixed is set. Invert keeps what does not match it.
	Pattern    string `json:"-"`
	Fixed      bool   `json:"fixed,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Invert     bool   `json:"invert,omitempty"`

	// Set lists columns to add or replace, each as NAME=EXPR, and Where keeps the rows for which it is true.
	// They apply in that order to the input's rows, or in a join to the joined rows.
	Set   []string `json:"set,omitempty"`
	Where string   `json:"where,omitempty"`
	// Select lists the columns of the result to write.
	Select []string `json:"select,omitempty"`
	// Types gives columns of a result in Parquet their types, each as COL=TYPE, in place of those that fit their values.
	Types []string `json:"types,omitempty"`

	// Python is set only by the Python package, for the job of that name, and for a join or a copy of its typed rows.
	Python *PythonStep `json:"python,omitempty"`
}

// check finds what is wrong with the options, whatever the input.
func (o *Options) check(job string, takes []string) error {
	for _, option := range []struct {
		name  string
		given bool
	}{
		{"by", o.By != nil}, {"per", o.Per != nil}, {"limit", o.Limit != nil}, {"agg", o.Agg != nil}, {"on", o.On != nil}, {"how", o.How != ""},
		{"keep", o.Keep != ""}, {"fixed-strings", o.Fixed}, {"ignore-case", o.IgnoreCase}, {"invert-match", o.Invert},
		{"near", o.Near != 0}, {"shingle", o.Shingle != 0}, {"against", o.Against}, {"seed", o.Seed != nil}, {"split", o.Split != nil},
		{"python", o.Python != nil},
	} {
		if option.given && !slices.Contains(takes, option.name) {
			return fmt.Errorf("%s takes no --%s", job, option.name)
		}
	}
	switch {
	case slices.ContainsFunc([][]string{o.By, o.Per, o.Agg, o.On, o.Select}, func(list []string) bool { return list != nil && len(list) == 0 }):
		return errors.New("a list of columns is empty: is a shell variable not set?")
	case job == Group && len(o.Agg)+len(o.By) == 0:
		return errors.New("group needs --by or --agg, as in --by country --agg count,sum:amount")
	case job == Join && len(o.On) == 0:
		return errors.New("join needs --on COL, or --on LEFT=RIGHT if the column's names differ")
	case o.Limit != nil && *o.Limit < 0:
		return errors.New("--limit cannot be negative")
	case !slices.Contains([]string{"", inner, left, right, full, semi, anti}, o.How):
		return fmt.Errorf("unknown --how %q: use inner, left, right, full, semi or anti", o.How)
	case !slices.Contains([]string{"", "first", "last"}, o.Keep):
		return fmt.Errorf("unknown --keep %q: use first or last", o.Keep)
	case o.Near != 0 && !(o.Near >= minhash.MinThreshold && o.Near <= 1):
		return fmt.Errorf("--near takes a similarity from %v to 1, such as 0.8", minhash.MinThreshold)
	case o.Shingle < 0 || o.Shingle > 0 && o.Near == 0:
		return errors.New("--shingle takes a number of words, and needs --near")
	case o.Near != 0 && o.Keep == "last":
		return errors.New("--near keeps the first of similar rows: leave out --keep last")
	case job == Shuffle && o.By != nil && o.Split == nil:
		return errors.New("shuffle takes --by only with --split, where it keeps the rows of a key in one folder")
	case len(o.Agg) > maxAggregates:
		return fmt.Errorf("--agg lists more than the limit of %d aggregates", maxAggregates)
	}
	for _, text := range slices.Concat(o.Agg, o.Python.aggregates()) {
		if _, _, err := parseAggregate(text); err != nil {
			return err
		}
	}
	if _, err := parseTypes(o.Types); err != nil {
		return err
	}
	if _, err := parseSplit(o.Split); err != nil {
		return err
	}
	if _, err := regexp.Compile(o.pattern()); job == Grep && err != nil {
		return fmt.Errorf("grep: %w", err)
	}
	return o.checkExpressions()
}

func (o *Options) checkExpressions() error {
	for _, text := range o.Set {
		_, source, err := parseSet(text)
		if err != nil {
			return err
		}
		if _, err := expression.Compile(source); err != nil {
			return fmt.Errorf("--set %s: %w", text, err)
		}
	}
	if o.Where == "" {
		return nil
	}
	if _, err := expression.Compile(o.Where); err != nil {
		return fmt.Errorf("--where %s: %w", o.Where, err)
	}
	return nil
}

func parseSet(text string) (name, source string, err error) {
	name, source, ok := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); !ok || name == "" || strings.HasPrefix(source, "=") {
		return "", "", fmt.Errorf("--set %s: write it as NAME=EXPR", text)
	}
	return name, source, nil
}

// ordering is a column, and what the user has said of its order.
type ordering struct {
	column     string
	descending bool
	as         key.Type
}

// parseOrdering reads COL[:desc][:text|:number].
func parseOrdering(text string) (o ordering) {
	for o.column = text; ; {
		colon := strings.LastIndexByte(o.column, ':')
		if colon < 0 {
			return o
		}
		switch strings.ToLower(o.column[colon+1:]) {
		case "asc":
		case "desc":
			o.descending = true
		case "text":
			o.as = key.Text
		case "number":
			o.as = key.Number
		default:
			return o
		}
		o.column = o.column[:colon]
	}
}
