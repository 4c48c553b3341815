package format

import (
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
)

// converter rewrites the rows of one CSV file in the dialect, and the order of columns, of another.
type converter struct {
	to csv.Dialect
	// order gives, for each column of the other file, its position in this one.
	order []int
	// keepsBytes says that both files quote and escape alike, so a field's bytes can be copied.
	keepsBytes bool

	parser         *csv.Parser
	batch, scratch row.Batch
	fields, placed []row.Field
	text           []byte
}

// newConverter returns nil if a file's rows are like those of the other already. The positions are of the columns in use.
func newConverter(path string, own, like *csv.Header, positions []int) (*converter, error) {
	alike := own.Dialect.SpellsLike(&like.Dialect) && !own.Dialect.CR
	if alike && slices.Equal(own.Names, like.Names) {
		return nil, nil
	}
	r := &converter{to: like.Dialect, keepsBytes: alike && !own.Dialect.QuoteUnsure, placed: make([]row.Field, len(like.Names))}
	r.to.CR, r.to.QuoteUnsure = false, false
	r.parser, r.batch.Width = csv.NewParser(r.to, len(like.Names), positions), len(positions)
	for _, name := range like.Names {
		found := slices.DeleteFunc(row.Find(own.Names, name), func(at int) bool { return slices.Contains(r.order, at) })
		if len(found) == 0 {
			return nil, columnMismatch(path, "lacks the column %q, which the input's first file has", name)
		}
		r.order = append(r.order, found[0])
	}
	for at, name := range own.Names {
		if !slices.Contains(r.order, at) {
			return nil, columnMismatch(path, "has the column %q, which the input's first file lacks", name)
		}
	}
	return r, nil
}

func columnMismatch(path, how, name string) error {
	return spec.Failf(spec.CauseData, "%s "+how+": all of an input's files need the same columns, in any order", path, name)
}

// apply returns the rows of a batch, which came from that parser, as the other file would write them.
func (r *converter) apply(parser *csv.Parser, batch *row.Batch, reject rejectFunc) (*row.Batch, error) {
	r.batch.Reset(r.batch.Width)
	r.text = r.text[:0]
	for i, own := range batch.Rows {
		r.scratch.Reset(0)
		r.fields = parser.Fields(r.fields[:0], own, &r.scratch)
		for to, from := range r.order {
			if r.placed[to] = r.fields[from]; !r.keepsBytes {
				r.placed[to].Raw = nil
			}
		}
		start := len(r.text)
		var err error
		if r.text, err = r.to.AppendRow(r.text, r.placed); err == nil {
			if _, bad := r.parser.Parse(&r.batch, r.text[start:], 1, batch.Offsets[i], true); bad != nil {
				err = bad.Reason
			}
		}
		if err != nil {
			if err := reject(batch.Offsets[i], err); err != nil {
				return nil, err
			}
		}
	}
	return &r.batch, nil
}
