//go:build !linux

package worker

import (
	"os"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// namelessFile makes a file that vanishes with its last descriptor.
func namelessFile() (*os.File, error) { return disk.Spool("") }
