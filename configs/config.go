// Package configs holds the settings of a node and of its clients, and loads them from flags, SHUFFLED_* variables and a
// YAML file. Read config.go first; example.yaml shows every setting. A Config is plain data, and Load is safe for concurrent
// use.
package configs

import (
	"cmp"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// defaultPort is the port of an address that names none.
const defaultPort = "7440"

// Config is the settings of one node or client. Load validates it, makes its paths absolute, adds a port to every address,
// and fills in defaults. A field stays empty only where its comment says what that means.
type Config struct {
	// Name is how people and node:// URLs know the node. Empty: the host's name and the start of the node's ID.
	Name string
	// Bind is the address of the node's one port, TCP and UDP.
	Bind string
	// Advertise is the address at which other nodes reach that port. Empty: derived from Bind.
	Advertise string
	// DataDir holds the node's identity, its copy of the replicated log, and jobs' files and logs.
	DataDir string
	// ScratchDirs hold spills and map output. Empty: a node uses a folder in DataDir, or on another disk if DataDir is in
	// memory.
	ScratchDirs []string
	// Join lists nodes of the cluster to join. Empty: a new node founds a cluster.
	Join []string
	// BootstrapExpect, unless it is zero, is the length of Join, whose nodes then found a cluster together.
	BootstrapExpect int
	// Slots is the number of tasks that run at once.
	Slots int
	// Memory is the budget, in bytes, for the buffers, codecs and workers of all slots together.
	Memory int64
	// Metrics is the address of the plain HTTP port for metrics and health. Empty: there is none.
	Metrics string
	// Shares are the folders that the node offers as node:// URLs.
	Shares []Share
	// SecretFile holds the cluster's secret.
	SecretFile string
	// Cluster lists the nodes that a client asks. Empty: see Endpoints.
	Cluster []string
	// LogFormat is text or json.
	LogFormat string
	// LogLevel is the least level that is logged.
	LogLevel slog.Level
	// Job holds defaults for jobs' settings, under shuffled's own names for them.
	Job map[string]string
}

// Share is a folder that a node offers to the cluster. It is written DIR, or DIR:ro if it is read-only.
type Share struct {
	Dir      string
	ReadOnly bool
}

// Endpoints returns the addresses that a client asks: Cluster, or else the node that this Config would start.
func (c Config) Endpoints() []string {
	if len(c.Cluster) > 0 {
		return c.Cluster
	}
	host, port, _ := net.SplitHostPort(c.Bind)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return []string{net.JoinHostPort(host, port)}
}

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
