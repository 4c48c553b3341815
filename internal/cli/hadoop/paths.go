package hadoop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

var (
	anyScheme = pattern(`^[A-Za-z][A-Za-z0-9+.-]*:/`)
	// noNameNode matches the start of hdfs:///path and of hdfs:/path.
	noNameNode = pattern(`^hdfs:(?:///|/([^/]|$))`)
)

// locate resolves a path, and refuses one that would lead to another store here than in Hadoop.
func (s *session) locate(path string) (string, error) {
	location, err := store.Resolve(s.qualify(path))
	if strings.HasPrefix(location, "s3://") {
		_, err = s.s3Rules(location)
	}
	if strings.HasPrefix(location, "hdfs://") {
		err = store.CheckHDFSProperties(slices.Sorted(maps.Keys(s.conf)), s.conf.word)
	}
	return location, err
}

// qualify puts a path without a scheme into the default file system.
func (s *session) qualify(path string) string {
	root := s.conf.word("fs.defaultFS")
	if root == "" || root == "local" || strings.HasPrefix(root, "file:") || path == "" {
		return path
	}
	if !anyScheme().MatchString(root) {
		root = "hdfs://" + root
	}
	root = strings.TrimSuffix(root, "/") // hdfs:/// becomes hdfs://, to which a path adds the third slash
	switch {
	case strings.HasPrefix(root, "hdfs:") && noNameNode().MatchString(path):
		path = root + noNameNode().ReplaceAllString(path, "/$1")
	case anyScheme().MatchString(path):
	case strings.HasPrefix(path, "/"):
		path = root + path
	default:
		path = root + cmp.Or(s.conf.word("dfs.user.home.dir.prefix"), "/user") + "/" + userName() + "/" + path
	}
	return path
}

// singleLevelGlob turns a pattern's ** into *, since in Hadoop it does not match across folders.
func singleLevelGlob(glob string) string {
	for strings.Contains(glob, "**") {
		glob = strings.ReplaceAll(glob, "**", "*")
	}
	return glob
}

func (s *session) inputs(paths []string, format spec.InputFormat) (inputs []spec.Input, err error) {
	for _, path := range paths {
		location, err := s.locate(singleLevelGlob(path))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, spec.Input{Path: location, Format: format})
	}
	return inputs, nil
}

// missingFile is a file to ship that is not there.
type missingFile string

func (m missingFile) Error() string { return "File " + string(m) + " does not exist" }

// ship adds the files and archives that the options and the properties name.
func (s *session) ship(ctx context.Context, o options, draft *describe.Draft) error {
	files, _ := o.first("files")
	archives, _ := o.first("archives")
	for _, source := range []struct {
		list    string
		archive bool
		// locate resolves a path without a scheme: -files and -archives name local files, and the distributed cache's
		// options name files of the default file system.
		locate func(string) (string, error)
	}{
		{cmp.Or(files, s.conf.word("tmpfiles")), false, store.Resolve},
		{cmp.Or(archives, s.conf.word("tmparchives")), true, store.Resolve},
		{cmp.Or(strings.Join(o["cacheFile"], ","), s.conf.word("mapreduce.job.cache.files")), false, s.locate},
		{cmp.Or(strings.Join(o["cacheArchive"], ","), s.conf.word("mapreduce.job.cache.archives")), true, s.locate},
	} {
		for uri := range strings.FieldsFuncSeq(source.list, func(r rune) bool { return r == ',' }) {
			path, name, _ := strings.Cut(strings.TrimSpace(uri), "#")
			path, name = decodeURI(path), decodeURI(name)
			locate := source.locate
			if anyScheme().MatchString(path) {
				locate = s.locate
			}
			if err := s.shipOne(ctx, draft, cacheFile{path, name, source.archive}, locate); err != nil {
				return err
			}
		}
	}
	for _, path := range o["file"] {
		if err := s.shipOne(ctx, draft, cacheFile{path: path}, store.Resolve); err != nil {
			return err
		}
	}
	for i, file := range draft.Job.Files {
		draft.Job.Files[i].Executable = file.Archive == "" // as YARN makes them
	}
	return nil
}

func decodeURI(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// cacheFile is a file to ship to the tasks. If name is set, tasks find it under that name.
type cacheFile struct {
	path, name string
	archive    bool
}

func (s *session) shipOne(ctx context.Context, draft *describe.Draft, file cacheFile, locate func(string) (string, error)) error {
	location, err := locate(file.path)
	if err != nil {
		return err
	}
	path := location
	if store.IsPlain(location) {
		_, err = os.Stat(location)
	} else {
		path, err = s.download(ctx, location)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return missingFile(location)
	case err != nil:
		return fmt.Errorf("cannot ship %s: %w", location, err)
	case file.archive:
		return draft.AddArchive(path, file.name)
	}
	return draft.AddFile(path, file.name)
}

// download copies a file or a folder from a store, and returns where the copy is. It keeps its name.
func (s *session) download(ctx context.Context, location string) (path string, err error) {
	stores, err := s.stores()
	if err != nil {
		return "", err
	}
	file, err := stores.Stat(ctx, location)
	if err != nil {
		return "", err
	}
	if s.downloads == nil {
		if s.downloads, err = tempdir.Make(os.TempDir()); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp(s.downloads.Path, "")
	if err != nil {
		return "", err
	}
	room := int64(spec.MaxShippedBytes)
	return filepath.Join(dir, store.Base(location)), copyInto(ctx, stores, file, dir, &room)
}

func copyInto(ctx context.Context, stores *store.Client, file store.File, dir string, room *int64) error {
	name := store.Base(file.Path)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%s has no name that a local file could have", file.Path)
	}
	path := filepath.Join(dir, name)
	if !file.Dir {
		if *room -= file.Size; *room < 0 {
			return fmt.Errorf("it passes the limit of %s for a job's files", spec.Size(spec.MaxShippedBytes))
		}
		return copyFile(ctx, stores, file, path)
	}
	entries, err := stores.List(ctx, file.Path)
	err = cmp.Or(err, os.Mkdir(path, 0o700))
	for i := 0; err == nil && i < len(entries); i++ {
		err = copyInto(ctx, stores, entries[i], path, room)
	}
	return err
}

func copyFile(ctx context.Context, stores *store.Client, file store.File, path string) error {
	from, err := stores.Open(ctx, file, 0, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func (s *session) removeDownloads() {
	if s.downloads != nil {
		_ = s.downloads.Remove() // what stays is removed by the next run
	}
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second) // false if either is missing
}
