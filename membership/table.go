package membership

import (
	"bytes"
	"net/netip"
	"sync"

	"github.com/hashicorp/memberlist"
)

// table keeps copies of the live members, since the library changes its own in place. The library calls these
// methods under its lock, so they only copy, signal and return.
type table struct {
	onChange func()
	mu       sync.Mutex
	meta     []byte
	members  map[string]Member
}

func (t *table) NotifyJoin(node *memberlist.Node) { t.NotifyUpdate(node) }

func (t *table) NotifyUpdate(node *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(node.Addr)
	member := Member{ID: node.Name, Addr: netip.AddrPortFrom(ip.Unmap(), node.Port), Meta: bytes.Clone(node.Meta)}
	t.change(func() { t.members[member.ID] = member })
}

func (t *table) NotifyLeave(node *memberlist.Node) {
	t.change(func() { delete(t.members, node.Name) })
}

func (t *table) change(edit func()) {
	t.mu.Lock()
	edit()
	t.mu.Unlock()
	if t.onChange != nil {
		t.onChange()
	}
}

func (t *table) NodeMeta(int) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.meta
}

// Gossip carries nothing but the members.
func (*table) NotifyMsg([]byte)                {}
func (*table) GetBroadcasts(int, int) [][]byte { return nil }
func (*table) LocalState(bool) []byte          { return nil }
func (*table) MergeRemoteState([]byte, bool)   {}
