package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/row"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

const (
	clustersInput = "clusters"
	shownClusters = 5
	shownWords    = 8
)

// cluster is a kept row's position, and a count of that row and the rows that were removed as its copies.
type cluster struct{ Position, Rows uint64 }

// largest adds a cluster to a list, and returns the shownClusters largest.
func largest(clusters []cluster, c cluster) []cluster {
	clusters = append(clusters, c)
	slices.SortFunc(clusters, func(a, b cluster) int {
		return cmp.Or(cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Position, b.Position))
	})
	return clusters[:min(len(clusters), shownClusters)]
}

// counting counts the removed rows of each kept row. Each reducer writes its largest clusters.
type counting struct{}

func (counting) code(*task.Context) (*task.Step, error) {
	return &task.Step{
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			return eachPair(in, func(_, record []byte) error {
				if r := nearRow(record); r.state() == removed {
					return out.CollectUint64(r.position(), 1)
				}
				return nil
			})
		},
		Reduce: func(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
			var clusters []cluster
			for in.Next() {
				clusters = largest(clusters, cluster{binary.BigEndian.Uint64(in.Key()), 1 + binary.LittleEndian.Uint64(in.Value())})
			}
			largestOnes := newPairOutput(out)
			for _, c := range clusters {
				largestOnes.write(binary.BigEndian.AppendUint64(nil, c.Position), binary.BigEndian.AppendUint64(nil, c.Rows))
			}
			return largestOnes.Close()
		},
		Unsorted: true, ShowKey: showPosition,
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return a + b }, Adds: true, Commutative: true},
	}, nil
}

// ranking picks the largest of the clusters that counting wrote, and expands into the second pass.
type ranking struct {
	Passes    twoPasses
	Decisions []string
}

func (w ranking) code(*task.Context) (*task.Step, error) {
	return &task.Step{Expand: func(c *task.Context, store format.Store, files []format.File) ([]spec.Step, error) {
		last := keeping{Passes: w.Passes, Near: true}
		files = slices.DeleteFunc(slices.Clone(files), func(file format.File) bool { return file.Input != stagePrefix+clustersInput })
		counts, err := format.Cut(c, store, files, math.MaxInt64)
		for i := 0; err == nil && i < len(counts.Splits); i++ {
			err = c.Read(counts.Splits[i], false, func(in *task.Input) error {
				return eachPair(in, func(position, rows []byte) error {
					last.Clusters = largest(last.Clusters, cluster{binary.BigEndian.Uint64(position), binary.BigEndian.Uint64(rows)})
					return nil
				})
			})
		}
		if err != nil {
			return nil, err
		}
		p := &planner{c: c, output: w.Passes.Result.To}
		return p.describe([]stage{{work: last, from: w.Decisions, settings: secondSettings}})
	}}, nil
}

// nearReport runs in the second pass. It fills the summary's counters, and adds columns to the rows that --near has removed.
type nearReport struct {
	*keeping
	c *task.Context
	// paths caches, by the number of a split, the file of each of its pieces.
	paths  map[int][]string
	bins   map[int]*task.Counter
	fields []row.Field
	buffer []byte
}

// removedColumns are added to a removed row: where the kept row that it matched starts, and how alike the two are.
var removedColumns = []string{"kept_file", "kept_offset", "similarity"}

// removal counts a removed row in the histogram, whose bins are 0.05 wide, and one for 1.
func (n *nearReport) removal(r nearRow) {
	bin := int(r.similarity() * 20)
	if n.bins[bin] == nil {
		name := fmt.Sprintf("%.2f to %.2f", float64(bin)/20, float64(bin+1)/20)
		if bin == 20 {
			name = "1.00"
		}
		n.bins[bin] = n.c.Counter(spec.SimilarityGroup, name)
	}
	n.bins[bin].Add(1)
}

// extend returns a removed row with the removedColumns added.
func (n *nearReport) extend(encoded []byte, r nearRow) (_ []byte, err error) {
	split := int(binary.BigEndian.Uint64(r.position()) >> rowBits)
	if n.paths[split] == nil {
		if len(n.paths) > 1000 {
			clear(n.paths)
		}
		side, err := n.c.Side(split, 1)
		if err != nil {
			return nil, err
		}
		for _, piece := range side[0].Split.Pieces {
			n.paths[split] = append(n.paths[split], piece.Path)
		}
	}
	n.fields = n.fields[:0]
	for i, text := range []string{n.paths[split][r.piece()], strconv.FormatInt(r.offset(), 10), strconv.FormatFloat(r.similarity(), 'f', 2, 64)} {
		value := row.Value{Kind: []row.Kind{row.String, row.Number, row.Number}[i], Bytes: []byte(text)}
		n.fields = append(n.fields, row.Field{Name: []byte(removedColumns[i]), Value: value})
	}
	n.buffer, err = n.Passes.Result.To.appendFields(append(n.buffer[:0], encoded...), n.fields)
	return n.buffer, err
}

// keep adds a kept row's first words to the summary, if its cluster is one of the largest.
func (n *nearReport) keep(position uint64, r *rows) {
	rank := slices.IndexFunc(n.Clusters, func(c cluster) bool { return c.Position == position })
	if rank < 0 {
		return
	}
	text := r.bytes
	if n.Passes.TextSlot >= 0 {
		text = r.values[n.Passes.TextSlot].Bytes
	}
	words := strings.Fields(string(bytes.ToValidUTF8(text[:min(len(text), 100)], nil)))
	n.c.Counter(spec.ClustersGroup, fmt.Sprintf("%d. %s", rank+1, strings.Join(words[:min(len(words), shownWords)], " "))).Add(int64(n.Clusters[rank].Rows))
}

// nameAgainst lists those of the largest clusters whose kept row is one of --against, which the second pass does not read.
func (n *nearReport) nameAgainst() {
	for rank, c := range n.Clusters {
		if int(c.Position>>rowBits) < n.Passes.Own {
			n.c.Counter(spec.ClustersGroup, fmt.Sprintf("%d. (a row of --against)", rank+1)).Add(int64(c.Rows))
		}
	}
}
