package progress

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/text/width"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/csv"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// A result is shown as an aligned table only up to these sizes.
const alignedRows, alignedBytes = 200, 64 << 10

// PrintResult writes the parts in a folder as one stream. On a terminal, which must not obey what they hold, control
// characters are made visible, and a short result in CSV or TSV is an aligned table if that fits the terminal's width.
// It is no error if the reader goes away, as under `| head`.
func PrintResult(out io.Writer, dir string) error {
	terminalWidth, isTerminal := columns(out)
	if !isTerminal {
		if err := joinParts(out, dir); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	}
	// Only parts with these names have a header.
	if parts, _ := filepath.Glob(filepath.Join(dir, "part-[mr]-*.[ct]sv")); parts != nil {
		var short shortResult
		if joinParts(&short, dir) == nil {
			if table := aligned(short.text, terminalWidth); table != "" {
				_, err := io.WriteString(out, table)
				return err
			}
		}
	}
	return printable.Stream(out, func(out io.Writer) error { return joinParts(out, dir) })
}

// shortResult takes no more than alignedBytes.
type shortResult struct{ text []byte }

func (s *shortResult) Write(data []byte) (int, error) {
	if len(s.text)+len(data) > alignedBytes {
		return 0, io.ErrShortWrite
	}
	s.text = append(s.text, data...)
	return len(data), nil
}

// aligned lays out CSV or TSV in columns, with numbers on the right. It returns "" if that takes too many or too wide lines.
func aligned(text []byte, room int) string {
	cells := cellsOf(text)
	if cells == nil {
		return ""
	}
	lines := make([]string, len(cells)+1)
	for column := range cells[0] {
		widest, numbers := 0, true
		for i, record := range cells {
			widest = max(widest, widthOf(record[column]))
			numbers = numbers && (i == 0 || record[column] == "" || row.IsNumber([]byte(record[column])))
		}
		for i, record := range cells {
			cell, padding := record[column], strings.Repeat(" ", widest-widthOf(record[column]))
			if numbers {
				cell, padding = padding+cell, ""
			}
			lines[i+min(i, 1)] += cell + padding + "  " // The second line is the rule under the header.
		}
		lines[1] += strings.Repeat("-", widest) + "  "
	}
	if len(lines[1])-2 > room {
		return ""
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ") + "\n"
	}
	return strings.Join(lines, "")
}

// cellsOf returns the header and the rows of a table as printable text, or nil.
func cellsOf(text []byte) (cells [][]string) {
	header, err := csv.Detect(text, true, csv.Hints{Dialect: csv.Standard(","), Header: true})
	if err != nil || header == nil || bytes.Count(text, []byte("\n")) > alignedRows+1 {
		return nil
	}
	batch, names := row.Batch{Width: len(header.Names)}, make([]string, len(header.Names))
	positions := make([]int, batch.Width)
	for i, name := range header.Names {
		positions[i], names[i] = i, printable.Line(name)
	}
	if _, bad := csv.NewParser(header.Dialect, batch.Width, positions).Parse(&batch, text[header.Length:], len(text), 0, true); bad != nil {
		return nil
	}
	cells = append(cells, names)
	for i := range batch.Len() {
		var record []string
		for _, value := range batch.ValuesOf(i) {
			record = append(record, printable.Line(string(value.Bytes)))
		}
		cells = append(cells, record)
	}
	return cells
}

// widthOf returns the number of a terminal's columns that text takes.
func widthOf(text string) (n int) {
	for _, char := range text {
		if kind := width.LookupRune(char).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n += 2
		} else if !unicode.Is(unicode.Mn, char) {
			n++
		}
	}
	return n
}

// joinParts writes the parts in a folder in order, decompressed, with only one header.
func joinParts(w io.Writer, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	joiner := format.NewJoiner(w)
	for _, entry := range entries {
		if strings.IndexAny(entry.Name(), "_.") == 0 {
			continue
		}
		part, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		err = joiner.Add(entry.Name(), part)
		part.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
