package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// pack keeps what Git would lose and a job depends on: empty folders, and times to the nanosecond.
func pack(t *testing.T, archive, root string, names ...string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	out := tar.NewWriter(zipped)
	for _, name := range names {
		must(t, filepath.Walk(filepath.Join(root, name), func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.Mode()&fs.ModeSymlink != 0 { // a link in a task's working folder, which a node removes
				return err
			}
			header := &tar.Header{Name: path[len(root)+1:], Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
			if info.IsDir() {
				header.Typeflag = tar.TypeDir
				return out.WriteHeader(header)
			}
			content, err := os.ReadFile(path)
			header.Size = int64(len(content))
			if err = errors.Join(err, out.WriteHeader(header)); err == nil {
				_, err = out.Write(content)
			}
			return err
		}))
	}
	must(t, errors.Join(out.Close(), zipped.Close(), os.WriteFile(archive, packed.Bytes(), 0o644)))
}

func unpack(t *testing.T, archive, root string) {
	packed, err := os.ReadFile(archive)
	must(t, err)
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for in := tar.NewReader(zipped); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		path, mode := filepath.Join(root, header.Name), fs.FileMode(header.Mode)
		if header.Typeflag == tar.TypeDir {
			must(t, os.MkdirAll(path, mode|0o700))
			continue
		}
		content, err := io.ReadAll(in)
		must(t, errors.Join(err, os.WriteFile(path, content, mode), os.Chtimes(path, header.ModTime, header.ModTime)))
	}
}
