package csv

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/shuffled/shuffled/internal/data/row"
)

// sampleRows is how many rows are read to judge a dialect and find the header.
const sampleRows = 64

// fit says how well a dialect explains the top of a file. The best comes first.
type fit int

const (
	fitsWholly fit = iota
	fitsUnderTitle
	fitsMostRows
	fitsAsOneColumn
	fitsUnderWordyTitle
	fitsUnderDoubtfulTitle
	fitsBadly
)

// reading is a file's first rows, parsed in one candidate dialect.
type reading struct {
	dialect Dialect
	rows    []sampleRow // without the blank ones
	// headerAt is the position of the header among the rows, and width the number of its columns.
	headerAt, width int
	fit             fit
}

type sampleRow struct {
	start, end int // in the file, with the line ending
	fields     []span
	cells      []string // the fields' values, without the spaces around them
	filled     int      // the number of fields up to the last that is not blank
	err        error
}

// read samples a file in a dialect, to which it adds the spacing and the escape that the file shows.
func read(d Dialect, top []byte, start int, atEOF bool, hints Hints) *reading {
	if d.Escape == 0 && d.Quote != 0 && bytes.Contains(top, []byte{'\\', d.Quote}) {
		escaped := d
		if escaped.Escape = '\\'; !d.quotesSoundly(top[start:], atEOF) && escaped.quotesSoundly(top[start:], atEOF) {
			d = escaped
		}
	}
	r := &reading{dialect: d}
	r.sample(top, start, atEOF, hints)
	if len(r.rows) > 0 && r.isSpaced(top) {
		r.dialect.Spaced = true
		r.sample(top, start, atEOF, hints)
	}
	return r
}

// quotesSoundly reports whether every quoted field of data ends where a field may end.
func (d *Dialect) quotesSoundly(data []byte, atEOF bool) bool {
	var fields []span
	for len(data) > 0 {
		var length int
		var err error
		if fields, length, err = d.split(fields[:0], data, atEOF); err != nil {
			return errors.Is(err, errIncomplete)
		}
		data = data[length:]
	}
	return true
}

// isSpaced reports whether the header has a space after every separator. Then those in the rows are not data either.
func (r *reading) isSpaced(top []byte) bool {
	header := r.rows[r.headerAt]
	return r.dialect.Separator != "\t" && r.dialect.Separator != " " && header.filled > 1 &&
		!slices.ContainsFunc(header.fields[1:header.filled], func(f span) bool { return f.start == f.end || top[header.start+f.start] != ' ' })
}

func (r *reading) sample(top []byte, at int, atEOF bool, hints Hints) {
	var scratch row.Batch
	for r.rows = nil; at < len(top) && len(r.rows) < sampleRows; {
		d, data := r.dialect, top[at:]
		d.Nulls = nil
		fields, length, err := d.split(nil, data, atEOF)
		if errors.Is(err, errIncomplete) {
			break
		}
		if err != nil {
			var unquotedErr error
			fields, length, unquotedErr = d.unquoted().split(nil, data, true)
			if d.QuoteUnsure {
				err = unquotedErr
			}
		}
		sample := sampleRow{start: at, end: at + length, fields: fields, filled: filled(fields, data), err: err}
		for _, f := range fields {
			sample.cells = append(sample.cells, strings.TrimSpace(string(d.value(data[f.start:f.end], f.quoted, &scratch).Bytes)))
		}
		if sample.filled > 0 {
			r.rows = append(r.rows, sample)
		}
		if at += length; length == 0 {
			break
		}
	}
	if len(r.rows) > 0 {
		r.judge(hints)
	}
}

