// Package corpus tests distinct --near against exact similarities, and shuffle against the laws of chance, by running
// the binary. Read near_test.go first.
package corpus
