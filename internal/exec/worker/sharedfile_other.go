//go:build !linux

package worker

import "os"

// namelessFile makes a file that vanishes with its last descriptor.
func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "shuffled-position-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
