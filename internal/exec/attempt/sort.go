package attempt

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/shuffled/shuffled/shuffle"
)

// Sort runs a whole shuffle in this process, with one map and one partition. It calls fill to collect the records, and
// then read with the sorted stream and the number of records collected. It leaves nothing in the options' folder.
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
		Sources: func(ctx context.Context) (shuffle.SourceList, error) {
			if told {
				<-ctx.Done()
				return "", context.Cause(ctx)
			}
			told = true
			return shuffle.ListSources(slices.Values([]shuffle.Source{{Dir: mapOptions.Dir, IndexSum: output.IndexSum}})), nil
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
