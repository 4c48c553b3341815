// Command shuffled runs MapReduce jobs, on one machine or on a cluster of identical nodes.
package main

import (
	"os"

	"github.com/shuffled/shuffled/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
