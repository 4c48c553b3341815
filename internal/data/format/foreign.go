package format

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/spec"
)

// headSize is how much of a file is looked at to tell what it is.
const headSize = 512

// foreign is a kind of file that would be nonsense if it were read as text.
type foreign struct {
	name   string
	suffix string
	magic  string
	at     int
	advice string
}

const export = "export it as text, CSV or JSON Lines"

var foreigners = []foreign{
	{"a Parquet", ".parquet", "PAR1", 0, "give --format parquet"},
	{"an ORC", ".orc", "ORC", 0, export},
	{"an Avro", ".avro", "Obj\x01", 0, export},
	{"a SequenceFile", "", "SEQ", 0, export},
	{"an LZO", ".lzo", "\x89LZO", 0, "pack it with gzip or zstd instead"},
	{"a zip", ".zip", "PK\x03\x04", 0, "unzip it, or export it as CSV if it is a spreadsheet"},
	{"a tar", ".tar", "ustar", 257, "unpack it, and give its folder as the input"},
	// Its little-endian BOM starts with UTF-16's.
	{"a UTF-32", "", "\xff\xfe\x00\x00", 0, "save it as UTF-8"},
	{"a UTF-32", "", "\x00\x00\xfe\xff", 0, "save it as UTF-8"},
	{"a 7z", "", "7z\xbc\xaf\x27\x1c", 0, "unpack it, and give its folder as the input"},
	{"a RAR", "", "Rar!\x1a\x07", 0, "unpack it, and give its folder as the input"},
	{"a compress (.Z)", "", "\x1f\x9d", 0, "unpack it first, as with gzip -dc"},
	{"an lzip", "", "LZIP\x01", 0, "unpack it first, as with lzip -dc"},
	{"an LZMA", ".lzma", "\x5d\x00\x00\x80\x00", 0, "unpack it first, as with xz -dc"},
	{"an SQLite", "", "SQLite format 3\x00", 0, export},
	{"an Arrow", "", "ARROW1\x00\x00", 0, export},
	{"an Excel or Word", "", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 0, export},
}

// packedFile is a file in a codec that we read, but only if its suffix says so.
type packedFile struct {
	name, suffix string
	magic        string
	at           int
	unpack       string // a command
}

var packedFiles = []packedFile{
	{"a gzip", ".gz", "\x1f\x8b\x08", 0, "gzip -dc"},
	{"a zstd", ".zst", "\x28\xb5\x2f\xfd", 0, "zstd -dc"},
	{"a zstd", ".zst", "\x50\x2a\x4d\x18\x04\x00\x00\x00", 0, "zstd -dc"}, // pzstd starts with a skippable frame
	{"a bzip2", ".bz2", "1AY&SY", 4, "bzip2 -dc"},
	{"an xz", ".xz", "\xfd7zXZ\x00", 0, "xz -dc"},
	{"an lz4", ".lz4", codec.LZ4FrameMagic, 0, "lz4 -dc"},
	{"an lz4", ".lz4", codec.LZ4LegacyMagic, 0, "lz4 -dc"},
	{"a Snappy", ".snappy", codec.SnappyStreamMagic + "sNaPpY", 0, "s2d -c"},
}

// PipeName is how the name of an input begins that was read from standard input or another pipe.
const PipeName = "(standard input"

func (p packedFile) refuse(name string) error {
	advice := "end its name in " + p.suffix
	// A pipe has no name to change, and a file that was packed twice has its suffix already.
	if strings.HasPrefix(name, PipeName) || codec.Of(name) != nil {
		advice = "unpack it first, as with " + p.unpack
	}
	return foreign{name: p.name, advice: advice}.refuse(spec.CauseData, name)
}

func (f foreign) refuse(cause spec.Cause, name string) error {
	return spec.Failf(cause, "%s is %s file, which cannot be read as text: %s", name, f.name, f.advice)
}

// refuseByName refuses a file whose suffix says that it is not text.
func refuseByName(name string, cause spec.Cause) error {
	suffix := path.Ext(name)
	for _, f := range foreigners {
		if f.suffix != "" && strings.EqualFold(suffix, f.suffix) {
			return f.refuse(cause, name)
		}
	}
	return nil
}

// RefuseForeignOutput refuses a name for an output file whose suffix promises a format that cannot be written.
func RefuseForeignOutput(name string) error {
	if refuseByName(name, spec.CauseRequest) == nil {
		return nil
	}
	return spec.Failf(spec.CauseRequest, "--output-file cannot write a %s file: end its name in .csv, .tsv, .jsonl, .parquet or .txt", path.Ext(name))
}

// refuseByHead refuses a file whose first bytes say that it is not text.
func refuseByHead(name string, head []byte) error {
	head = head[:min(len(head), headSize)]
	for _, f := range foreigners {
		if hasMagic(head, f.magic, f.at) {
			return f.refuse(spec.CauseData, name)
		}
	}
	for _, p := range packedFiles {
		if hasMagic(head, p.magic, p.at) {
			return p.refuse(name)
		}
	}
	return nil
}

// hasMagic reports whether head has a magic number at that offset. A text may well begin with ORC or SEQ, so a magic
// number that is valid text counts only if head also has a control character.
func hasMagic(head []byte, magic string, at int) bool {
	return len(head) > at && bytes.HasPrefix(head[at:], []byte(magic)) && (!utf8.ValidString(magic) || slices.ContainsFunc(head, isControl))
}

func isControl(b byte) bool { return b < '\t' || b > '\r' && b < 0x1b }
