// Package chaos runs jobs on clusters of real processes while it kills, freezes, damages and cuts off their nodes.
// It needs Linux, and for partitions root.
//
//	go test ./test/chaos -v -run Chaos -jobs 500 -timeout 0
//
// A seed fixes each job's shape, its faults and their lengths, but not the timing of the processes. Read chaos_test.go
// first.
package chaos
