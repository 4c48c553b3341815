package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

const (
	// A row group ends once it takes groupSize in the file, or its rows take groupRowBytes. Neither depends on the memory
	// at hand, so the same rows always give the same file.
	groupSize, groupRowBytes = 8 << 20, 256 << 20
	// batchSize is how many bytes of rows are handed to the library at a time.
	batchSize = 32 << 10
	// WriteMemory is what writing takes.
	WriteMemory = 20 << 20
)

var codecs = map[string]compress.Codec{
	"": &pq.Snappy, "snappy": &pq.Snappy, "gzip": &pq.Gzip, "zstd": &pq.Zstd, "lz4": &pq.Lz4Raw,
}

// CheckCodec refuses a codec that Parquet does not have.
func CheckCodec(name string) error {
	if codecs[name] == nil {
		return fmt.Errorf("--compress %s does not apply to Parquet: use snappy, zstd, gzip or lz4", name)
	}
	return nil
}

// Writer writes rows as one file.
type Writer struct {
	file   *pq.Writer //nolint:staticcheck // Its generic successor needs a Go type for the rows, and ours have none.
	nodes  []node
	leaves []leaf
	// pageSize is the size of a page, and a quarter of the most that a dictionary takes.
	pageSize int
	// batch holds the rows whose values the leaves point into.
	batch []byte
	// written is the size of the finished row groups. pending bounds that of the open one, and footer that of the
	// footer without it. perGroup bounds what a row group adds, beside its values.
	written, pending, footer, perGroup int64
}

type leaf struct {
	values []pq.Value
	// unpaged counts the bytes of its values since its last page was forced, and longest is its longest value.
	unpaged, longest int
}

// NewWriter returns a writer of rows of a schema, which must have no undecided column. It must be closed.
func NewWriter(to io.Writer, s *Schema, codec string) (*Writer, error) {
	if err := CheckCodec(codec); err != nil {
		return nil, err
	}
	schema, err := s.library()
	if err != nil {
		return nil, fmt.Errorf("writing Parquet: %w", err)
	}
	w := &Writer{nodes: nodesOf(s.Columns, node{}), leaves: make([]leaf, len(schema.Columns())), footer: 128 + int64(len(s.Arrow))}
	w.pageSize = min(max((2<<20)/max(len(w.leaves), 1), 4<<10), 128<<10)
	for _, path := range schema.Columns() {
		w.perGroup += 256
		for _, name := range path {
			w.perGroup, w.footer = w.perGroup+int64(len(name))+2, w.footer+int64(len(name))+48
		}
	}
	config := &pq.WriterConfig{CreatedBy: "shuffled", Compression: codecs[codec], PageBufferSize: w.pageSize, DataPageVersion: 1}
	options := []pq.WriterOption{config, schema, pq.DictionaryMaxBytes(int64(4 * w.pageSize)), pq.WriteBufferSize(0), pq.DataPageStatistics(false)}
	for _, kind := range []pq.Kind{pq.Int32, pq.Int64, pq.ByteArray} {
		options = append(options, pq.DefaultEncodingFor(kind, &pq.RLEDictionary))
	}
	if s.Arrow != "" {
		options = append(options, pq.KeyValueMetadata(arrowKey, s.Arrow))
	}
	w.file = pq.NewWriter(to, options...)
	return w, nil
}

// Write writes a row.
func (w *Writer) Write(row []byte) error {
	start := len(w.batch)
	w.batch = append(w.batch, row...)
	w.addFields(w.nodes, w.batch[start:], 0, 0)
	if len(w.batch) < batchSize {
		return nil
	}
	if err := w.writeBatch(); err != nil || w.file.Size()-w.written < groupSize && w.pending < groupRowBytes {
		return err
	}
	return w.endGroup()
}

// HasRoom reports whether the file stays within a size if the row is added. What the open row group will take is known only
// once it is compressed, so near the limit this ends the group to find out.
func (w *Writer) HasRoom(row []byte, size int64) (bool, error) {
	// A byte of a row gives at most one value, and a value may be in the statistics twice.
	more := 2*w.perGroup + 3*int64(len(row)) + valueOverhead*int64(max(len(w.leaves), len(row)))
	if w.written+w.footer+w.pending+w.pending/32+more <= size {
		return true, nil
	}
	if w.pending < size/16 {
		return false, nil
	}
	err := w.endGroup()
	return w.written+w.footer+more <= size-size/16, err
}

// valueOverhead bounds what a value takes beside its bytes: a length, an index into a dictionary, and its levels.
const valueOverhead = 8

func (w *Writer) addFields(fields []node, segments []byte, repetition, definition int) {
	for i := range fields {
		n := &fields[i]
		var content []byte
		switch content, segments = cut(segments); {
		case content == nil || n.Repeated && len(content) == 0:
			for at := n.first; at < n.end; at++ {
				w.leaves[at].values = append(w.leaves[at].values, pq.Value{}.Level(repetition, definition, at))
				w.pending += 2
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
}

func (w *Writer) addElement(n *node, content []byte, repetition int) {
	var value pq.Value
	switch {
	case n.Meaning >= structure:
		w.addFields(n.fields, content, repetition, n.definition)
		return
	case n.Physical == pq.Int64:
		value = pq.Int64Value(int64(binary.LittleEndian.Uint64(content)))
	case n.Physical == pq.Double:
		value = pq.DoubleValue(math.Float64frombits(binary.LittleEndian.Uint64(content)))
	case n.Physical == pq.ByteArray:
		value = pq.ByteArrayValue(content)
	default:
		value = n.Physical.Value(content)
	}
	l := &w.leaves[n.first]
	l.values, l.unpaged = append(l.values, value.Level(repetition, n.definition, n.first)), l.unpaged+len(content)
	if w.pending += int64(len(content)) + valueOverhead; len(content) > l.longest {
		l.longest, w.footer = len(content), w.footer+2*int64(len(content)-l.longest)
	}
}

func (w *Writer) writeBatch() error {
	for i, column := range w.file.ColumnWriters() {
		l := &w.leaves[i]
		if len(l.values) == 0 {
			continue
		}
		_, err := column.WriteRowValues(l.values)
		// The library looks at a dictionary's size only when a page of indexes is full, which is too late for long values.
		if l.values = l.values[:0]; err == nil && l.unpaged >= 4*w.pageSize {
			l.unpaged, err = 0, column.Flush()
		}
		if err != nil {
			return err
		}
	}
	w.batch = w.batch[:0]
	return nil
}

func (w *Writer) endGroup() error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	// The footer indexes each page.
	w.footer += w.perGroup + 80*w.pending/int64(w.pageSize)
	err := w.file.Flush()
	w.written, w.pending = w.file.Size(), 0
	for i := range w.leaves {
		w.leaves[i].unpaged, w.leaves[i].longest = 0, 0
	}
	return err
}

// Close writes the last row group and the footer.
func (w *Writer) Close() error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	return w.file.Close()
}
