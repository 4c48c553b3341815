package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Delay holds up all that passes a node's link, each way. It needs vde_switch and wirefilter, which work where the kernel has no netem.
//
//	host ── side bridge ── tap a ── vde_switch ── wirefilter ── tap b ── the network's bridge
func (n *Network) Delay(node *Node, by time.Duration) {
	c := n.cluster
	c.t.Helper()
	if _, err := exec.LookPath("wirefilter"); err != nil {
		c.t.Skip("skipped: delay needs Debian's vde-switch and vde-wirefilter")
	}
	hub := n.prefix + "hub"
	host := namespaceOf(node)[len(n.prefix):]
	n.ip("-n %s link add side%s up type bridge", hub, host)
	n.ip("-n %s link set port%s master side%[2]s", hub, host)
	for tap, bridge := range map[string]string{"a" + host: "side" + host, "b" + host: "bridge0"} {
		n.ip("-n %s tuntap add %s mode tap", hub, tap)
		n.ip("-n %s link set %s master %s up", hub, tap, bridge)
	}
	socket := c.Path("vde" + host)
	n.daemon("vde_switch", "--hub", "--tap", "a"+host, "--sock", socket)
	c.Until("the switch listens", func() bool { _, err := os.Stat(filepath.Join(socket, "ctl")); return err == nil })
	n.daemon("wirefilter", "-v", socket+":tap://b"+host, "-d", fmt.Sprint(by.Milliseconds()))
}

// daemon runs a program on the hub until the test ends. It gets a standard input that stays open.
func (n *Network) daemon(argv ...string) {
	n.cluster.t.Helper()
	command := exec.Command("ip", append([]string{"netns", "exec", n.prefix + "hub"}, argv...)...)
	_, err := command.StdinPipe()
	n.cluster.must(err)
	n.cluster.must(command.Start())
	n.cluster.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
}

// OnHostOf calls f in the network namespace of a node that a Network added. The sockets that f makes stay there.
func OnHostOf(node *Node, f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		namespace, err := os.Open(filepath.Join("/var/run/netns", namespaceOf(node)))
		if err == nil {
			defer namespace.Close()
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}
