package cli

import (
	"strconv"

	"github.com/spf13/pflag"

	"github.com/shuffled/shuffled/jobs/table"
)

// addTableFlags adds the flags of one of the jobs of package table. Other jobs get none.
func (r *jobRequest) addTableFlags(flags *pflag.FlagSet, job string) {
	o := &r.table
	switch job {
	case table.Sort:
		flags.StringSliceVar(&o.By, "by", nil, "order by the columns `KEY,...`, each COL[:desc][:text|:number] (default: the whole row)")
		flags.StringSliceVar(&o.Per, "per", nil, "order, and limit, the rows of each group of `COL,...` by themselves")
		flags.Func("limit", "keep only the first `N` rows, of each group with --per", func(text string) error {
			limit, err := strconv.ParseInt(text, 10, 64)
			o.Limit = &limit
			return err
		})
	case table.Group:
		flags.StringSliceVar(&o.By, "by", nil, "give a row for each group of `COL,...` (default: one for the whole input)")
		flags.StringSliceVar(&o.Agg, "agg", nil, "compute `[NAME=]FUNC[:COL],...`: count, sum, mean, min, max, first, last, distinct or median")
	case table.Join:
		flags.Func("with", "join the input with the rows of `PATH` (repeatable)", func(path string) error {
			r.flags.Inputs = append(r.flags.Inputs, table.With+"="+path)
			return nil
		})
		flags.StringSliceVar(&o.On, "on", nil, "match rows by `COL[=COL],...`, where the second name is that in --with")
		flags.StringVar(&o.How, "how", "", "make a join of `KIND` inner (the default), left, right, full, semi or anti")
	case table.Distinct:
		flags.StringSliceVar(&o.By, "by", nil, "take rows for equal if they are in `COL,...` (default: in all)")
		flags.StringVar(&o.Keep, "keep", "", "of equal rows, keep `WHICH`: first (the default) or last")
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
	flags.StringSliceVar(&o.Select, "select", nil, "write only the result's columns `COL,...`")
}
