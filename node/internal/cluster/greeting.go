package cluster

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
)

// A greeting is the handshake that opens every connection between nodes, except HTTP: the dialer sends one, and the other
// end answers with its own. Without it Raft would mix two clusters' logs, or mistake a new node at an old address for the
// old voter. On the wire it is a 4-byte big-endian length and JSON, in every version of the protocol.
type greeting struct {
	Protocol int    `json:"format"`            // the first release reads it under this name
	Cluster  string `json:"cluster,omitempty"` // empty until the node has joined
	Node     string `json:"node"`
	Name     string `json:"name"`
	Addr     string `json:"addr"`
	// Founders is the sorted --join list of a node that waits to found a cluster with them.
	Founders []string `json:"founders,omitempty"`
	Applied  uint64   `json:"applied,omitempty"`
	// To is the ID of the node that the dialer expects, or empty for any node.
	To string `json:"to,omitempty"`
	// Refusal, in an answer, says why the connection ends here.
	Refusal string `json:"refusal,omitempty"`
}

const (
	maxGreetingBytes = 1 << 20
	greetingTimeout  = 5 * time.Second // includes the dial and the TLS handshake
)

// errRefused marks a connection that the other node refused, for a reason that an operator must fix.
var errRefused = errors.New("refused")

func (c *Cluster) greeting() greeting {
	own := greeting{Protocol: spec.Protocol, Cluster: c.ID(), Node: c.nodeID, Name: c.name, Addr: c.addr, Applied: c.log.Applied()}
	if own.Cluster == "" && c.options.Config.BootstrapExpect > 0 {
		own.Founders = slices.Sorted(slices.Values(c.options.Config.Join))
	}
	return own
}

// conflict returns why two nodes cannot be in one cluster, or "" if they can.
func conflict(a, b greeting) string {
	switch {
	case a.Protocol != b.Protocol:
		return fmt.Sprintf("node %s at %s speaks protocol %d, and node %s at %s protocol %d: stop all nodes, and start them with one release",
			a.Name, a.Addr, a.Protocol, b.Name, b.Addr, b.Protocol)
	case a.Cluster != b.Cluster && a.Cluster != "" && b.Cluster != "":
		return fmt.Sprintf("%s belongs to cluster %s and %s to another cluster, %s: to move a node, empty its data directory and start it with --join",
			a.Addr, a.Cluster, b.Addr, b.Cluster)
	}
	return ""
}

// nameConflict returns a refusal if a live member already has the newcomer's name. A member at the same address does not
// count: it is the same node, restarted with an empty data directory.
func nameConflict(newcomer greeting, members []Member) string {
	for _, m := range members {
		if m.Alive && m.Name == newcomer.Name && m.ID != newcomer.Node && m.Addr != newcomer.Addr {
			return fmt.Sprintf("%s has the name %s, which the node at %s has already: give it another --name", newcomer.Addr, m.Name, m.Addr)
		}
	}
	return ""
}

// admit answers the greeting of an incoming connection, and reports whether the connection goes on.
func (c *Cluster) admit(protocol transport.Protocol, conn net.Conn) bool {
	if protocol == transport.HTTP {
		return true
	}
	theirs, err := readGreeting(conn)
	if err != nil {
		return false
	}
	own := c.greeting()
	own.Refusal = conflict(theirs, own)
	if own.Refusal == "" && protocol == transport.Hello && own.Cluster != "" {
		own.Refusal = nameConflict(theirs, c.Members())
	}
	if own.Refusal != "" {
		c.warnings.Warn(theirs.Addr, "refused a node", "reason", own.Refusal)
	}
	return writeGreeting(conn, own) == nil && protocol != transport.Hello && checkSameCluster(theirs, own) == nil
}

// checkSameCluster returns nil if both nodes are in one cluster, and the dialer has reached the node that it expected.
func checkSameCluster(dialer, answer greeting) error {
	switch {
	case answer.Refusal != "":
		return fmt.Errorf("%w: %s", errRefused, answer.Refusal)
	case dialer.Cluster == "" || dialer.Cluster != answer.Cluster:
		return fmt.Errorf("%s and %s are not yet members of one cluster", dialer.Addr, answer.Addr)
	case dialer.To != "" && dialer.To != answer.Node:
		return fmt.Errorf("another node has taken the address %s", answer.Addr)
	}
	return nil
}

// Dial connects to the node at addr. That node must be a member of this cluster.
func (c *Cluster) Dial(ctx context.Context, addr string, protocol transport.Protocol) (net.Conn, error) {
	return c.dialMember(ctx, addr, protocol, "")
}

// dialServer prefers the address from gossip to the recorded one, so that voters find each other even if all have moved.
func (c *Cluster) dialServer(ctx context.Context, server consensus.Server) (net.Conn, error) {
	if c.ID() == "" {
		return nil, errors.New("this node has not joined yet")
	}
	addr := c.book.lookUp(server).Addr
	for _, m := range c.liveMembers() {
		if m.ID == server.ID {
			addr = m.Addr
		}
	}
	return c.dialMember(ctx, addr, transport.Raft, server.ID)
}

func (c *Cluster) dialMember(ctx context.Context, addr string, protocol transport.Protocol, nodeID string) (net.Conn, error) {
	own := c.greeting()
	own.To = nodeID
	conn, answer, err := c.greet(ctx, addr, protocol, own)
	if err != nil {
		return nil, err
	}
	if err := checkSameCluster(own, answer); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// hello asks the node at addr who it is. It need not be a member of any cluster.
func (c *Cluster) hello(ctx context.Context, addr string) (greeting, error) {
	conn, answer, err := c.greet(ctx, addr, transport.Hello, c.greeting())
	if err != nil {
		return greeting{}, err
	}
	conn.Close()
	if answer.Refusal != "" {
		return greeting{}, fmt.Errorf("%w: %s", errRefused, answer.Refusal)
	}
	return answer, nil
}

func (c *Cluster) greet(ctx context.Context, addr string, protocol transport.Protocol, own greeting) (net.Conn, greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	conn, err := c.secret.Dial(ctx, addr, protocol)
	if err != nil {
		return nil, greeting{}, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	var answer greeting
	if err = writeGreeting(conn, own); err == nil {
		answer, err = readGreeting(conn)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, greeting{}, fmt.Errorf("greet %s: %w", addr, err)
	}
	if answer.Protocol != own.Protocol { // Another release may word its refusal otherwise.
		answer.Refusal = conflict(own, answer)
	}
	return conn, answer, nil
}

func writeGreeting(w io.Writer, g greeting) error {
	text, err := json.Marshal(g)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	return err
}

// readGreeting reads exactly the greeting's bytes, because the connection's own protocol follows them.
func readGreeting(r io.Reader) (g greeting, err error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return g, err
	}
	text, err := io.ReadAll(io.LimitReader(r, int64(min(length, maxGreetingBytes))))
	if err != nil {
		return g, err
	}
	err = json.Unmarshal(text, &g)
	return g, err
}
