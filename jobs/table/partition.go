package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/hive"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// maxFolderName is the longest name that common file systems allow.
const maxFolderName = 255

// partitioning is copy with --partition-by. It shuffles each row, in the form of the result, under the values of its
// folders: escaped as in the folders' names, with a slash between them. So a reducer gets one folder's rows after
// another's, in the order of the input, and has one file open at a time.
type partitioning struct {
	Scan   scan
	Result encoding
	// Slots hold the values of the Columns that name the folders.
	Slots   []int
	Columns []string
	// Ranges has the keys of the folders that several reducers may write. A zero byte and the row's position follow each.
	Ranges hotRanges
}

func planPartitions(p *planner, s *scanner, by []string) (_ []stage, err error) {
	var w partitioning
	if w.Slots, err = s.slots(by); err != nil {
		return nil, err
	}
	for _, slot := range w.Slots {
		switch c := s.Slots[slot]; {
		case slices.Contains(w.Columns, c.Name):
			return nil, refuse("--partition-by names the column %q twice", c.Name)
		case c.Name == "" || s.Form.isCSV() && s.Form.Row == nil && c.Position >= 0:
			return nil, refuse("--partition-by needs a name for its folders, and column %d has none: give it one with --set", c.Position+1)
		default:
			w.Columns = append(w.Columns, c.Name)
		}
	}
	if p.outputKind(s.Form.Kind) == spec.Parquet && !s.Form.isJSON() {
		err = w.planParquet(p, s)
	} else if w.Result, err = p.planResult(s); err == nil {
		err = w.removeColumns(p, s)
	}
	if err != nil {
		return nil, err
	}
	p.say("rows are shuffled into a folder for each value of %s", list(w.Columns))
	prefixes := w.prefixes()
	if w.Ranges, err = s.findHotRanges(dominantShare, func(r *rows) ([]byte, error) { return w.appendKey([]byte{}, r, prefixes) }); err != nil {
		return nil, err
	} else if w.Ranges.Hot != nil {
		p.say("each very large folder may be written by several reducers")
	}
	w.Scan = s.scan
	return []stage{{work: w}}, w.checkFolderCount(p, s.in)
}

var errNoColumnLeft = refuse("--partition-by takes its columns out of the rows, and would leave none: add one with --set")

// planParquet plans a result in Parquet, which picks every column but the folders'.
func (w *partitioning) planParquet(p *planner, s *scanner) error {
	picks, err := s.slots(p.Select)
	if err != nil {
		return err
	} else if p.Select == nil {
		picks = s.everySlot()
	}
	picks = slices.DeleteFunc(picks, func(slot int) bool { return slices.Contains(w.Slots, slot) })
	if len(picks) == 0 && !s.in.isEmpty() {
		return errNoColumnLeft
	}
	p.Select = []string{}
	for _, slot := range picks {
		p.Select = append(p.Select, s.Slots[slot].Name)
	}
	if _, err = p.settleOutput(s.Form, p.Select); err == nil {
		w.Result, err = p.planParquet(s, p.Select, picks)
	}
	return err
}

// removeColumns takes the folders' columns out of the result.
func (w *partitioning) removeColumns(p *planner, s *scanner) (err error) {
	e, picked := &w.Result, w.Result.Method == fromSlots
	names := slices.Clone(e.To.Names)
	for at, name := range slices.Backward(e.To.Names) {
		isFolder := func(slot int) bool {
			if c := s.Slots[slot]; picked {
				return e.Picks[at] == slot
			} else if s.Form.isCSV() && c.Position >= 0 {
				return c.Position == at
			}
			return s.Slots[slot].Name == name
		}
		folder := slices.IndexFunc(w.Slots, isFolder)
		if folder < 0 {
			continue
		}
		if names = slices.Delete(names, at, at+1); picked {
			e.Picks, e.Numbers = slices.Delete(e.Picks, at, at+1), slices.Delete(e.Numbers, at, at+1)
		} else if s.Form.isCSV() {
			e.Method, e.Remove = fromFields, slices.Insert(e.Remove, 0, removal{Position: at, Slot: w.Slots[folder]})
		}
	}
	if len(names) == 0 && !e.To.isJSON() && !s.in.isEmpty() {
		return errNoColumnLeft
	}
	if p.output, err = p.output.withNames(names); !picked && s.Form.isJSON() {
		if e.Method, e.Omit = fromFields, w.Columns; e.To.Kind == spec.Text {
			e.To = s.Form // A row of JSON is a line already.
			return err
		}
	}
	e.To = p.output
	return err
}

