package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// textTable prints aligned columns. It escapes control characters in cells.
type textTable struct{ writer *tabwriter.Writer }

func newTable(titles ...string) textTable {
	t := textTable{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	t.row(titles...)
	return t
}

func (t textTable) row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = printable.Line(cell); cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
}

func (t textTable) print() error { return t.writer.Flush() }

func fraction(tasks spec.Tasks) string { return fmt.Sprintf("%d/%d", tasks.Done, tasks.Total) }
