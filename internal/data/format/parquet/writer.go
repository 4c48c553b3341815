package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// A row group ends once it takes groupSize in the file, or its rows take groupRowBytes. Neither depends on the memory
	// at hand, so the same rows always give the same file.
	groupSize, groupRowBytes = 8 << 20, 256 << 20
	// batchSize is how many bytes of rows are split into columns at a time.
	batchSize = 32 << 10
	// WriteMemory is what writing takes.
	WriteMemory = 20 << 20

	magic = "PAR1"
)

var codecs = map[string]compress.Codec{
	"": fastSnappy{&pq.Snappy}, "snappy": fastSnappy{&pq.Snappy}, "gzip": &pq.Gzip, "zstd": &pq.Zstd, "lz4": &pq.Lz4Raw,
}

// fastSnappy compresses as hard as Snappy's reference does. The library's encoder takes twice as long to save a few percent.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

// CheckCodec refuses a codec that Parquet does not have.
func CheckCodec(name string) error {
	if codecs[name] == nil {
		return fmt.Errorf("--compress %s does not apply to Parquet: use snappy, zstd, gzip or lz4", name)
	}
	return nil
}

// Writer writes rows as one file.
type Writer struct {
	to       io.Writer
	nodes    []node
	chunks   []chunk // one for each leaf
	pages    pageBuffer
	metadata format.FileMetaData

	// batch holds the rows that are not yet in the chunks, and starts says where each begins.
	batch  []byte
	starts []int
	// rows and rowBytes count what the chunks hold, and pending bounds the size of their pages and statistics.
	rows, rowBytes, pending int64
	// written is the size of the file so far, and footer bounds that of its footer. perGroup bounds what a row group adds,
	// beside its pages and statistics.
	written, footer, perGroup int64
}

