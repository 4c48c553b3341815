package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// joiner writes the rows of a join.
type joiner struct {
	*joining
	out    *task.Output
	joined *rows
	write  func(*rows) error
	// isFinal says that a joined row is written as it is.
	isFinal bool
	// noTail is the tail of a left row that has no match.
	noTail []byte
	// The rows of each side that had no match.
	leftAlone, rightAlone int64

	buffer  []byte
	members []row.Field
	scratch row.Batch
}

func (w *joining) start(out *task.Output) (*joiner, error) {
	joined, err := w.Joined.start()
	j := &joiner{joining: w, out: out, joined: joined, write: w.Result.writeTo(out), noTail: []byte("{}")}
	j.isFinal = w.Joined.Where == nil && w.Result.Method == asRead
	if tail := w.Right.Encoding.To; tail.isCSV() {
		j.noTail = bytes.Repeat([]byte(tail.Dialect.Separator), max(0, len(tail.Names)-1))
	} else if tail.isParquet() {
		j.noTail = make([]byte, len(tail.Names))
	} else if w.SpellsNulls && err == nil {
		j.noTail, err = jsonl.AppendObject(nil, w.Right.Encoding.start().record)
	}
	return j, err
}

func (j *joiner) report(c *task.Context) {
	j.joined.report(c)
	c.Count(spec.UnmatchedLeftRows, j.leftAlone)
	c.Count(spec.UnmatchedRightRows, j.rightAlone)
}

// withoutTail writes the output for a left row that has no match, or for any left row of a semi or an anti join.
func (j *joiner) withoutTail(leftRow []byte, matched bool) error {
	j.leftAlone += int64(count(!matched))
	switch {
	case j.filters() && matched == (j.How == semi):
		return j.emit(leftRow)
	case j.How == left || j.How == full:
		return j.pair(leftRow, j.noTail)
	}
	return nil
}

// pair writes a left row with a tail.
func (j *joiner) pair(leftRow, tail []byte) (err error) {
	switch form := &j.Right.Encoding.To; {
	case form.isJSON():
		if j.buffer, err = j.appendObject(j.buffer[:0], leftRow, tail); err != nil {
			return j.out.Reject(err)
		}
	case len(form.Names) == 0:
		return j.emit(leftRow)
	case form.isCSV() && j.isFinal: // The row is put together in the output's buffer, which remembers any error.
		_, _ = j.out.Write(leftRow)
		for i := range len(form.Dialect.Separator) {
			_ = j.out.WriteByte(form.Dialect.Separator[i])
		}
		return j.out.WriteLine(tail)
	default:
		j.buffer = append(append(append(j.buffer[:0], leftRow...), form.Dialect.Separator...), tail...)
	}
	return j.emit(j.buffer)
}

// emit applies --set, --where and --select to a joined row, and writes it.
func (j *joiner) emit(joined []byte) error {
	if j.isFinal {
		return j.out.WriteLine(joined)
	}
	err := j.joined.take(joined, j.write)
	if _, bad := errors.AsType[badRow](err); !bad {
		return err
	}
	if j.Joined.Form.isParquet() {
		joined = j.Joined.Form.Schema.AppendJSON(nil, joined)
	}
	return j.out.Reject(fmt.Errorf("in the joined row %.200q: %w", joined, err))
}

// appendObject appends the left object, as it was spelt, with the tail's members added.
func (j *joiner) appendObject(dst, leftRow, tail []byte) ([]byte, error) {
	if string(tail) == "{}" {
		return append(dst, leftRow...), nil
	}
	if !jsonl.IsObject(leftRow) {
		return dst, fmt.Errorf("the left row %.100q is no JSON object, so nothing can be joined to it", leftRow)
	}
	j.scratch.Reset(0)
	j.members = jsonl.Fields(j.members[:0], leftRow, &j.scratch)
	own := len(j.members)
	j.members = jsonl.Fields(j.members, tail, &j.scratch)
	dst = append(dst, leftRow[:bytes.LastIndexByte(leftRow, '}')]...)
	for i := own; i < len(j.members); i++ {
		member := &j.members[i]
		// The left's names in the sample count too, so that a column has one name in all rows, however sparse they are.
		for slices.Contains(j.Left.Scan.Form.Names, string(member.Name)) ||
			slices.ContainsFunc(j.members[:i], func(other row.Field) bool { return bytes.Equal(other.Name, member.Name) }) {
			member.Name = append(slices.Clip(member.Name), rightSuffix...)
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(jsonl.AppendString(dst, member.Name), ':'), member.Raw...)
	}
	return append(dst, '}'), nil
}

// tailOf returns the tail of the current right row. It is valid until the encoder's next call.
func (w *joining) tailOf(encoder *encoder, r *rows) ([]byte, error) {
	if w.filters() {
		return nil, nil
	}
	return encoder.encode(r)
}

// appendAtPaths appends a JSON object that has each field's value at its path.
func appendAtPaths(dst []byte, fields []row.Field, paths [][]string) []byte {
	dst = append(dst, '{')
	for i, path := range paths {
		sharesName := func(other []string) bool { return other[0] == path[0] }
		if slices.ContainsFunc(paths[:i], sharesName) {
			continue
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst = append(jsonl.AppendString(dst, []byte(path[0])), ':'); len(path) == 1 {
			dst = jsonl.AppendValue(dst, fields[i].Value)
			continue
		}
		var within []row.Field
		var rests [][]string
		for j, other := range paths {
			if sharesName(other) && len(other) > 1 {
				within, rests = append(within, fields[j]), append(rests, other[1:])
			}
		}
		dst = appendAtPaths(dst, within, rests)
	}
	return append(dst, '}')
}
