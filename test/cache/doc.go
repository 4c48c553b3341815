// Package cache compares runs with and without --cache after seeded changes, and shows that each part of the fingerprint is
// needed. Read seeds_test.go first.
package cache
