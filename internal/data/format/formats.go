package format

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/spec"
)

// A fileFormat is one entry in the list of formats.
type fileFormat struct {
	// kind is the format's name in a job's description, and in --format.
	kind string
	// suffixes select the format for a file. The first is added to the names of parts.
	suffixes []string
	// binary says that the format is not text: it has no lines, character set or header for the planner to inspect.
	binary bool
	// whole says that a file cannot be cut into pieces.
	whole bool
	// open starts reading a piece. It may return io.EOF if the piece has no record.
	open func(*Reader, Piece) (nextFunc, error)
}

// nextFunc returns the next block of an open piece, or io.EOF.
type nextFunc func() (*Block, error)

// formats lists every file format. To add one, put its parser and writer in a package beside csv and jsonl, and add an
// entry here whose open function hands the parser's rows to the Reader, as openJSONL does.
func formats() []fileFormat {
	return []fileFormat{
		{kind: spec.Text, open: (*Reader).openLines},
		{kind: spec.CSV, suffixes: []string{".csv"}, open: (*Reader).openCSV},
		{kind: spec.TSV, suffixes: []string{".tsv"}, open: (*Reader).openCSV},
		{kind: spec.JSONL, suffixes: []string{".jsonl", ".ndjson"}, open: (*Reader).openJSONL},
		{kind: spec.Parquet, suffixes: []string{".parquet"}, binary: true, open: (*Reader).openParquet},
		{kind: spec.Pairs, binary: true, open: (*Reader).openPairs},
		{kind: spec.Fixed, binary: true, open: (*Reader).openFixed},
		{kind: spec.Raw, binary: true, whole: true, open: (*Reader).openRaw},
	}
}

// formatOf returns the format of a kind, where "" means text. An unknown kind gives an entry whose open is nil.
func formatOf(kind string) fileFormat {
	for _, f := range formats() {
		if f.kind == cmp.Or(kind, spec.Text) {
			return f
		}
	}
	return fileFormat{}
}

// KindOf returns the kind that a file's suffix names, or "". It ignores case, and a codec's suffix at the end.
func KindOf(name string) string {
	suffix := strings.ToLower(path.Ext(withoutCodec(name)))
	for _, f := range formats() {
		if slices.Contains(f.suffixes, suffix) {
			return f.kind
		}
	}
	return ""
}

func withoutCodec(name string) string {
	if codec.Of(name) != nil {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// kindNames lists, for a message, the formats that users can ask for.
func kindNames() string {
	names := []string{spec.Text}
	for _, f := range formats() {
		if f.suffixes != nil {
			names = append(names, f.kind)
		}
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
