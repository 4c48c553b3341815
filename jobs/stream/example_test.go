package stream_test

import (
	"context"
	"log"
	"os"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/stream"
)

// This job finds each player's best score: the first of that player's lines, which arrive from the highest down.
func Example() {
	best, err := stream.New(stream.Options{
		Mapper:          `awk '{ print $1 "\t" $2 }'`,
		PartitionFields: "1",
		Sort:            []string{"1,1", "2,2nr"},
		Reducer:         `awk '$1 != last { print; last = $1 }'`,
	})
	if err != nil {
		log.Fatal(err)
	}

	// The file's lines are "bob 7", "ann 3", "ann 12" and "bob 1".
	if err := jobs.RunTo(context.Background(), os.Stdout, best, "-i", "testdata/scores.txt"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ann	12
	// bob	7
}
