package table_test

import (
	"context"
	"log"
	"os"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/table"
)

// This job finds the large orders' customers. A program of its own would give the job to jobs.Main, which takes the
// same arguments from the command line.
func Example() {
	job, err := table.New(table.Join, table.Options{
		On:     []string{"customer=id"},
		Where:  "amount > 50",
		Select: []string{"id", "name", "amount"},
	})
	if err != nil {
		log.Fatal(err)
	}

	const tables = "../../examples/tables/"
	if err := jobs.RunTo(context.Background(), os.Stdout, job, "-i", tables+"orders.csv", "-i", table.With+"="+tables+"customers.csv"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,name,amount
	// 1003,Ada Okafor,54.50
	// 1004,Chen Wei,79.80
	// 1005,Bruno Sá,54.50
}
