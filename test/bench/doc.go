// Package bench holds the whole-process benchmarks that `make bench` runs. Each runs shuffled and a peer in turn,
// three times, compares their outputs, and reports the medians and their ratio. Nothing else may run meanwhile.
package bench
