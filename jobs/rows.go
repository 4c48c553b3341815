package jobs

import (
	"fmt"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/internal/codec"
)

// CSV reads rows into a struct. Each field takes the column that its `shuffled:"name"` tag, its json tag or its own
// name gives, whatever the case, spaces, hyphens and underscores; other columns are ignored, and so is a field that is
// named "-". Fields are strings, numbers, booleans, times, durations, types with an UnmarshalText method, or pointers
// to these, which an empty cell leaves nil. A cell that does not fit its field makes a bad record.
//
// The user may choose tsv or jsonl instead with --format. An object's members are then its cells, and one that is null
// or absent is empty. A file in which no member matches any field fails the job.
func CSV[T any]() Files[T] {
	rows := rowsOf(spec.CSV, readMembers[T])
	cells, err := codec.Cells(new(T))
	for _, cell := range cells {
		rows.from.Columns = append(rows.from.Columns, cell.Name)
	}
	rows.from.err = err
	return rows
}

// JSONLines reads one JSON value from each line that is not blank, as [encoding/json.Unmarshal] does, and so by json tags alone.
// A float also takes NaN, Infinity and -Infinity, which Python writes. A line that does not fit T is a bad record, and a
// file in which no member matches any field of T fails the job. The user may choose csv or tsv instead with --format; see [CSV].
func JSONLines[T any]() Files[T] { return rowsOf(spec.JSONL, readValues[T]) }

// Parquet reads each row of Parquet files into a T, as [JSONLines] would read the row as a JSON object. Dates and times are
// ISO text, so a [time.Time] takes a timestamp that is in UTC. Use [encoding/json.Number] to keep a decimal's digits.
func Parquet[T any]() Files[T] { return rowsOf(spec.Parquet, readValues[T]) }

func rowsOf[T any](usual string, readJSON func(*attempt, func(T) bool)) Files[T] {
	return files(spec.InputFormat{Kind: usual}, func(a *attempt, yield func(T) bool) {
		switch kind := a.input.Format.Kind; kind {
		case spec.CSV, spec.TSV:
			readTable(a, yield)
		case spec.JSONL, spec.Parquet:
			readJSON(a, yield)
		default:
			a.must(spec.Failf(spec.CauseRequest, "this job reads rows: --format must be csv, tsv, jsonl or parquet, not %s", kind))
		}
	})
}

func cellsOf[T any](a *attempt, record *T) []codec.Cell {
	cells, err := codec.Cells(record)
	if err != nil {
		a.must(spec.Failf(spec.CauseRequest, "%v", err))
	}
	return cells
}

func readTable[T any](a *attempt, yield func(T) bool) {
	var record T
	cells := cellsOf(a, &record)
	a.input.Select(format.Selection{Find: func(path string, header []string) ([]int, error) { return findColumns(cells, header, path) }})
	for block := range a.blocks {
		for block.Next() {
			a.at(block.Offset())
			if err := parseRow(cells, block.Values()); err != nil {
				a.reject(err)
			} else if !yield(record) {
				return
			}
		}
	}
}

func parseRow(cells []codec.Cell, values []row.Value) error {
	for i, cell := range cells {
		if err := cell.Parse(string(values[i].Bytes)); err != nil {
			return fmt.Errorf("column %s: %w", cell.Name, err)
		}
	}
	return nil
}

// findColumns returns each cell's position in a file's header.
func findColumns(cells []codec.Cell, header []string, file string) ([]int, error) {
	var columns []int
	for _, cell := range cells {
		switch found := row.Find(header, cell.Name); len(found) {
		case 0:
			return nil, spec.Failf(spec.CauseData, "%s has no column %q: its header reads %.60q. "+
				"If another character separates its fields, give --separator; if lines stand above its header, --skip-lines",
				file, cell.Name, header[:min(len(header), 30)])
		case 1:
			columns = append(columns, found[0])
		default:
			return nil, spec.Failf(spec.CauseData, "%s has %d columns that could be %q: rename all but one", file, len(found), cell.Name)
		}
	}
	return columns, nil
}
