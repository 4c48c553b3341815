package cli

import (
	"strconv"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/jobs/table"
)

// addTableFlags adds the flags of one of the jobs of package table. Other jobs get none.
func (r *jobRequest) addTableFlags(flags *pflag.FlagSet, job string) {
	o := &r.table
	setLimit := func(text string) error {
		limit, err := strconv.ParseInt(text, 10, 64)
		o.Limit = &limit
		return err
	}
	switch job {
	case table.Sort:
		flags.StringSliceVar(&o.By, "by", nil, "order by the columns `KEY,...`, each COL[:desc][:text|:number] (default: the whole row)")
		flags.StringSliceVar(&o.Per, "per", nil, "order, and limit, the rows of each group of `COL,...` by themselves")
		flags.Func("limit", "keep only the first `N` rows, of each group with --per", setLimit)
	case table.Group:
		flags.StringSliceVar(&o.By, "by", nil, "give a row for each group of `COL,...` (default: one for the whole input)")
		flags.StringSliceVar(&o.Agg, "agg", nil, "compute `[NAME=]FUNC[:COL],...`: count, sum, mean, min, max, first, last, distinct or median")
	case table.Join:
		flags.Func("with", "join the input with the rows of `PATH` (repeatable)", func(path string) error {
			return flags.Set("input", table.With+"="+path)
		})
		flags.StringSliceVar(&o.On, "on", nil, "match rows by `COL[=COL],...`, where the second name is that in --with")
		flags.StringVar(&o.How, "how", "", "make a join of `KIND` inner (the default), left, right, full, semi or anti")
	case table.Distinct:
		flags.StringSliceVar(&o.By, "by", nil, "take rows for equal if they are in `COL,...` (default: in all)")
		flags.StringVar(&o.Keep, "keep", "", "of equal rows, keep `WHICH`: first (the default) or last")
		flags.StringVar(&r.flags.Aside, "removed", "", "write the removed rows into `DIR`")
		flags.Float64Var(&o.Near, "near", 0, "remove the rows whose text has at least this `SIMILARITY`, such as 0.8, to an earlier kept row's")
		flags.IntVar(&o.Shingle, "shingle", 0, "with --near, compare runs of `N` words (default: 5)")
		flags.Func("against", "remove the rows that match any row of `PATH` too (repeatable)", func(path string) error {
			o.Against = true
			return flags.Set("input", table.Against+"="+path)
		})
	case table.Shuffle:
		flags.Func("seed", "let the number `N` decide the order (default: one is drawn, and printed)", func(text string) error {
			seed, err := strconv.ParseUint(text, 10, 64)
			o.Seed = &seed
			return err
		})
		flags.Func("limit", "keep only a uniform sample of `N` rows", setLimit)
		flags.StringSliceVar(&o.Split, "split", nil, "deal the rows into folders by `NAME=WEIGHT,...`, such as train=98,test=2")
		flags.StringSliceVar(&o.By, "by", nil, "with --split, put the rows that are equal in `COL,...` in one folder, whatever the seed")
	case table.Copy:
	case table.Grep:
		flags.BoolVarP(&o.Invert, "invert-match", "v", false, "keep what does not match")
		flags.BoolVar(&o.IgnoreCase, "ignore-case", false, "match upper and lower case alike")
		flags.BoolVarP(&o.Fixed, "fixed-strings", "F", false, "take the pattern as plain text")
		return
	default:
		return
	}
	flags.StringArrayVar(&o.Set, "set", nil, "add or replace a column: `NAME=EXPR` (repeatable)")
	flags.Func("where", "keep the rows for which `EXPR` is true (repeatable)", func(condition string) error {
		if o.Where != "" {
			condition = "(" + o.Where + ") and (" + condition + ")"
		}
		o.Where = condition
		return nil
	})
	flags.StringSliceVar(&o.Types, "types", nil, "write columns of Parquet with these types: `COL=TYPE,...`")
	flags.StringSliceVar(&o.Select, "select", nil, "write only the result's columns `COL,...`")
}
