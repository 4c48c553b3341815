package csv

import "github.com/shuffled/shuffled/internal/data/row"

// AppendWithout appends a row without some of its fields, and does not parse it again. The fields are given by the values
// that the parser took from this very row, in the order of their columns.
//
// It reports false if a value does not show where its field is, because it is null or was unescaped, and if what remains
// would be read as a blank row. The caller must then split the row with Parser.Fields.
func (d *Dialect) AppendWithout(dst, data []byte, values []row.Value) (_ []byte, ok bool) {
	if len(d.Separator) > 1 || d.Escape != 0 || d.Spaced {
		return dst, false
	}
	start, kept := len(dst), 0
	for _, value := range values {
		// If the value lies in the row, both end where their buffer does, so their capacities tell how far apart they start.
		from := cap(data) - cap(value.Bytes)
		to := from + len(value.Bytes)
		if from < kept || from == to || to > len(data) || &data[from] != &value.Bytes[0] {
			return dst[:start], false
		}
		if from > 0 && data[from-1] != d.Separator[0] {
			from, to = from-1, to+1 // It is quoted.
		}
		if from > kept {
			dst = append(dst, data[kept:from]...)
		}
		kept = to + 1
	}
	if kept <= len(data) {
		dst = append(dst, data[kept:]...)
	} else if len(dst) > start {
		dst = dst[:len(dst)-1] // The last field goes with the separator before it.
	}
	if isBlank(dst[start:], d.Separator[0]) {
		return dst[:start], false
	}
	return dst, true
}
