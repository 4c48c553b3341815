// Package block cuts a stream of bytes into blocks of whole records, and steps through a block's records without copying
// them. It knows lines with any ending, records of a fixed size, and length-prefixed pairs. All of them share one Block
// type, so that the call for each record can be inlined. Read block.go first. A Cutter and its blocks belong to one
// goroutine.
package block

import (
	"bufio"
	"bytes"
	"slices"

	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/data/scan"
	"github.com/shuffled/shuffled/shuffle/pair"
)

// Shape is how the records of a block are told apart.
type Shape uint8

const (
	LFLines   Shape = iota // every record ends in LF, and a CR is data
	CRLFLines              // LF or CRLF; the last line may have no ending
	AnyLines               // LF, CRLF or CR; the last line may have no ending
	Delimited              // one exact ending; the last record may lack it
	FixedSize
	Pairs
	TabbedRows // of CSV or TSV, which as lines are their values with tabs between them
	OwnRows    // of JSON Lines, which are lines already
	Chunk      // the block is one record, which does not count as one
)

// Framing says how records are delimited: a shape, with its delimiter or record size.
type Framing struct {
	Shape      Shape
	Delimiter  []byte
	RecordSize int
}

// Block is a run of whole records from one file, and a cursor on them. It is valid until its reader's next call.
type Block struct {
	Path string
	// Piece is the position of the file among the split's pieces.
	Piece int
	// Batch holds the rows of CSV, TSV or JSON Lines, with the selected values. It is nil for other formats.
	Batch *row.Batch

	Framing
	data   []byte
	offset int64 // of data[0]
	bom    int64 // the length of the file's BOM, which the first record's offset ignores

	// The record is data[start:end], and the one after it begins at next. For rows, start and next index the batch.
	start, end, next int
	lf, cr           int // for AnyLines: one past the next LF and CR, so that neither is searched for twice
	key, value       int // for pairs: where each begins

	text    string  // a copy of data, made on demand
	scratch *[]byte // the reader's, so that it outlives the block

	// For LFLines, line ends are found many at a time. ends[taken:found] are those not yet used, counted from data[searched].
	searched, taken, found int
	ends                   scan.Ends
}

// Next moves to the next record, and reports whether there is one.
func (b *Block) Next() bool {
	b.start = b.next
	if b.taken == b.found {
		return b.cut()
	}
	b.end = b.searched + int(b.ends[uint8(b.taken)])
	b.next = b.end + 1
	b.taken++
	return true
}

func (b *Block) cut() bool {
	if b.Batch != nil {
		b.next = min(b.next+1, b.Batch.Len())
		return b.start < b.next
	}
	rest := b.data[b.start:]
	if len(rest) == 0 {
		return false
	}
	switch b.Shape {
	case LFLines:
		if b.searched, b.taken, b.found = b.start, 0, scan.LineEnds(rest, &b.ends); b.found > 0 {
			return b.Next()
		}
		b.end = b.start + bytes.IndexByte(rest, '\n')
		b.next = b.end + 1
	case CRLFLines:
		b.end = b.start + indexOrLen(rest, []byte{'\n'})
		b.next = min(b.end+1, len(b.data))
		if b.start < b.end && b.end < b.next && b.data[b.end-1] == '\r' {
			b.end--
		}
	case AnyLines:
		b.cutLine()
	case Delimited:
		b.end = b.start + indexOrLen(rest, b.Delimiter)
		b.next = min(b.end+len(b.Delimiter), len(b.data))
	case FixedSize:
		b.end = b.start + b.RecordSize
		b.next = b.end
	case Chunk:
		b.end, b.next = len(b.data), len(b.data)
	case Pairs:
		b.key, b.value, b.end = pair.Bounds(b.data, b.start)
		b.next = b.end
	}
	return true
}

func (b *Block) cutLine() {
	if b.lf <= b.start {
		b.lf = b.start + indexOrLen(b.data[b.start:], []byte{'\n'}) + 1
	}
	if b.cr <= b.start {
		b.cr = b.start + indexOrLen(b.data[b.start:], []byte{'\r'}) + 1
	}
	b.next = min(b.lf, b.cr)
	b.end = b.next - 1
	if b.lf == b.cr+1 {
		b.next = b.lf
	}
	b.next = min(b.next, len(b.data))
}

func indexOrLen(data, ending []byte) int {
	if i := bytes.Index(data, ending); i >= 0 {
		return i
	}
	return len(data)
}

// Bytes returns the record without its ending. The bytes are borrowed: the reader reuses them.
// A row comes as one line, as in Lines.
func (b *Block) Bytes() []byte {
	if b.Batch != nil {
		return b.rowLine()
	}
	return b.data[b.start:b.end:b.end]
}

func (b *Block) rowLine() []byte {
	if b.Shape == OwnRows {
		return b.Batch.Rows[b.start]
	}
	*b.scratch = b.appendRow((*b.scratch)[:0], b.start)
	return *b.scratch
}

