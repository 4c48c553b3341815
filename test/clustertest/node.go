package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Node is a node's process, which may be stopped and started again. Its fields may be changed while it is stopped.
type Node struct {
	Name string
	// Addr is where others reach it. It is bound too, unless Flags say otherwise.
	Addr string
	// Dir holds its data directory, data, and its log.
	Dir string
	// Join is empty for the first node, and otherwise names the nodes that were added before it.
	Join []string
	// Flags are appended to the default ones, and so override them.
	Flags []string
	// Wrap is a command prefix, such as ip netns exec NAME. It must exec the node, not fork it.
	Wrap []string

	cluster *Cluster
	process *exec.Cmd
	exited  chan struct{}
}

// Add prepares a further node, and does not start it.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	name := fmt.Sprint("n", len(c.Nodes)+1)
	n := &Node{Name: name, Addr: FreeAddr(), Dir: c.Path(name), Join: c.addrs(), Flags: slices.Clone(flags), cluster: c}
	c.must(os.Mkdir(n.Dir, 0o755))
	c.Nodes = append(c.Nodes, n)
	return n
}

// Start starts the process, and does not wait for it to join.
func (n *Node) Start() {
	c := n.cluster
	c.t.Helper()
	args := []string{"start-node", "--name", n.Name, "--bind", n.Addr, "--data-dir", filepath.Join(n.Dir, "data"), "--slots", "1", "--memory", "256MiB"}
	if len(n.Join) > 0 {
		args = append(args, "--join", strings.Join(n.Join, ","))
	}
	log, err := os.OpenFile(filepath.Join(n.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	c.must(err)
	defer log.Close()
	process, exited := c.command(n.Wrap, append(args, n.Flags...)), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	c.must(process.Start())
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
}

// Running reports whether the process exists.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.process != nil
	}
}

// PID is the process's ID.
func (n *Node) PID() int { return n.process.Process.Pid }

// Signal signals the node's own process, and not its workers.
func (n *Node) Signal(signal syscall.Signal) {
	if n.Running() {
		_ = n.process.Process.Signal(signal)
	}
}

// Kill is kill -9, and waits for the process to go.
func (n *Node) Kill() {
	if n.Running() {
		n.Signal(syscall.SIGKILL)
		<-n.exited
	}
}

// Wait waits for the process to end by itself, and returns its exit status.
func (n *Node) Wait() int {
	n.cluster.t.Helper()
	n.cluster.Until("node "+n.Name+" exits", func() bool { return !n.Running() })
	return n.process.ProcessState.ExitCode()
}

// Exit says how a process that no longer runs has ended: its exit status, or the signal.
func (n *Node) Exit() string { return n.process.ProcessState.String() }

// Log returns all that the node has logged, over all its starts.
func (n *Node) Log() string {
	log, _ := os.ReadFile(filepath.Join(n.Dir, "log"))
	return string(log)
}