// NewWriter returns a writer of rows of a schema, which must have no undecided column. It must be closed.
func NewWriter(to io.Writer, s *Schema, codec string) (*Writer, error) {
	if err := CheckCodec(codec); err != nil {
		return nil, err
	}
	root := Column{Name: "schema", Fields: s.Columns, Type: Type{Meaning: structure}}
	elements, err := root.appendElements(nil)
	if err != nil {
		return nil, fmt.Errorf("writing Parquet: %w", err)
	}
	elements[0].RepetitionType = thrift.Null[format.FieldRepetitionType]{}
	w := &Writer{to: to, nodes: nodesOf(s.Columns, node{}), metadata: format.FileMetaData{Version: 1, Schema: elements, CreatedBy: "shuffled"}}
	if s.Arrow != "" {
		w.metadata.KeyValueMetadata = []format.KeyValue{{Key: arrowKey, Value: s.Arrow}}
	}
	for i := range w.nodes {
		w.nodes[i].eachLeaf(nil, func(leaf *node, path []string) {
			w.chunks = append(w.chunks, newChunk(leaf, path, &w.pages))
			w.metadata.ColumnOrders = append(w.metadata.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
			w.perGroup += 256
			for _, name := range path {
				w.perGroup += int64(len(name)) + 2
			}
		})
	}
	w.pages = pageBuffer{codec: codecs[codec], pageSize: min(max((2<<20)/max(len(w.chunks), 1), 4<<10), 128<<10)}
	empty, err := marshal(&w.metadata)
	w.footer = int64(len(empty)) + 64
	return w, cmp.Or(err, w.write([]byte(magic)))
}

func marshal[T any](value *T) ([]byte, error) {
	return thrift.Marshal(new(thrift.CompactProtocol), value)
}

func (w *Writer) write(data []byte) error {
	w.written += int64(len(data))
	_, err := w.to.Write(data)
	return err
}

// Write writes a row.
func (w *Writer) Write(row []byte) error {
	if w.starts, w.batch = append(w.starts, len(w.batch)), append(w.batch, row...); len(w.batch) < batchSize {
		return nil
	}
	return w.flush()
}

// flush moves the batch to the chunks, and ends the row group if it is full.
func (w *Writer) flush() error {
	if err := w.splitBatch(); err != nil || w.pending < groupSize && w.rowBytes < groupRowBytes {
		return err
	}
	return w.endGroup()
}

// HasRoom reports whether the file stays within a size if the row is added. What the open row group will take is known only
// once it is compressed, so near the limit this ends the group to find out.
func (w *Writer) HasRoom(row []byte, size int64) (bool, error) {
	if w.bound(row) <= size {
		return true, nil
	}
	if err := w.flush(); err != nil || w.bound(row) <= size {
		return true, err
	}
	if w.pending < size/16 {
		return false, nil
	}
	err := w.endGroup()
	return w.bound(row) <= size-size/16, err
}

// bound returns the most that the file would take if a row were its last.
func (w *Writer) bound(row []byte) int64 {
	// A byte of a row gives at most one value, and a value may be in the statistics twice.
	const valueOverhead = 8
	unsplit := int64(len(w.batch) + len(row))
	unsplit = 3*unsplit + valueOverhead*max(int64(len(w.chunks)*(len(w.starts)+1)), unsplit)
	return w.written + w.footer + 2*w.perGroup + w.pending + w.pending/32 + unsplit
}

// splitBatch gives each chunk its entries of the rows in the batch.
func (w *Writer) splitBatch() error {
	if len(w.starts) == 0 {
		return nil
	}
	// A word is loaded as 8 bytes whatever its size, so the last needs room after it.
	size, positions := len(w.batch), w.starts
	w.batch = append(w.batch, make([]byte, maxWordSegment)...)
	for i := range w.nodes {
		if n := &w.nodes[i]; n.isFlat() {
			w.chunks[n.first].takeFlat(w.batch, positions)
			continue
		}
		for j, at := range positions {
			positions[j] = len(w.batch) - len(w.addFields(w.nodes[i:i+1], w.batch[at:], 0, 0))
		}
	}
	if positions[len(positions)-1] != size {
		return errors.New("writing Parquet: a row does not have the columns of its schema")
	}
	w.rows, w.rowBytes, w.pending = w.rows+int64(len(positions)), w.rowBytes+int64(size), 0
	for i := range w.chunks {
		if err := w.chunks[i].encode(); err != nil {
			return fmt.Errorf("writing Parquet: %w", err)
		}
		w.pending += int64(w.chunks[i].openSize())
	}
	w.pending += int64(len(w.pages.data))
	w.batch, w.starts = w.batch[:0], w.starts[:0]
	return nil
}

// addFields adds the entries of some columns, given the levels of what they lie in. It returns what follows their segments.
func (w *Writer) addFields(fields []node, segments []byte, repetition, definition int) []byte {
	for i := range fields {
		n := &fields[i]
		var content []byte
		switch content, segments = cut(segments); {
		case content == nil || n.Repeated && len(content) == 0:
			for at := n.first; at < n.end; at++ {
				w.chunks[at].add(nil, repetition, definition)
			}
		case n.Repeated:
			for level := repetition; len(content) > 0; level = n.repetition {
				var element []byte
				element, content = cut(content)
				w.addElement(n, element, level)
			}
		default:
			w.addElement(n, content, repetition)
		}
	}
	return segments
}

func (w *Writer) addElement(n *node, content []byte, repetition int) {
	if n.Meaning >= structure {
		w.addFields(n.fields, content, repetition, n.definition)
	} else {
		w.chunks[n.first].add(content, repetition, n.definition)
	}
}

func (w *Writer) endGroup() error {
	if w.rows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.written, Ordinal: int16(len(w.metadata.RowGroups))}
	for i := range w.chunks {
		metadata, pages, err := w.chunks[i].finish(w.written)
		for j := 0; j < len(pages) && err == nil; j++ {
			err = w.write(w.pages.data[pages[j].start:pages[j].end])
		}
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: metadata})
		group.TotalByteSize += metadata.TotalUncompressedSize
	}
	group.TotalCompressedSize = w.written - group.FileOffset
	w.metadata.RowGroups, w.metadata.NumRows = append(w.metadata.RowGroups, group), w.metadata.NumRows+w.rows
	w.pages.data, w.rows, w.rowBytes, w.pending = w.pages.data[:0], 0, 0, 0
	encoded, err := marshal(&group)
	w.footer += int64(len(encoded))
	return err
}

// Close writes the last row group and the footer.
func (w *Writer) Close() error {
	if err := w.splitBatch(); err != nil {
		return err
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	footer, err := marshal(&w.metadata)
	if err != nil {
		return err
	}
	return w.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}
