package describe

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
)

// Print writes the result of a job that was run without -o, from the temporary folder that received it. It writes the parts in order,
// decompressed, with only one header.
func Print(w io.Writer, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	joiner := format.NewJoiner(w)
	for _, entry := range entries {
		if strings.IndexAny(entry.Name(), "_.") == 0 {
			continue
		}
		part, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		err = joiner.Add(entry.Name(), part)
		part.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
