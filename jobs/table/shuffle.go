package table

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/jobs/table/internal/key"
	"github.com/shuffled/shuffled/shuffle"
)

// shuffling sorts the rows by a random rank. A row's rank is the encryption, under the seed, of its file's number in the
// input and its offset there, so it depends on nothing else, and equal rows have unrelated ranks. The records are:
//
//	rank (8)                              →  row, unless there is --split or --limit
//	1 + the row's folder (1) | rank (8)   →  row
//	0 | rank (8)                          →  nothing, for each rank in the class in which a sample ends
type shuffling struct {
	Scan   scan
	Result encoding
	Seed   uint64
	// Folders are those of --split. A row goes to the first whose bound is above a number that is drawn for it,
	// or is the hash of its Keys.
	Folders []folder
	Keys    []field
	// Limit is the size of a sample: the rows with the least ranks. An earlier step has then counted the ranks.
	Limit int64
	// Files is the fingerprint of the input's files, which a sample reads twice.
	Files uint64 `cache:"-"`
}

type folder struct {
	Name  string
	Bound uint64
}

const maxFolders = 255

// parseSplit reads the NAME=WEIGHT of each folder.
func parseSplit(texts []string) ([]folder, error) {
	var folders []folder
	var sums []float64
	total := 0.0
	for _, text := range texts {
		name, number, _ := strings.Cut(text, "=")
		weight, err := strconv.ParseFloat(strings.TrimSuffix(number, "%"), 64)
		switch {
		case err != nil || !(weight > 0) || weight > 1e18:
			return nil, fmt.Errorf("--split %s: write it as NAME=WEIGHT, with a weight above 0", text)
		case name == "" || strings.ContainsAny(name[:1], "._") || strings.ContainsAny(name, "/\\\x00"):
			return nil, fmt.Errorf("--split %s: the name must be that of a plain folder, and start with neither . nor _", text)
		case slices.ContainsFunc(folders, func(f folder) bool { return strings.EqualFold(f.Name, name) }):
			return nil, fmt.Errorf("--split names %s twice", name)
		case len(folders) == maxFolders:
			return nil, fmt.Errorf("--split names more than the limit of %d folders", maxFolders)
		}
		total += weight
		folders, sums = append(folders, folder{Name: name}), append(sums, total)
	}
	for i, sum := range sums {
		folders[i].Bound = uint64(math.Ldexp(sum/total, 63))
	}
	return folders, nil
}

func planShuffle(p *planner) ([]stage, error) {
	s, err := p.scanInput()
	if err != nil {
		return nil, err
	}
	if p.Split != nil && (p.c.Job.Output.Transient || p.c.Job.Output.File || !p.c.IsLastStep()) {
		return nil, refuse("--split writes a folder for each name, so it must be the last step of a job that has -o DIR")
	}
	w := shuffling{Seed: uint64(rand.Uint32()), Limit: noLimit, Files: fingerprint(p.files)}
	if p.Seed != nil {
		w.Seed = *p.Seed
	} else {
		p.c.Warn(fmt.Sprintf("the rows were shuffled with --seed %d", w.Seed))
	}
	w.Folders, _ = parseSplit(p.Split) // New has checked it.
	if w.Keys, err = s.groupFields(p.By); err != nil {
		return nil, err
	}
	for i := range w.Keys {
		w.Keys[i].As = key.Text // so that a key's folder does not depend on the input's format
	}
	w.Result, err = p.planResult(s)
	if w.Scan = s.scan; p.Limit == nil {
		p.say("the rows are sorted by a random rank")
		return []stage{{work: w}}, err
	}
	w.Limit = *p.Limit
	p.say("a first pass counts the rows' random ranks, so that the second shuffles little more than the %d rows with the least", w.Limit)
	return []stage{{work: rankCounting{w}, name: "count"}, {work: w, from: []string{"count"}}}, err
}

// ranker draws the random numbers of rows.
type ranker struct {
	cipher.Block
	block [aes.BlockSize]byte
}

func newRanker(seed uint64) (*ranker, error) {
	block, err := aes.NewCipher(binary.BigEndian.AppendUint64(make([]byte, 8), seed))
	return &ranker{Block: block}, err
}

// draw returns a row's rank, and another number that is unrelated to it.
func (r *ranker) draw(file int, offset int64) (rank, other uint64) {
	binary.BigEndian.PutUint64(r.block[:], uint64(file))
	binary.BigEndian.PutUint64(r.block[8:], uint64(offset))
	r.Encrypt(r.block[:], r.block[:])
	return binary.BigEndian.Uint64(r.block[:]), binary.BigEndian.Uint64(r.block[8:])
}

