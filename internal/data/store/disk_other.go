//go:build !linux

package store

import "os"

// startWriteBack does nothing: only Linux can start write-back without waiting for it.
func startWriteBack(*os.File, int64, int64) {}

func uncache(*os.File, int64) {}
