package attempt

import (
	"cmp"
	"encoding/json"
	"io"
	"math"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// sample stores the key ranges of the partitions in a blob.
func (a *attempt) sample(step *task.Step) error {
	ranges, err := a.cache.Ranges(func() ([]byte, error) { return a.findRanges(step) })
	if err != nil {
		return err
	}
	a.Result.Ranges, err = a.request.writeBlob(func(w io.Writer) error {
		_, err := w.Write(ranges)
		return err
	})
	return err
}

// findRanges returns the ranges' bounds as JSON. It runs the map function on the plan's samples and sorts the output with
// the shuffle, so that output of any size fits in the attempt's memory, and the ranges do not depend on how much memory
// that is.
func (a *attempt) findRanges(step *task.Step) ([]byte, error) {
	inputs, err := a.ReadPlan(a.Maps, math.MaxInt)
	if err != nil {
		return nil, err
	}
	var need need
	for _, input := range inputs {
		need.buffers, need.windows = max(need.buffers, format.Memory(input.Split)), max(need.windows, input.Split.Window)
	}
	options, err := a.engineOptions(&task.Step{}, need)
	if err != nil {
		return nil, err
	}
	group := step.Group
	if group == nil {
		group = func(key []byte) []byte { return key }
	}
	var bounds [][]byte
	err = Sort(a, options, group,
		func(collector *shuffle.Collector) error { return a.mapSamples(inputs, collector) },
		func(sample *shuffle.Stream, records int64) (err error) {
			bounds, err = cutRanges(sample, records, a.Reducers, group)
			return err
		})
	if err != nil {
		return nil, err
	}
	return json.Marshal(bounds)
}

func (a *attempt) mapSamples(inputs []task.MapInput, collector *shuffle.Collector) error {
	for i, input := range inputs {
		step, err := a.compile() // the step's closures may hold state, so each sample gets new ones
		if err != nil {
			return err
		}
		in := a.Open(a.Maps+i, input)
		in.OnlyKeys = true
		a.startPhase(func() spec.Progress { return spec.Progress{Activity: in.Activity() + collector.Progress().Activity} })
		err = step.Map(a.Context, in, collector)
		in.Close()
		if err = cmp.Or(in.Err(), err); err != nil {
			return err
		}
	}
	a.Position.Enter("", 0)
	a.KeepAlive() // for the rest of the attempt
	return nil
}
