//go:build !linux

package store

import (
	"os"
	"syscall"
	"time"
)

func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()).UTC() }

// startWriteBack does nothing: only Linux can start write-back without waiting for it.
func startWriteBack(*os.File, int64, int64) {}

func uncache(*os.File) {}

func setDirect(*os.File, bool) {}

func preferHugePages([]byte) {}
