// Package hive spells and parses the names of Hive's COL=VALUE folders, as DuckDB, pyarrow and Spark do. Everything here is
// safe for concurrent use.
package hive

import (
	"net/url"
	"strings"

	"github.com/shuffled/shuffled/internal/data/row"
)

// null stands for a null value in a folder's name.
const null = "__HIVE_DEFAULT_PARTITION__"

// Prefix returns what the names of a column's folders start with. As in Hive, few characters of the column's name are
// escaped, since not every reader decodes it. A leading _ or . is, because readers pass over such folders.
func Prefix(column string) string {
	var name []byte
	for i, c := range []byte(column) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 || i == 0 && (c == '_' || c == '.') {
			name = appendEscaped(name, c)
		} else {
			name = append(name, c)
		}
	}
	return string(name) + "="
}

// AppendValue appends a value as a folder's name spells it: percent-encoded, except for ASCII letters, digits and -_.~
func AppendValue(dst []byte, value row.Value) []byte {
	if value.Kind == row.Null {
		return append(dst, null...)
	}
	if string(value.Bytes) == null { // Text that only looks like the marker.
		return append(appendEscaped(dst, null[0]), null[1:]...)
	}
	copied := 0
	for i, c := range value.Bytes {
		if !unreserved[c] {
			dst, copied = appendEscaped(append(dst, value.Bytes[copied:i]...), c), i+1
		}
	}
	return append(dst, value.Bytes[copied:]...)
}

// unreserved marks the bytes that stand for themselves in a value.
var unreserved = func() (table [256]bool) {
	for _, c := range "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_.~" {
		table[c] = true
	}
	return table
}()

func appendEscaped(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&15])
}

// IsFolder reports whether a folder's name has the form COL=VALUE.
func IsFolder(name string) bool { return strings.IndexByte(name, '=') > 0 }

// Fields returns the columns that the folders in a file's path give it, outermost first. Each is null or row.Text.
func Fields(path string) []row.Field {
	var fields []row.Field
	for name := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		if !IsFolder(name) {
			continue
		}
		column, value, _ := strings.Cut(name, "=")
		field := row.Field{Name: unescape(column)}
		if value != null {
			field.Value = row.Value{Kind: row.Text, Bytes: unescape(value)}
		}
		fields = append(fields, field)
	}
	return fields
}

// unescape leaves a name alone if it is not valid percent-encoding, such as 100%.
func unescape(text string) []byte {
	if plain, err := url.PathUnescape(text); err == nil {
		return []byte(plain)
	}
	return []byte(text)
}
