// Package simulation holds only tests. They run the real scheduler, replicated state and node trackers in a simulated cluster, with one
// thread, seeded randomness and a simulated clock. Read world_test.go first.
//
// Each test in scenarios_test.go shows one rule. seeds_test.go injects random faults of every kind, while invariants_test.go checks what
// must always hold. docs/internals/simulation.md says what that covers:
//
//	go test ./internal/sched/simulation -run Seeds -seeds 100000
package simulation
