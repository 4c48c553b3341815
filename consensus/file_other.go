//go:build !linux

package consensus

import "os"

// allocate holds no space here: APFS copies on write, so blocks held in advance would not save a later write.
func allocate(*os.File, int64) bool { return false }

func syncData(file *os.File) error { return file.Sync() }