// judge finds the header among the rows, and how well the rest fit it.
func (r *reading) judge(hints Hints) {
	r.headerAt = 0
	if !hints.Header && !hints.NoHeader {
		r.headerAt = r.findHeader()
	}
	header, below := r.rows[r.headerAt], r.rows[r.headerAt+1:]
	if r.width = header.filled; hints.NoHeader || r.headerAt == 0 && hints.Header && r.usualWidth() == len(header.fields) {
		r.width = len(header.fields)
	}
	misfits := 0
	for _, row := range below {
		if row.err != nil || len(row.fields) < r.width || row.filled > r.width {
			misfits++
		}
	}
	switch {
	case header.err != nil || 2*misfits > len(below):
		r.fit = fitsBadly
	case r.headerAt > 0:
		r.fit = r.judgeTitle(hints.Names)
	case r.width == 1:
		r.fit = fitsAsOneColumn
	case misfits > 0:
		r.fit = fitsMostRows
	default:
		r.fit = fitsWholly
	}
}

// usualWidth returns the median number of filled fields in the rows below the first. At least two of those rows are that wide.
func (r *reading) usualWidth() int {
	var widths []int
	for _, row := range r.rows[1:] {
		widths = append(widths, row.filled)
	}
	if len(widths) < 2 {
		return 0
	}
	slices.Sort(widths)
	return widths[min(len(widths)/2, len(widths)-2)]
}

// findHeader returns the position of the first row that is as wide as most, and so stands below any title.
func (r *reading) findHeader() int {
	if len(r.rows) > 2 && namesGroups(r.rows[0], r.rows[1]) {
		return 1
	}
	usual := r.usualWidth()
	return slices.IndexFunc(r.rows, func(row sampleRow) bool { return row.filled >= usual })
}

// namesGroups detects a spreadsheet's two-row header: upper has the empty fields that merged cells leave, and lower has only names.
func namesGroups(upper, lower sampleRow) bool {
	first := slices.IndexFunc(upper.cells, func(cell string) bool { return cell != "" })
	isNoName := func(cell string) bool { return strings.IndexFunc(cell, unicode.IsLetter) != 0 }
	return first >= 0 && slices.Contains(upper.cells[first:upper.filled], "") && len(lower.cells) == len(upper.cells) &&
		!slices.ContainsFunc(lower.cells, isNoName)
}

// judgeTitle rates how likely the rows above the header are to be a title. They might instead be a header with too few
// names, and then treating them as a title would lose the first row of data.
func (r *reading) judgeTitle(expected []string) fit {
	header, above := r.rows[r.headerAt], r.rows[r.headerAt-1]
	words := 0 // in the title, if each of its lines is a single cell
	for _, title := range r.rows[:r.headerAt] {
		cells := slices.DeleteFunc(slices.Clone(title.cells), func(cell string) bool { return cell == "" })
		if words += len(strings.Fields(strings.Join(cells, " "))); len(cells) > 1 {
			words = 0
			break
		}
	}
	switch {
	case holdsAny(header.cells, expected):
		return fitsUnderTitle
	case slices.ContainsFunc(header.cells, isDatum):
		return fitsUnderDoubtfulTitle
	case above.end < header.start || r.namesData():
		return fitsUnderTitle
	case words > 1 || words == 1 && r.width > 2:
		return fitsUnderWordyTitle
	}
	return fitsUnderDoubtfulTitle
}

func holdsAny(cells, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && row.Find(cells, name) != nil })
}

// looksLikeData reports whether the row that should be the header holds numbers or dates, as the rows below it do.
func (r *reading) looksLikeData(expected []string) bool {
	header := r.rows[r.headerAt]
	return slices.ContainsFunc(header.cells, isDatum) && !r.namesData() && !holdsAny(header.cells, expected)
}

// namesData reports whether the header has a word above a column of numbers or dates.
func (r *reading) namesData() bool {
	for i, name := range r.rows[r.headerAt].cells[:r.width] {
		data, others := 0, 0
		for _, below := range r.rows[r.headerAt+1:] {
			if i < len(below.cells) && isDatum(below.cells[i]) {
				data++
			} else if i < len(below.cells) && below.cells[i] != "" {
				others++
			}
		}
		if name != "" && !isDatum(name) && !slices.Contains(r.dialect.Nulls, name) && data > others {
			return true
		}
	}
	return false
}

// isDatum reports whether a cell is a number, a date or a time, in any of the usual spellings.
var isDatum = regexp.MustCompile(`^[-+$€£]?\.?\d[-+\d.,/: TZeE%]*$`).MatchString
