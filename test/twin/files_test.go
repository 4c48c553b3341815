package twin

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/shuffled/shuffled/test/clustertest"
)

// write spreads a table over one or more files in a folder, and notes how each row was spelt.
// The first file has the table's order of columns, and the others may have another.
func (d dice) write(c *clustertest.Cluster, dir string, t *table) {
	files, rest := pick(d, 1, 1, 2, 4), t.rows
	for i := range files {
		rows, names, ending := rest, t.names, pick(d, "\n", "\n", "\r\n")
		if i < files-1 && len(rest) > 0 {
			rows = rest[:1+d.IntN(len(rest))]
		}
		if rest = rest[len(rows):]; i > 0 && d.oneIn(2) {
			names = slices.Clone(names)
			d.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		var content strings.Builder
		if t.hasHeader() {
			content.WriteString(strings.Join(names, t.separator) + ending)
		}
		for at := range rows {
			// JSON's columns are known from its rows, so the first has them all.
			raw := d.spell(t, names, rows[at], i+at > 0)
			if content.WriteString(raw + ending); !t.hasHeader() || slices.Equal(names, t.names) {
				rows[at].raw = raw
			}
		}
		codec := pick(d, "", "", "", "", ".gz", ".zst")
		c.Write(fmt.Sprintf("%s/%d.%s%s", dir, i, t.format, codec), compress(codec, content.String()))
	}
}

func (t *table) hasHeader() bool { return t.format == "csv" || t.format == "tsv" }

func (d dice) spell(t *table, names []string, r record, sparse bool) string {
	var fields []string
	for _, name := range names {
		c := r.cells[name]
		switch spelt := c.text; {
		case t.format == "text":
			return spelt
		case t.hasHeader():
			if strings.ContainsAny(spelt, "\"\r\n"+t.separator) || d.oneIn(10) {
				spelt = `"` + strings.ReplaceAll(spelt, `"`, `""`) + `"`
			}
			fields = append(fields, spelt)
		case c.kind != null || !sparse || d.oneIn(2):
			fields = append(fields, fmt.Sprintf("%q:%s%s", name, pick(d, "", " "), d.spellJSON(c)))
		}
	}
	if t.hasHeader() {
		return strings.Join(fields, t.separator)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

var escapeMore = strings.NewReplacer("é", `\u00e9`, "😀", `\ud83d\ude00`, "hot", `h\u006Ft`).Replace

func (d dice) spellJSON(c cell) string {
	quoted, _ := json.Marshal(c.text)
	switch {
	case c.kind == null:
		return "null"
	case c.kind != text:
		return c.text
	case d.oneIn(3):
		return escapeMore(string(quoted))
	}
	return string(quoted)
}

func compress(codec, content string) string {
	var packed bytes.Buffer
	switch codec {
	case ".gz":
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(content))
		_ = w.Close()
	case ".zst":
		w, _ := zstd.NewWriter(&packed, zstd.WithZeroFrames(true))
		_, _ = w.Write([]byte(content))
		_ = w.Close()
	default:
		return content
	}
	return packed.String()
}

// read returns the rows of an output's parts. It is told the format, and the columns that lines of text have.
func read(t *testing.T, parts map[string]string, like table) table {
	t.Helper()
	got := table{format: like.format}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		rest := parts[name]
		if !strings.HasPrefix(name, "part-") || rest == "" {
			continue
		}
		if !strings.HasSuffix(rest, "\n") {
			t.Fatalf("%s does not end in a line break", name)
		}
		if like.hasHeader() {
			got.names, _, rest = cutRow(rest, like.separator[0])
		}
		for rest != "" {
			r := record{cells: map[string]cell{}}
			var fields []string
			names := like.names
			if like.hasHeader() {
				fields, r.raw, rest = cutRow(rest, like.separator[0])
				names = got.names
			} else if r.raw, rest, _ = strings.Cut(rest, "\n"); like.format == "jsonl" {
				r.cells, names = readObject(t, r.raw), nil
			} else {
				fields = strings.Split(r.raw, "\t")
			}
			if len(fields) != len(names) || like.hasHeader() && strings.Trim(r.raw, like.separator+" \t") == "" {
				t.Fatalf("%s has the row %q, under the columns %q", name, r.raw, names)
			}
			for i, value := range fields {
				if like.format == "text" {
					value = unescape(value)
				}
				r.cells[names[i]] = cell{field, value}
			}
			got.rows = append(got.rows, r)
		}
	}
	return got
}

var unescape = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r").Replace

// cutRow reads a row of CSV. Package encoding/csv would not do, since it changes CRLF within quotes.
func cutRow(data string, separator byte) (fields []string, raw, rest string) {
	var value []byte
	for i, quoted := 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && strings.HasPrefix(data[i:], `""`):
			value, i = append(value, c), i+1
		case c == '"':
			quoted = !quoted
		case !quoted && c == '\n':
			return append(fields, string(value)), data[:i], data[i+1:]
		case !quoted && c == separator:
			fields, value = append(fields, string(value)), nil
		default:
			value = append(value, c)
		}
	}
	return nil, data, ""
}

func readObject(t *testing.T, line string) map[string]cell {
	t.Helper()
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &members); err != nil {
		t.Fatalf("%q is no JSON object: %v", line, err)
	}
	cells := map[string]cell{}
	for name, raw := range members {
		c := cell{number, string(raw)}
		if c.text == "null" {
			continue
		} else if json.Unmarshal(raw, &c.text) == nil {
			c.kind = text
		}
		cells[name] = c
	}
	return cells
}

// hasDoubtfulQuotes reports whether some of a TSV table's lines might be whole rows if its quotes were text.
// Such a file is refused unless --quote is given.
func (t *table) hasDoubtfulQuotes() bool {
	return t.format == "tsv" && slices.ContainsFunc(t.rows, func(r record) bool {
		var all string
		for _, c := range r.cells {
			all += c.text
		}
		return strings.Contains(all, "\n") && strings.Count(all, "\t") >= len(t.names)-1
	})
}
