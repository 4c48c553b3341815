//go:build !linux

package consensus

import "os"

// allocate reserves nothing here. APFS copies on write, so reserved blocks would not help a write to a full disk.
func allocate(*os.File, int64) bool { return false }

func syncData(file *os.File) error { return file.Sync() }
