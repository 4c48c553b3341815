// Package twin holds tests alone. They give random tables to sort, group, join, distinct and copy, and compare each
// result with that of a naive implementation, and with DuckDB's. Read twin_test.go first.
package twin
