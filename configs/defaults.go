package configs

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// fillDefaults leaves DataDir and SecretFile empty for an account without a home, which can still use `run`.
func (c *Config) fillDefaults() {
	if c.Slots == 0 {
		c.Slots = runtime.GOMAXPROCS(0) // respects the cgroup's CPU limit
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
