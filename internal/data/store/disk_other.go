//go:build !linux

package store

import "os"

// startWriteBack does nothing: only Linux can start write-back without waiting for it.
func startWriteBack(*os.File, int64, int64) {}

func setDirect(*os.File, bool) {}

func preferHugePages([]byte) {}