// checkFolderCount refuses a column such as an ID before any map runs. It reads a bounded part of the input, and stops
// once values mostly repeat. The reducers and the commit count the folders exactly.
func (w *partitioning) checkFolderCount(p *planner, in *input) error {
	splits, err := format.Samples(p.c, p.store, in.files, 16, 4<<20)
	if err != nil {
		return err
	}
	var key []byte
	seen, read, prefixes := map[string]bool{}, 0, w.prefixes()
	err = in.read(&w.Scan, splits, func(r *rows) (err error) {
		if key, err = w.appendKey(key[:0], r, prefixes); err == nil && !seen[string(key)] {
			seen[string(key)] = true
		}
		if read++; len(seen) > spec.MaxFolders || read > 1000+20*len(seen) {
			return errEnough
		}
		return nil
	})
	if len(seen) > spec.MaxFolders {
		return spec.TooManyFolders(w.Columns)
	} else if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (w *partitioning) prefixes() (prefixes []string) {
	for _, column := range w.Columns {
		prefixes = append(prefixes, hive.Prefix(column))
	}
	return prefixes
}

func (w *partitioning) appendKey(dst []byte, r *rows, prefixes []string) ([]byte, error) {
	for i, slot := range w.Slots {
		if i > 0 {
			dst = append(dst, '/')
		}
		start, value := len(dst), r.values[slot]
		if value.Kind == row.Nested {
			return dst, badRow{fmt.Errorf("--partition-by: the column %q holds %.40q, and a list or an object cannot name a folder", w.Columns[i], value.Bytes)}
		}
		if dst = hive.AppendValue(dst, value); len(prefixes[i])+len(dst)-start > maxFolderName {
			return dst, badRow{fmt.Errorf("--partition-by: the column %q holds %.40q…, which makes a folder's name longer than the limit of %d bytes",
				w.Columns[i], value.Bytes, maxFolderName)}
		}
	}
	return dst, nil
}

// folder returns the path of a key's folder.
func (w *partitioning) folder(key []byte) string {
	key, _, _ = bytes.Cut(key, []byte{0})
	names := strings.Split(string(key), "/")
	for i := range names {
		names[i] = hive.Prefix(w.Columns[i]) + names[i]
	}
	return strings.Join(names, "/")
}

func (w partitioning) code(c *task.Context) (*task.Step, error) {
	step := &task.Step{Map: w.mapRows, Reduce: w.reduce, Ranged: true, RoughSample: true, ShowKey: w.folder}
	w.Ranges.prepare(step)
	return w.Result.To.nameParts(c, step), nil
}

func (w *partitioning) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) error {
	encoder, prefixes := w.Result.startResult(), w.prefixes()
	var key []byte
	return w.Scan.run(c, in, func(r *rows) (err error) {
		if key, err = w.appendKey(key[:0], r, prefixes); err != nil {
			return err
		}
		encoded, err := encoder.encode(r)
		if err != nil {
			return err
		}
		if w.Ranges.Hot != nil && w.Ranges.Hot.has(key) {
			key = w.Ranges.appendPosition(append(key, 0), in, r.piece, r.offset)
		}
		return out.Collect(key, encoded)
	})
}

func (w *partitioning) reduce(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	w.Result.To.begin(out)
	var key []byte
	for folders := 0; in.Next(); {
		next := in.Key()
		if len(next) > len(key) && next[len(key)] == 0 {
			next = next[:len(key)]
		}
		if folders == 0 || !bytes.Equal(next, key) {
			if folders++; folders > spec.MaxFolders {
				return spec.TooManyFolders(w.Columns)
			}
			key, _, _ = bytes.Cut(append(key[:0], in.Key()...), []byte{0})
			if err := out.Folder(w.folder(key)); err != nil {
				return err
			}
		}
		if err := w.Result.writeRow(out, in.Value()); err != nil {
			return err
		}
	}
	return nil
}
