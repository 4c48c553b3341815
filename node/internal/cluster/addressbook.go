package cluster

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/sys/disk"
)

// An addressBook holds each member's last known name and address, by ID. The log has only the address at which a member
// joined, and gossip drops dead members. The book lets a restarted node find members that had moved.
type addressBook struct {
	entries atomic.Pointer[map[string]meta]
	// withoutShares holds the IDs of the members that had no share when this process last saw them alive.
	// It is not saved, since a member may get a share while this node is down.
	withoutShares sync.Map
}

func (b *addressBook) load(dataDir string) {
	var entries map[string]meta
	if text, err := os.ReadFile(filepath.Join(dataDir, peersFile)); err == nil && json.Unmarshal(text, &entries) != nil {
		entries = nil
	}
	b.entries.Store(&entries)
}

// lookUp returns a member of the log as it was last seen.
func (b *addressBook) lookUp(server consensus.Server) Member {
	m := memberOf(server)
	if seen, ok := (*b.entries.Load())[m.ID]; ok {
		m.Name, m.Addr, m.shares = seen.Name, seen.Addr, seen.Shares
	}
	return m
}

// membersWithShares returns the members that had a share when they were last seen, as non-voters.
func (b *addressBook) membersWithShares() (servers []consensus.Server) {
	for id, seen := range *b.entries.Load() {
		if seen.Shares {
			servers = append(servers, Member{ID: id, Name: seen.Name, Addr: seen.Addr}.server())
		}
	}
	return servers
}

func (c *Cluster) updateAddressBook() {
	saved := *c.book.entries.Load()
	c.waitUntil(c.ctx, func() bool {
		entries := map[string]meta{}
		for _, m := range c.Members() {
			if m.ID != c.nodeID {
				entries[m.ID] = meta{Name: m.Name, Addr: m.Addr, Shares: m.shares}
			}
			if m.shares {
				c.book.withoutShares.Delete(m.ID)
			} else if m.Alive {
				c.book.withoutShares.Store(m.ID, true)
			}
		}
		c.book.entries.Store(&entries)
		if !maps.Equal(entries, saved) {
			// A write that fails, as on a full disk, is tried again at the next look.
			if text, _ := json.Marshal(entries); disk.Replace(filepath.Join(c.dir.path, peersFile), text) == nil {
				saved = entries
			}
		}
		return false
	})
}
