package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// table prints aligned columns. Its cells may hold anything.
type table struct{ writer *tabwriter.Writer }

func newTable(titles ...string) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	t.row(titles...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = printable.Line(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
}

func (t table) print() error { return t.writer.Flush() }

func fraction(tasks spec.Tasks) string { return fmt.Sprintf("%d/%d", tasks.Done, tasks.Total) }

func elapsed(start, end time.Time) string {
	if end.IsZero() {
		end = time.Now()
	}
	return printable.Duration(max(0, end.Sub(start)))
}