// Text returns the record as a string that never changes. The strings of a block share one allocation.
func (b *Block) Text() string {
	if b.text == "" {
		return b.firstText()
	}
	return b.text[b.start:b.end]
}

func (b *Block) firstText() string {
	if b.Batch != nil {
		return string(b.rowLine())
	}
	b.text = string(b.data)
	return b.text[b.start:b.end]
}

// Pair returns the key and the value of a record of spec.Pairs. Both are borrowed.
func (b *Block) Pair() (key, value []byte) {
	return b.data[b.key:b.value:b.value], b.data[b.value:b.end:b.end]
}

// Values returns the selected values of a row. They are borrowed.
func (b *Block) Values() []row.Value { return b.Batch.ValuesOf(b.start) }

// Offset returns where the record starts in its file, once that is unpacked and decoded.
func (b *Block) Offset() int64 {
	if b.Batch != nil {
		return b.Batch.Offsets[b.start]
	}
	if offset := b.offset + int64(b.start); offset != b.bom {
		return offset
	}
	return 0
}

// Lines returns all the block's records, each followed by LF. The bytes are borrowed. The values of a row of
// CSV or TSV are joined by tabs, and escaped as [AppendEscaped] does.
func (b *Block) Lines() []byte {
	if b.Shape == LFLines {
		return b.data
	}
	lines := (*b.scratch)[:0]
	for all := b.fromStart(); all.Next(); lines = append(lines, '\n') {
		if b.Batch != nil {
			lines = b.appendRow(lines, all.start)
		} else {
			lines = append(lines, all.Bytes()...)
		}
	}
	*b.scratch = lines
	return lines
}

// WriteLines writes what Lines returns, without a copy of a long record.
func (b *Block) WriteLines(w *bufio.Writer) error {
	isLong := len(b.data) > row.Long || b.Batch != nil && slices.ContainsFunc(b.Batch.Rows, func(r []byte) bool { return len(r) > row.Long })
	if !isLong || b.Shape == LFLines {
		_, err := w.Write(b.Lines())
		return err
	}
	var err error
	for all := b.fromStart(); err == nil && all.Next(); err = w.WriteByte('\n') {
		switch b.Shape {
		case TabbedRows:
			for column, value := range b.Batch.ValuesOf(all.start) {
				if column > 0 {
					_ = w.WriteByte('\t')
				}
				row.WriteEscaped(w, value.Bytes, AppendEscaped)
			}
		case OwnRows:
			_, _ = w.Write(b.Batch.Rows[all.start])
		default:
			_, _ = w.Write(all.Bytes())
		}
	}
	return err
}

func (b *Block) Count() int {
	switch b.Shape {
	case LFLines:
		return bytes.Count(b.data, []byte{'\n'})
	case FixedSize:
		return len(b.data) / b.RecordSize
	case Chunk:
		return 0
	case TabbedRows, OwnRows:
		return b.Batch.Len()
	}
	n := 0
	for all := b.fromStart(); all.Next(); {
		n++
	}
	return n
}

func (b *Block) fromStart() *Block {
	all := *b
	all.start, all.end, all.next, all.lf, all.cr, all.taken, all.found = 0, 0, 0, 0, 0, 0, 0
	return &all
}

// Slice returns the records in data[from:to] as a block of their own.
func (b *Block) Slice(from, to int) Block {
	part := *b.fromStart()
	part.data, part.offset, part.text = b.data[from:to], b.offset+int64(from), ""
	return part
}

// appendRow appends a row of the block as one line, with no ending.
func (b *Block) appendRow(line []byte, i int) []byte {
	if b.Shape == OwnRows {
		return append(line, b.Batch.Rows[i]...)
	}
	for column, value := range b.Batch.ValuesOf(i) {
		if column > 0 {
			line = append(line, '\t')
		}
		line = AppendEscaped(line, value.Bytes)
	}
	return line
}

// AppendEscaped appends a field of a line of text, with tab, LF, CR and backslash written as \t, \n, \r and \\.
func AppendEscaped(line, field []byte) []byte {
	plain := 0
	for i, c := range field {
		if letter := escapeLetters[c]; letter != 0 {
			line, plain = append(append(line, field[plain:i]...), '\\', letter), i+1
		}
	}
	return append(line, field[plain:]...)
}

var escapeLetters = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}

// OfRows returns a block of a batch's rows, in the shape TabbedRows or OwnRows. It shares the cutter's scratch buffer.
func (c *Cutter) OfRows(batch *row.Batch, Shape Shape) Block {
	return Block{Batch: batch, Framing: Framing{Shape: Shape}, offset: batch.Offsets[0], scratch: &c.scratch}
}

// Start returns the offset of the block in its file.
func (b *Block) Start() int64 { return b.offset }

// Consumed returns how many of the block's bytes lie before the next record.
func (b *Block) Consumed() int { return b.next }

// HasNext reports whether another record follows, in a block that is not of rows.
func (b *Block) HasNext() bool { return b.next < len(b.data) }
