package clustertest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Network is a bridge in a network namespace of its own, with a namespace for each host. Nothing in it
// touches the machine's own network.
type Network struct {
	cluster *Cluster
	prefix  string
	hosts   int
	cables  int
}

// Host is a namespace on a Network.
type Host struct {
	IP string
	// Wrap is the command prefix that runs a program on the host.
	Wrap []string
}

// Network makes a network, and puts the cluster's clients on it. Without root and iproute2 it skips the test.
func (c *Cluster) Network() *Network {
	c.t.Helper()
	if _, err := exec.LookPath("ip"); err != nil || os.Geteuid() != 0 {
		c.t.Skip("skipped: network namespaces need root and iproute2")
	}
	n := &Network{cluster: c, prefix: "shuffled-" + rand.Text()[:6] + "-"}
	n.namespace("hub")
	n.ip("-n %shub link add bridge0 up type bridge", n.prefix)
	c.ClientWrap = n.Host().Wrap
	return n
}

func (n *Network) ip(format string, args ...any) {
	n.cluster.t.Helper()
	line := fmt.Sprintf(format, args...)
	if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
		n.cluster.t.Fatalf("ip %s: %v\n%s", line, err, output)
	}
}

func (n *Network) namespace(name string) string {
	n.cluster.t.Helper()
	name = n.prefix + name
	if output, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil {
		n.cluster.t.Skipf("skipped: cannot make a network namespace: %s", output)
	}
	n.cluster.t.Cleanup(func() { n.ip("netns delete %s", name) })
	return name
}

// Host adds a host.
func (n *Network) Host() Host {
	n.cluster.t.Helper()
	n.hosts++
	name, ip := n.namespace(fmt.Sprint(n.hosts)), fmt.Sprint("10.77.0.", n.hosts)
	n.ip("-n %shub link add port%d type veth peer name eth0 netns %s", n.prefix, n.hosts, name)
	n.ip("-n %shub link set port%d master bridge0 up", n.prefix, n.hosts)
	n.ip("-n %s address add %s/24 dev eth0", name, ip)
	n.ip("-n %s link set eth0 up", name)
	n.ip("-n %s link set lo up", name)
	return Host{IP: ip, Wrap: []string{"ip", "netns", "exec", name}}
}

// Add prepares a node on a host of its own, bound to all of that host's addresses.
func (n *Network) Add(flags ...string) *Node {
	n.cluster.t.Helper()
	host, node := n.Host(), n.cluster.Add(append([]string{"--bind", "0.0.0.0"}, flags...)...)
	node.Addr, node.Wrap = host.IP+":7440", host.Wrap
	return node
}

func namespaceOf(node *Node) string { return node.Wrap[len(node.Wrap)-1] }

// Limit holds a node's link to that many bytes a second, each way.
func (n *Network) Limit(node *Node, rate int) {
	n.cluster.t.Helper()
	n.limit(namespaceOf(node), "eth0", rate)
	n.limit(n.prefix+"hub", "port"+namespaceOf(node)[len(n.prefix):], rate)
}

// Connect gives two nodes a link of their own, which carries all that passes between them at that many bytes a second, each way.
func (n *Network) Connect(a, b *Node, rate int) {
	n.cluster.t.Helper()
	n.cables++
	device := fmt.Sprint("cable", n.cables)
	n.ip("-n %s link add %s type veth peer name %[2]s netns %s", namespaceOf(a), device, namespaceOf(b))
	for from, to := range map[*Node]*Node{a: b, b: a} {
		ip, _, _ := strings.Cut(to.Addr, ":")
		n.ip("-n %s link set %s up", namespaceOf(from), device)
		n.ip("-n %s route add %s dev %s", namespaceOf(from), ip, device)
		n.limit(namespaceOf(from), device, rate)
	}
}

// limit holds what a device sends to a rate. A burst is two of the kernel's largest packets.
func (n *Network) limit(namespace, device string, rate int) {
	n.cluster.t.Helper()
	n.ip("netns exec %s tc qdisc add dev %s root tbf rate %dbps burst 128kb latency 100ms", namespace, device, rate)
}
