package table

import (
	"fmt"
	"regexp"

	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/exec/task"
)

// grepping copies the rows that match. A row of CSV or TSV is matched as a line of its values, with tabs between
// them, so that the pattern need not know how the file quotes them.
type grepping struct {
	Copy    copying
	Pattern string
	Invert  bool
	// Slots are those of all the columns of CSV or TSV.
	Slots []int
}

// pattern returns grep's regular expression.
func (o *Options) pattern() string {
	pattern := o.Pattern
	if o.Fixed {
		pattern = regexp.QuoteMeta(pattern)
	}
	if o.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	return pattern
}

func planGrep(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	w := grepping{Pattern: p.pattern(), Invert: p.Invert}
	if s.Form.isCSV() || s.Form.isParquet() {
		w.Slots = s.everySlot()
	}
	w.Copy.Result, err = p.planResult(s)
	w.Copy.Scan = s.scan
	return []stage{{work: w}}, err
}

func (w grepping) code(c *task.Context) (*task.Step, error) {
	pattern, err := regexp.Compile(w.Pattern)
	if err != nil {
		return nil, fmt.Errorf("grep: %w", err)
	}
	return w.Copy.Result.To.nameParts(c, &task.Step{MapOnly: func(c *task.Context, in *task.Input, out *task.Output) error {
		write := w.Copy.Result.writeTo(out)
		var line []byte
		return w.Copy.Scan.run(c, in, func(r *rows) error {
			text := r.bytes
			if w.Slots != nil {
				line = line[:0]
				for _, slot := range w.Slots {
					line = append(block.AppendEscaped(line, r.values[slot].Bytes), '\t')
				}
				text = line[:len(line)-1]
			}
			if pattern.Match(text) == w.Invert {
				return nil
			}
			return write(r)
		})
	}}), nil
}