// eachRanked calls use with each row of a split, in the result's form, and its random numbers.
func (w *shuffling) eachRanked(r *rows, in *task.Input, use func(encoded []byte, rank, other uint64) error) error {
	ranks, err := newRanker(w.Seed)
	if err != nil {
		return err
	}
	encoder := w.Result.startResult()
	return r.read(in, func(r *rows) error {
		encoded, err := encoder.encode(r)
		if err != nil {
			return err
		}
		rank, other := ranks.draw(in.Pieces[r.piece].File, r.offset)
		return use(encoded, rank, other)
	})
}

// divide numbers the input's files, and makes the output of rankCounting a side input.
func (w *shuffling) divide(c *task.Context, store format.Store, files []format.File) ([]format.File, []format.Split, error) {
	input, counts := ownAndStaged(files)
	if fingerprint(input) != w.Files {
		return nil, nil, errChanged
	}
	for i := range input {
		input[i].Number = i
	}
	side, err := format.Cut(c, store, counts, math.MaxInt64)
	return input, side.Splits, err
}

func (w shuffling) code(c *task.Context) (*task.Step, error) {
	run := &shuffleRun{shuffling: &w, cut: everyRank}
	step := &task.Step{Divide: w.divide, Map: run.mapRows, Reduce: run.reduce, Partition: func(record []byte) int { return run.partition(record, c.Reducers) }}
	if step.ShowKey = showRank; w.Limit <= 100_000 && c.Tuning.Reducers < 0 {
		step.Reducers = 1
	}
	return w.Result.To.nameParts(c, step), nil
}

func showRank(rank []byte) string { return fmt.Sprintf("the rank %x", rank) }

// shuffleRun is one attempt of shuffling.
type shuffleRun struct {
	*shuffling
	cut rankCut
}

func (s *shuffleRun) mapRows(c *task.Context, in *task.Input, out *shuffle.Collector) (err error) {
	if s.cut, err = s.readCut(c); err != nil {
		return err
	}
	r, err := s.Scan.start()
	if err != nil {
		return err
	}
	defer r.report(c)
	var record []byte
	return s.eachRanked(r, in, func(encoded []byte, rank, other uint64) error {
		if rank > s.cut.last {
			return nil
		}
		if rank >= s.cut.first && s.isTagged() {
			record = binary.BigEndian.AppendUint64(append(record[:0], 0), rank)
			_ = out.Collect(record, nil) // An error sticks, and the next call returns it.
		}
		if s.Keys != nil {
			record, _ = appendKey(record[:0], s.Keys, r.values) // A key of text never fails.
			hash := sha256.Sum256(record)
			other = binary.BigEndian.Uint64(hash[:])
		}
		if record = record[:0]; s.isTagged() {
			at := 0
			for at < len(s.Folders)-1 && other>>1 >= s.Folders[at].Bound {
				at++
			}
			record = append(record, byte(1+at))
		}
		record = binary.BigEndian.AppendUint64(record, rank)
		return out.Collect(record, encoded)
	})
}

// isTagged reports whether keys have a byte before their rank.
func (w *shuffling) isTagged() bool { return w.Folders != nil || w.Limit != noLimit }

func rankOf(record []byte) uint64 { return binary.BigEndian.Uint64(record[len(record)-8:]) }

// partition gives each reducer an equal range of the ranks in use.
func (s *shuffleRun) partition(record []byte, reducers int) int {
	rank := rankOf(record)
	if rank >= s.cut.first {
		return reducers - 1
	}
	high, low := bits.Mul64(rank, uint64(reducers))
	reducer, _ := bits.Div64(high, low, s.cut.first)
	return int(reducer)
}

func (s *shuffleRun) reduce(c *task.Context, in *shuffle.Stream, out *task.Output) error {
	cut, err := s.readCut(c)
	tagged, more := s.isTagged(), in.Next()
	for ; more && tagged && in.Key()[0] == 0; more = in.Next() {
		if cut.few--; cut.few == -1 {
			cut.last = rankOf(in.Key()) - 1
		}
	}
	for i := 0; i < max(1, len(s.Folders)) && err == nil; i++ {
		if s.Folders != nil {
			if err := out.Folder(s.Folders[i].Name); err != nil {
				return err
			}
		}
		for s.Result.To.begin(out); more && err == nil && (!tagged || int(in.Key()[0]) == 1+i); more = in.Next() {
			if rankOf(in.Key()) <= cut.last {
				err = s.Result.writeRow(out, in.Value())
			}
		}
	}
	return err
}
