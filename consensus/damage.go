package consensus

import (
	"fmt"
	"log/slog"
)

// DamageError reports that a server's files are corrupt or missing. The server may have lost votes and entries that others
// rely on, so it must never run again under its ID.
type DamageError struct {
	// Path is the damaged file, or the folder from which one is missing.
	Path   string
	Reason string
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged (%s)", e.Path, e.Reason) }

func damaged(path, format string, args ...any) error {
	return &DamageError{Path: path, Reason: fmt.Sprintf(format, args...)}
}

// Check reads the files of the stopped server in dir, as Open would, and returns a *DamageError if they are damaged.
func Check(dir string) error {
	store, err := openStore(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	store.stopWrites()
	return store.Close()
}
