package builtin_test

import (
	"context"
	"log"
	"os"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/builtin"
)

// In a program of your own, give the job to [jobs.Main] instead.
func Example() {
	// The file holds "to be or" and "not to be".
	err := jobs.RunTo(context.Background(), os.Stdout, builtin.WordCount(), "-i", "testdata/lines.txt")
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// be	2
	// not	1
	// or	1
	// to	2
}
