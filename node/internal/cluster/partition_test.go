package cluster

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// A network stands between nodes, which advertise its relays, and can cut them all off from each other.
type network struct {
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func (n *network) setCut(cut bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = cut
	for _, conn := range n.conns {
		conn.Close()
	}
	n.conns = nil
}

func (n *network) carries(conns ...net.Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.conns = append(n.conns, conns...)
	return !n.cut
}

// relay returns an address that leads to target.
func (n *network) relay(t *testing.T, target string) string {
	addr := clustertest.FreeAddr()
	tcp, err := net.Listen("tcp", addr)
	must(t, err)
	udp, err := net.ListenPacket("udp", addr)
	must(t, err)
	to, err := net.ResolveUDPAddr("udp", target)
	must(t, err)
	context.AfterFunc(t.Context(), func() { tcp.Close(); udp.Close(); n.setCut(true) })
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			go n.splice(conn, target)
		}
	}()
	go func() {
		packet := make([]byte, 2048)
		for size, _, err := udp.ReadFrom(packet); err == nil; size, _, err = udp.ReadFrom(packet) {
			if n.carries() {
				_, _ = udp.WriteTo(packet[:size], to)
			}
		}
	}()
	return addr
}

func (n *network) splice(in net.Conn, target string) {
	defer in.Close()
	out, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer out.Close()
	if n.carries(in, out) {
		go func() { _, _ = io.Copy(out, in); out.Close() }()
		_, _ = io.Copy(in, out)
	}
}

func TestHealedPartitionMergesByItself(t *testing.T) {
	s := newSite(t)
	var between network
	var nodes []*node
	for _, name := range []string{"a", "b", "c"} {
		config := s.config(name)
		config.Advertise = between.relay(t, config.Bind)
		if nodes != nil {
			config.Join = []string{nodes[0].addr}
		}
		nodes = append(nodes, s.start(config))
	}
	s.settle(nodes...)
	s.commit("before", nodes...)

	between.setCut(true)
	s.eventually("each has given up the others", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			_, led := n.Leader()
			return led || len(n.liveMembers()) > 1
		})
	})
	between.setCut(false)
	s.settle(nodes...)
	s.commit("after", nodes...)
}
