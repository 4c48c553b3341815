package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// SyncFolder flushes a folder's entries to disk, so that they survive a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Replace atomically writes a file of mode 0600: after a power cut it has the old content or the new. The file must have only one writer.
func Replace(path string, content []byte) error {
	draft, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return settle(draft, content, path, os.Rename)
}

// Create atomically writes a new file of mode 0600. If the file exists, the error wraps fs.ErrExist.
func Create(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	return settle(draft, content, path, os.Link)
}

func settle(draft *os.File, content []byte, path string, name func(old, new string) error) error {
	_, err := draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := name(draft.Name(), path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}
