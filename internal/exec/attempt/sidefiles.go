package attempt

import (
	"archive/tar"
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/klauspost/compress/gzip"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/spec"
)

// makeWorkDir makes the attempt's working folder, with a link to each of the job's side files except those that it lacks.
func (r *Request) makeWorkDir(files []spec.File, lacks []string) error {
	if err := os.MkdirAll(r.WorkDir(), 0o700); err != nil {
		return scratchFailure(err)
	}
	if len(files) == 0 {
		return nil
	}
	shared := filepath.Join(r.JobDir, "files")
	if len(lacks) > 0 { // The rest get a folder of their own, since a script finds its modules where its link leads.
		files = slices.DeleteFunc(slices.Clone(files), func(file spec.File) bool { return slices.Contains(lacks, file.Name) })
		shared += fmt.Sprintf("-%.8x", sha256.Sum256([]byte(strings.Join(lacks, "/"))))
	}
	if err := r.unpackOnce(shared, files); err != nil {
		return err
	}
	for _, file := range files {
		if err := os.Symlink(filepath.Join(shared, file.Name), filepath.Join(r.WorkDir(), file.Name)); err != nil {
			return scratchFailure(err)
		}
	}
	return nil
}

// unpackOnce fills dir unless another worker has. The folder appears by a rename, so it is whole if it is there.
func (r *Request) unpackOnce(dir string, files []spec.File) error {
	lock := flock.New(dir+".lock", flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if err := lock.Lock(); err != nil {
		return scratchFailure(fmt.Errorf("locking the job's files: %w", err))
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	partial := dir + ".partial"
	defer os.RemoveAll(partial)
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return scratchFailure(err)
	}
	u := unpacker{room: spec.MaxShippedBytes}
	for _, file := range files {
		if err := u.add(partial, file, r.blob(file.Blob)); err != nil {
			return err
		}
	}
	return scratchFailure(os.Rename(partial, dir))
}

// unpacker writes a job's side files. All writes go through an os.Root, so no name or link leads out of a folder.
type unpacker struct {
	room int64 // bytes left of the limit
	root *os.Root
}

// bytesPerEntry is what a file, folder or link costs beside its content, so that the limit holds for empty ones too.
const bytesPerEntry = 4 << 10

func (u *unpacker) add(dir string, file spec.File, blob string) error {
	if !filepath.IsLocal(file.Name) || filepath.Base(file.Name) != file.Name || file.Name == "." {
		return spec.Failf(spec.CauseRequest, "a shipped file cannot be named %q: the name must be a plain file name", file.Name)
	}
	source, err := os.Open(blob)
	if err != nil {
		return fmt.Errorf("reading the shipped file %s: %w", file.Name, err)
	}
	defer source.Close()
	err = u.unpack(dir, file, source)
	switch {
	case err == nil:
		return nil
	case isDiskError(err):
		return scratchFailure(err)
	default:
		return spec.Failf(spec.CauseRequest, "cannot unpack the shipped file %s: %v", file.Name, err)
	}
}

func (u *unpacker) unpack(dir string, file spec.File, source *os.File) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if file.Archive != "" {
		dir = filepath.Join(dir, file.Name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if u.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	defer u.root.Close()
	switch file.Archive {
	case "":
		plain := tar.Header{Typeflag: tar.TypeReg, Name: file.Name, Size: info.Size()}
		if file.Executable {
			plain.Mode = 0o111
		}
		return u.write(&plain, source)
	case "tar":
		return u.untar(source)
	case "tar.gz":
		return u.untarGzip(source)
	case "zip":
		return u.unzip(source, info.Size())
	}
	return fmt.Errorf("%q is not tar, tar.gz or zip", file.Archive)
}

func (u *unpacker) untarGzip(source io.Reader) error {
	unzipped, err := gzip.NewReader(source)
	if err != nil {
		return err
	}
	if err := u.untar(unzipped); err != nil {
		return err
	}
	// The checksum comes after the archive's padding.
	_, err = io.Copy(io.Discard, io.LimitReader(unzipped, 1<<20))
	return err
}

func (u *unpacker) untar(source io.Reader) error {
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag != tar.TypeXGlobalHeader {
			err = u.write(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) unzip(source io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(source, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if err := u.unzipEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) unzipEntry(entry *zip.File) error {
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	var target []byte
	if entry.Mode()&fs.ModeSymlink != 0 {
		if target, err = io.ReadAll(io.LimitReader(content, bytesPerEntry)); err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(entry.FileInfo(), string(target))
	if err != nil {
		return err
	}
	header.Name = entry.Name
	return u.write(header, content)
}

// write makes one entry. Both kinds of archive refuse content that is longer than its header says.
func (u *unpacker) write(entry *tar.Header, content io.Reader) error {
	name := filepath.Clean(entry.Name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("its entry %q leads out of its folder", entry.Name)
	}
	if entry.Size < 0 || entry.Size > u.room-bytesPerEntry {
		return fmt.Errorf("with it the job's files pass the limit of %v, unpacked", spec.Size(spec.MaxShippedBytes))
	}
	u.room -= entry.Size + bytesPerEntry
	if entry.Typeflag == tar.TypeDir {
		return u.root.MkdirAll(name, 0o755)
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	_ = u.root.Remove(name) // a later entry replaces an earlier one; if Remove fails, creating the entry reports the error
	switch entry.Typeflag {
	case tar.TypeSymlink:
		return u.root.Symlink(entry.Linkname, name)
	case tar.TypeLink:
		return u.root.Link(entry.Linkname, name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return u.writeFile(name, entry.Mode&0o111 != 0, content)
	}
	return fmt.Errorf("its entry %q is not a file, a folder or a link", entry.Name)
}

// writeFile makes a file read-only, since all of the job's attempts on this node share it.
func (u *unpacker) writeFile(name string, executable bool, content io.Reader) error {
	mode := fs.FileMode(0o444)
	if executable {
		mode = 0o555
	}
	// A process forked while the file is open for writing would make it "busy" to whoever executes it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
