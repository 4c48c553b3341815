package describe

import (
	"archive/tar"
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// archiveSuffixes gives an archive's format by the end of its name.
var archiveSuffixes = []struct{ suffix, kind string }{
	{".tar.gz", "tar.gz"}, {".tgz", "tar.gz"}, {".tar", "tar"}, {".zip", "zip"}, {".jar", "zip"},
}

func archiveFormat(path string) (kind, stem string) {
	base := filepath.Base(path)
	for _, a := range archiveSuffixes {
		if strings.HasSuffix(strings.ToLower(base), a.suffix) {
			return a.kind, base[:len(base)-len(a.suffix)]
		}
	}
	return "", base
}

// Ship adds a side file as --file gives it: PATH or PATH#NAME. A tar or zip archive unpacks into a folder,
// named as the archive without its suffix, unless NAME itself ends in such a suffix. A jar is left packed.
func (d *Draft) Ship(arg string) error {
	path, name := arg, ""
	if _, err := os.Stat(arg); err != nil {
		if i := strings.LastIndexByte(arg, '#'); i > 0 {
			path, name = arg[:i], arg[i+1:]
		}
	}
	kind, stem := archiveFormat(path)
	keepPacked, _ := archiveFormat(name)
	info, err := os.Stat(path)
	if err != nil || info.IsDir() || kind == "" || keepPacked != "" || strings.EqualFold(filepath.Ext(path), ".jar") {
		return d.AddFile(path, name)
	}
	return d.AddArchive(path, cmp.Or(name, stem))
}

// AddFile ships a file as it is, or a folder with all its contents. If name is empty, tasks find it under its own base name.
func (d *Draft) AddFile(path, name string) error {
	info, err := os.Stat(path)
	if err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	file := spec.File{Name: name}
	if info.IsDir() {
		file.Archive = "tar"
		file.Blob, err = d.spool(func(w io.Writer) error { return d.packFolder(w, path) })
	} else {
		file.Executable = info.Mode()&0o111 != 0
		file.Blob, err = d.addSideBlob(path, info)
	}
	if err != nil {
		return err
	}
	return d.addToJob(path, file)
}

// AddArchive ships a tar, tar.gz, zip or jar file, which tasks find unpacked. If name is empty, the file's own name is used.
func (d *Draft) AddArchive(path, name string) error {
	kind, _ := archiveFormat(path)
	if kind == "" {
		return refuse("cannot unpack %s: an archive's name ends in .tar, .tar.gz, .tgz, .zip or .jar", path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	hash, err := d.addSideBlob(path, info)
	if err != nil {
		return err
	}
	return d.addToJob(path, spec.File{Name: name, Blob: hash, Archive: kind})
}

func (d *Draft) addSideBlob(path string, info fs.FileInfo) (spec.Hash, error) {
	if err := d.addShippedSize(path, info); err != nil {
		return "", err
	}
	return d.AddBlob(path)
}

// addShippedSize counts a file against spec.MaxShippedBytes before it is read. Nodes check the unpacked size of archives.
func (d *Draft) addShippedSize(path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return refuse("cannot ship %s: it is neither a plain file nor a folder", path)
	}
	if d.shipped += info.Size(); d.shipped > spec.MaxShippedBytes {
		return refuse("with %s the job's files pass the limit of %s: keep large data where the nodes can read it",
			path, spec.Size(spec.MaxShippedBytes))
	}
	return nil
}

func (d *Draft) addToJob(path string, file spec.File) error {
	if file.Name == "" {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		file.Name = filepath.Base(absolute)
	}
	if !filepath.IsLocal(file.Name) || strings.Contains(file.Name, "/") || file.Name == "." {
		return refuse("cannot ship %s as %q: the name must be a plain file name", path, file.Name)
	}
	if slices.Contains(d.Job.Files, file) {
		return nil
	}
	if slices.ContainsFunc(d.Job.Files, func(other spec.File) bool { return other.Name == file.Name }) {
		return refuse("two shipped files are named %s: rename one, as in %s#other", file.Name, path)
	}
	d.Job.Files = append(d.Job.Files, file)
	return nil
}

// packFolder writes a tar file without times or owners, so that an unchanged folder keeps its hash.
func (d *Draft) packFolder(w io.Writer, root string) error {
	archive := tar.NewWriter(w)
	if err := d.pack(archive, root, ".", nil); err != nil {
		return err
	}
	return archive.Close()
}

// pack adds a file or folder to the archive. It follows symbolic links, because their targets do not exist on the nodes.
func (d *Draft) pack(archive *tar.Writer, path, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(path)
	if err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	if !info.IsDir() {
		return d.packFile(archive, path, name, info)
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return refuse("cannot ship %s: it links to a folder that holds it", path)
	}
	if name != "." {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	for _, entry := range entries {
		err := d.pack(archive, filepath.Join(path, entry.Name()), filepath.Join(name, entry.Name()), append(parents, info))
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) packFile(archive *tar.Writer, path, name string, info fs.FileInfo) error {
	if err := d.addShippedSize(path, info); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	defer file.Close()
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: 0o644}
	if info.Mode()&0o111 != 0 {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.Copy(archive, file); err != nil {
		return refuse("cannot ship %s: %v", path, store.Reason(err))
	}
	return nil
}
