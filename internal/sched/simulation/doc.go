// Package simulation holds tests alone. They run the real scheduler, replicated state and node ledgers in a
// simulated world, with one thread, a seeded source of chance and a clock that jumps.
//
// The stories each show one rule. The seeds throw every fault at once, and check the promises after each step:
//
//	go test ./internal/sched/simulation -run Seeds -seeds 10000
package simulation
