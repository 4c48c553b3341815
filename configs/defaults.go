package configs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// fillDefaults leaves DataDir and SecretFile empty for an account without a home, which can still use `run`.
func (c *Config) fillDefaults() {
	if c.Slots == 0 {
		c.Slots = runtime.GOMAXPROCS(0) // heeds the cgroup's share of the CPUs
	}
	if c.Memory == 0 {
		// The other half is for jobs' own code and for the page cache, through which all spills pass.
		c.Memory = max(int64(machineMemory()/2), minMemory)
	}
	if state := stateDir(); c.DataDir == "" && state != "" {
		_, port, _ := net.SplitHostPort(c.Bind)
		c.DataDir = filepath.Join(state, "shuffled", "node-"+port)
	}
	if dir, err := os.UserConfigDir(); c.SecretFile == "" && err == nil {
		c.SecretFile = filepath.Join(dir, "shuffled", "secret")
	}
}

func machineMemory() uint64 {
	total, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		return min(limit, cmp.Or(total, limit))
	}
	return total
}

func stateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state")
	}
	return ""
}

// NodeScratch returns a node's scratch folders, which need not exist yet: ScratchDirs, or else a folder that is the
// same at every start. That is in DataDir, unless DataDir is in memory and the user's cache folder is not.
func (c Config) NodeScratch() []string {
	if len(c.ScratchDirs) > 0 {
		return c.ScratchDirs
	}
	if cache, err := os.UserCacheDir(); err == nil && inMemory(c.DataDir) && !inMemory(cache) {
		sum := sha256.Sum256([]byte(c.DataDir))
		return []string{filepath.Join(cache, "shuffled", fmt.Sprintf("scratch-%x", sum[:6]))}
	}
	return []string{filepath.Join(c.DataDir, "scratch")}
}

// RunScratch returns the folders in which a command without a data directory makes its temporary ones: ScratchDirs,
// or else the first usual place that is on a disk. Spills to a tmpfs would use the memory that they should free.
func (c Config) RunScratch() []string {
	if len(c.ScratchDirs) > 0 {
		return c.ScratchDirs
	}
	cache, _ := os.UserCacheDir()
	for _, dir := range []string{os.TempDir(), "/var/tmp", cache} {
		if writable(dir) && !inMemory(dir) {
			return []string{dir}
		}
	}
	return []string{os.TempDir()}
}
