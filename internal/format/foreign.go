package format

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/api"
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
	{"a Parquet", ".parquet", "PAR1", 0, export},
	{"an ORC", ".orc", "ORC", 0, export},
	{"an Avro", ".avro", "Obj\x01", 0, export},
	{"a SequenceFile", "", "SEQ", 0, export},
	{"an LZO", ".lzo", "\x89LZO", 0, "pack it with gzip or zstd instead"},
	{"a zip", ".zip", "PK\x03\x04", 0, "unzip it, or export it as CSV if it is a spreadsheet"},
	{"a tar", ".tar", "ustar", 257, "unpack it, and give its folder as the input"},
	// Its little-endian BOM starts with UTF-16's.
	{"a UTF-32", "", "\xff\xfe\x00\x00", 0, "save it as UTF-8"},
	{"a UTF-32", "", "\x00\x00\xfe\xff", 0, "save it as UTF-8"},
	{"a gzip", "", "\x1f\x8b\x08", 0, "end its name in .gz"},
	{"a zstd", "", "\x28\xb5\x2f\xfd", 0, "end its name in .zst"},
	{"a bzip2", "", "1AY&SY", 4, "end its name in .bz2"},
	{"an xz", "", "\xfd7zXZ\x00", 0, "end its name in .xz"},
}

func (f foreign) refuse(cause api.Cause, name string) error {
	return api.Failf(cause, "%s is %s file, which cannot be read as text: %s", name, f.name, f.advice)
}

// refuseByName refuses a file whose suffix says that it is not text.
func refuseByName(name string, cause api.Cause) error {
	suffix := path.Ext(name)
	for _, f := range foreigners {
		if f.suffix != "" && strings.EqualFold(suffix, f.suffix) {
			return f.refuse(cause, name)
		}
	}
	return nil
}

// refuseByHead refuses a file whose first bytes say that it is not text. A text may well begin
// with ORC or SEQ, so it takes a control character too.
func refuseByHead(name string, head []byte) error {
	head = head[:min(len(head), headSize)]
	for _, f := range foreigners {
		if len(head) > f.at && bytes.HasPrefix(head[f.at:], []byte(f.magic)) && slices.ContainsFunc(head, isControl) {
			return f.refuse(api.CauseData, name)
		}
	}
	return nil
}

func isControl(b byte) bool { return b < '\t' || b > '\r' && b < 0x1b }
