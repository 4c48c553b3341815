// Revenue adds up the amounts of orders by product. It is a table job with its columns built in.
//
//	shuffled run ./examples/revenue examples/tables/orders.csv
package main

import (
	"log"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/table"
)

func main() {
	job, err := table.New(table.Group, table.Options{By: []string{"product"}, Agg: []string{"revenue=sum:amount"}})
	if err != nil {
		log.Fatal(err)
	}
	jobs.Main(job)
}
