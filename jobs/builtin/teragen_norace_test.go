//go:build !race

package builtin

import "testing"

// This is one goroutine's arithmetic, which the race detector would only slow down.
func TestTenMillionTeraRecords(t *testing.T) { checkTeraChecksum(t, 10_000_000, 0x4c49607ac53602) }
