// Package format lists a step's input files, cuts them into splits, and reads a split as blocks of records. Read
// formats.go first: it lists the file formats, and says how to add one. Then plan.go cuts splits, and reader.go reads one,
// with a read_*.go file for each format. The parsers and writers are in the packages below this one.
//
// The functions are safe for concurrent use. A reader or a writer belongs to one goroutine, unless a method says
// otherwise.
package format

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format/block"
	"github.com/shuffled/shuffled/internal/data/format/parquet"
	"github.com/shuffled/shuffled/internal/spec"
)

// ErrMiscut says that the guessed start of a split has proved not to be the start of a row. If a map or a reducer
// ends with it, its step starts again with [spec.InputFormat.ExactCuts] set.
var ErrMiscut = errors.New("a split was cut within a row")

const maxDelimiter = 1 << 10

// CheckInput refuses a format that is unknown or contradicts itself.
func CheckInput(f spec.InputFormat) error {
	refuse := func(format string, args ...any) error { return spec.Failf(spec.CauseRequest, format, args...) }
	switch {
	case f.Kind == spec.BySuffix:
		return CheckInput(settleKind(f, ""))
	case formatOf(f.Kind).open == nil:
		return refuse("unknown --format %q: use %s", f.Kind, kindNames())
	case f.Kind == spec.Fixed && (f.RecordSize < 1 || f.RecordSize > spec.MaxRecordBytes):
		return refuse("a record of fixed size takes 1 byte to %s, not %d bytes", spec.Size(spec.MaxRecordBytes), f.RecordSize)
	case f.SkipLines < 0 || f.LinesPerMap < 0 || f.MaxLineLength < 0:
		return refuse("a number of lines, or their length, cannot be negative")
	case f.SkipLines > 0 && isBinary(f):
		return refuse("--skip-lines does not apply to this job's input, which has no lines")
	case f.Encoding != "" && isBinary(f):
		return refuse("--encoding does not apply to this job's input, which is not text")
	case f.Encoding != "" && encodingNamed(f.Encoding) == nil:
		return refuse("unknown --encoding %q: use an IANA name, such as latin1, windows-1252, shift_jis, gbk or utf-16le", f.Encoding)
	case f.Delimiter != "" && !isLines(f):
		return refuse("--delimiter ends lines of text, and does not apply to %s; for what stands between fields, use --separator", f.Kind)
	case len(f.Delimiter) > maxDelimiter:
		return refuse("--delimiter is longer than the limit of %d bytes", maxDelimiter)
	case !utf8.ValidString(f.Delimiter):
		// A job's description is JSON, which would change such bytes.
		return refuse("--delimiter %q is not UTF-8", f.Delimiter)
	case f.LinesPerMap > 0 && !isLines(f):
		return refuse("a number of lines per map does not apply to %s", f.Kind)
	case hasDialect(f) && !isTable(f.Kind):
		return refuse("--separator, --quote, --escape, --null, --header and --no-header need --format csv or tsv")
	case f.Header != "" && f.Header != spec.HasHeader && f.Header != spec.NoHeader:
		return refuse("a table's header is %s or %s, not %q", spec.HasHeader, spec.NoHeader, f.Header)
	case f.Quote != spec.NoQuote && !isMark(f.Quote, f):
		return refuse("--quote %q must be none, or one ASCII sign that is not the separator", f.Quote)
	case !isMark(f.Escape, f):
		return refuse("--escape %q must be one ASCII sign that is not the separator", f.Escape)
	case utf8.RuneCountInString(f.Separator) > 1 || strings.ContainsAny(f.Separator, "\"\r\n\x00\uFFFD"):
		return refuse("--separator %q must be one character, and neither a quote nor a line's ending", f.Separator)
	}
	return nil
}

// isMark reports whether mark is valid for --quote or --escape: empty, or one visible ASCII character other than the
// separator.
func isMark(mark string, f spec.InputFormat) bool {
	return mark == "" || len(mark) == 1 && mark > " " && mark < "\x7f" && mark != cmp.Or(f.Separator, SeparatorOf(f.Kind))
}

func hasDialect(f spec.InputFormat) bool { return f.Separator+f.Quote+f.Escape+f.Nulls+f.Header != "" }

// settleKind replaces spec.BySuffix by the kind that a file's suffix names. A CSV flag makes a file of unknown suffix CSV,
// and --delimiter makes a CSV or TSV file plain text.
func settleKind(f spec.InputFormat, name string) spec.InputFormat {
	if f.Kind != spec.BySuffix {
		return f
	}
	switch f.Kind = KindOf(name); {
	case f.Kind != "" && f.Verbatim:
		f.Delimiter = "" // It was set for an earlier step whose format was not known yet.
	case f.Kind == "" && hasDialect(f):
		f.Kind = spec.CSV
	case f.Delimiter != "" && f.Kind != spec.JSONL:
		f.Kind = ""
	}
	return f
}

// CheckOutput refuses an unknown kind or codec.
func CheckOutput(f spec.OutputFormat) error {
	if formatOf(f.Kind).open == nil {
		return spec.Failf(spec.CauseRequest, "unknown --output-format %q: use %s", f.Kind, kindNames())
	}
	if f.Kind == spec.Parquet && parquet.CheckCodec(f.Codec) != nil {
		return spec.Failf(spec.CauseRequest, "%v", parquet.CheckCodec(f.Codec))
	}
	_, err := codec.Named(f.Codec)
	return err
}

// PartCodec returns the codec that compresses a part as a whole. Parquet compresses its pages instead.
func PartCodec(f spec.OutputFormat) string {
	if f.Kind == spec.Parquet {
		return ""
	}
	return f.Codec
}

// WriteMemory returns the memory that a format's writer and its codec take.
func WriteMemory(f spec.OutputFormat) int64 {
	if f.Kind == spec.Parquet {
		return parquet.WriteMemory + codec.CompressMemory(f.Codec)
	}
	return codec.CompressMemory(f.Codec)
}

// Suffix returns what a format adds to a part's name, such as .csv.gz.
func Suffix(f spec.OutputFormat) string {
	suffix := ""
	if own := formatOf(f.Kind).suffixes; own != nil {
		suffix = own[0]
	}
	if c, _ := codec.Named(PartCodec(f)); c != nil {
		suffix += c.Suffixes[0]
	}
	return suffix
}

func isTable(kind string) bool         { return kind == spec.CSV || kind == spec.TSV }
func isBinary(f spec.InputFormat) bool { return formatOf(f.Kind).binary }
func isLines(f spec.InputFormat) bool  { return !isTable(f.Kind) && !isBinary(f) }

func framingOf(f spec.InputFormat, piece Piece) block.Framing {
	switch {
	case f.Kind == spec.Fixed:
		return block.Framing{Shape: block.FixedSize, RecordSize: f.RecordSize}
	case f.Kind == spec.Pairs:
		return block.Framing{Shape: block.Pairs}
	case f.Kind == spec.Raw:
		return block.Framing{Shape: block.Chunk}
	case f.Delimiter != "":
		return block.Framing{Shape: block.Delimited, Delimiter: []byte(f.Delimiter)}
	case piece.HasLF || f.Verbatim:
		return block.Framing{Shape: block.CRLFLines}
	}
	return block.Framing{Shape: block.AnyLines}
}
