package fs

import (
	"fmt"
	"io/fs"
	"syscall"
	"testing"
)

func TestADenialAddsOnlyWhatTheStoreHasToSay(t *testing.T) {
	for cause, want := range map[error]string{
		syscall.EACCES:   "`x': Permission denied",
		fs.ErrPermission: "`x': Permission denied",
		fmt.Errorf("read-only: %w", fs.ErrPermission): "`x': Permission denied (read-only: permission denied)",
	} {
		if got := pathError("x", &fs.PathError{Op: "stat", Path: "/x", Err: cause}).Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
