package task

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"os"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle"
)

// sample finds the partitions' ranges. It maps the plan's samples and sorts the result through the engine, which
// keeps any mapper within the memory, and makes the ranges independent of it.
func (a *attempt) sample(step *Step) error {
	inputs, err := readPlan(a.request.blob(a.request.Plan), a.Maps, math.MaxInt)
	if err != nil {
		return err
	}
	var need int64
	for _, input := range inputs {
		need = max(need, format.Memory(input.Split))
	}
	options, err := a.engineOptions(&Step{}, need)
	if err != nil {
		return err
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
		return err
	}
	a.result.Ranges, err = a.request.writeBlob(func(w io.Writer) error { return json.NewEncoder(w).Encode(bounds) })
	return scratchFailure(err)
}

func (a *attempt) mapSamples(inputs []mapInput, collector *shuffle.Collector) error {
	for i, input := range inputs {
		step, err := a.compile() // each is a task of its own to the program
		if err != nil {
			return err
		}
		in := a.open(a.Maps+i, input)
		a.startPhase(func() spec.Progress { return spec.Progress{Activity: in.activity() + collector.Progress().Activity} })
		err = step.Map(a.Context, in, collector)
		in.close()
		if err = cmp.Or(in.Err(), err); err != nil {
			return err
		}
	}
	a.runner.position.enter("", 0)
	a.keepAlive() // for the rest of the attempt
	return nil
}

// Sort takes what fill collects through both sides of the engine, as one partition, and gives read the stream and
// the number of records that were collected. It leaves nothing in the options' folder.
func Sort(ctx context.Context, options shuffle.Options, group func([]byte) []byte,
	fill func(*shuffle.Collector) error, read func(*shuffle.Stream, int64) error,
) error {
	mapOptions := shuffle.MapOptions{Options: options, Partitions: 1}
	var err error
	if mapOptions.Dir, err = os.MkdirTemp(options.Dir, "map-"); err != nil {
		return scratchFailure(err)
	}
	defer os.RemoveAll(mapOptions.Dir)
	output, records, err := collect(ctx, mapOptions, fill)
	if err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	told := false
	reducer, err := shuffle.NewReducer(ctx, shuffle.ReduceOptions{
		Options: options, Maps: 1, Group: group,
		Sources: func(ctx context.Context) ([]shuffle.Source, error) {
			if told {
				<-ctx.Done()
				return nil, context.Cause(ctx)
			}
			told = true
			return []shuffle.Source{{Dir: mapOptions.Dir, IndexSum: output.IndexSum}}, nil
		},
		FetchFailed: func(_ shuffle.Source, reason error) { fail(scratchFailure(reason)) },
	})
	if err != nil {
		return err
	}
	defer reducer.Close()
	stream, err := reducer.Merge()
	if err == nil {
		err = read(stream, records)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func collect(ctx context.Context, options shuffle.MapOptions, fill func(*shuffle.Collector) error) (shuffle.Output, int64, error) {
	collector, err := shuffle.NewCollector(ctx, options)
	if err != nil {
		return shuffle.Output{}, 0, err
	}
	defer collector.Close()
	if err := fill(collector); err != nil {
		return shuffle.Output{}, 0, err
	}
	output, err := collector.Finish()
	return output, collector.Stats().Records, err
}
