package venv

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// The cache's folder holds cacheLock, and a folder for each environment, which is named by its hash and holds the rest.
const (
	cacheLock   = "cache.lock" // held to start using an environment and to remove one, so that the two cannot interleave
	useLock     = "use.lock"   // shared by the environment's users. Its modification time is when the latest of them started
	buildLock   = "build.lock" // held while the environment is built
	builtFile   = "built.json" // written last and removed first: without it, the environment is incomplete
	venvFolder  = "venv"
	buildFolder = "build" // uv's downloads and temporary files

	maxAge    = 30 * 24 * time.Hour
	maxBytes  = 20 << 30
	lockRetry = 20 * time.Millisecond
)

// cache is the folder of a machine's environments, with the limits beyond which they are removed.
type cache struct {
	dir      string
	maxAge   time.Duration
	maxBytes int64
}

// built is the content of builtFile.
type built struct {
	// Interpreter is the file that the environment's python links to. If the link comes to lead elsewhere, Python was
	// upgraded or removed, and the environment is built again.
	Interpreter string `json:"interpreter"`
	Bytes       int64  `json:"bytes"`
}

// use protects an environment from cleanup. It may not be built yet.
func (k cache) use(ctx context.Context, hash string) (*Env, error) {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(k.dir, cacheLock))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	defer lock.Close()
	env := k.env(hash)
	if err := os.MkdirAll(env.dir, 0o700); err != nil {
		return nil, err
	}
	if err := env.inUse.RLock(); err != nil {
		return nil, err
	}
	_ = os.Chtimes(env.inUse.Path(), time.Time{}, time.Now()) // at worst, it is removed early and built again
	return env, nil
}

func (k cache) env(hash string) *Env {
	dir := filepath.Join(k.dir, hash)
	return &Env{dir: dir, inUse: flock.New(filepath.Join(dir, useLock))}
}

// clean removes the environments that are incomplete or too old, and then the least recently used until the rest fit. It
// spares those in use. It ignores errors, since the next call tries again.
func (k cache) clean() {
	lock := flock.New(filepath.Join(k.dir, cacheLock))
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	defer lock.Close()
	type entry struct {
		*Env
		built
		used time.Time
	}
	var entries []entry
	var total int64
	for hash := range disk.Folders(k.dir) {
		e := entry{Env: k.env(hash)}
		e.built = e.readBuilt()
		if info, err := os.Stat(e.inUse.Path()); err == nil && e.Interpreter != "" {
			e.used = info.ModTime() // An incomplete environment keeps the zero time, and so counts as too old.
		}
		entries, total = append(entries, e), total+e.Bytes
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if total <= k.maxBytes && time.Since(e.used) <= k.maxAge {
			break
		}
		if unused, _ := e.inUse.TryLock(); unused {
			if e.empty() == nil && os.RemoveAll(e.dir) == nil {
				total -= e.Bytes
			}
			e.Close()
		}
	}
}

// empty removes all but the environment's locks.
func (e *Env) empty() error {
	for _, name := range []string{builtFile, venvFolder, buildFolder} {
		if err := os.RemoveAll(filepath.Join(e.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// readBuilt returns the zero value for an incomplete environment.
func (e *Env) readBuilt() (b built) {
	if text, err := os.ReadFile(filepath.Join(e.dir, builtFile)); err != nil || json.Unmarshal(text, &b) != nil {
		return built{}
	}
	return b
}

func (e *Env) isBuilt() bool {
	interpreter, err := filepath.EvalSymlinks(e.Python())
	return err == nil && interpreter == e.readBuilt().Interpreter
}

// markBuilt syncs the environment's files first, so that a power cut cannot leave it marked as built with some of them empty.
func (e *Env) markBuilt() (err error) {
	var b built
	if b.Interpreter, err = filepath.EvalSymlinks(e.Python()); err != nil {
		return err
	}
	err = filepath.WalkDir(filepath.Join(e.dir, venvFolder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		b.Bytes += info.Size()
		return syscall.Fsync(int(file.Fd())) // On macOS, File.Sync would also flush the drive for each of thousands of files.
	})
	text, marshalErr := json.Marshal(b)
	if err := errors.Join(err, marshalErr); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(e.dir, builtFile), text, 0o600)
}
