package consensus

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counter is a Machine that counts its commands.
type counter struct{ atomic.Int64 }

func (c *counter) Apply([]byte) []byte       { return fmt.Append(nil, c.Add(1)) }
func (c *counter) Snapshot() ([]byte, error) { return fmt.Append(nil, c.Load()), nil }

func (c *counter) Restore(snapshot []byte) error {
	n, err := strconv.ParseInt(string(snapshot), 10, 64)
	c.Store(n)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// A group's servers find each other by ID.
type group struct {
	t       *testing.T
	timeout time.Duration
	addrs   sync.Map
	// barred holds the (dialer, target) pairs of IDs for which a dial fails as if the target were down.
	barred sync.Map
	// downError is the error of such a dial. By default the connection is refused.
	downError error
}

type member struct {
	*Log
	dir   string
	count *counter
	close func() error
}

func (g *group) open(id, dir string) member {
	g.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(g.t, err)
	g.addrs.Store(id, listener.Addr().String())
	m := member{dir: dir, count: &counter{}}
	m.Log, err = Open(Options{
		ID: id, Dir: dir, Machine: m.count, Listener: listener, Logger: slog.New(slog.DiscardHandler), Timeout: g.timeout,
		Dial: func(ctx context.Context, server Server) (net.Conn, error) {
			addr, up := g.addrs.Load(server.ID)
			if _, barred := g.barred.Load([2]string{id, server.ID}); !up || barred {
				return nil, cmp.Or(g.downError, error(syscall.ECONNREFUSED))
			}
			return new(net.Dialer).DialContext(ctx, "tcp", addr.(string))
		},
	})
	must(g.t, err)
	m.close = sync.OnceValue(func() error { g.addrs.Delete(id); return m.Close() })
	g.t.Cleanup(func() { must(g.t, m.close()) })
	return m
}

func (g *group) found(id, dir string) member {
	m := g.open(id, dir)
	must(g.t, m.Bootstrap([]Server{{ID: id, Note: "a note", Voter: true}}))
	g.commit(m)
	return m
}

func (g *group) commit(members ...member) {
	g.t.Helper()
	eventually(g.t, "a command is committed", func() bool {
		for _, m := range members {
			if _, err := m.Propose(g.t.Context(), []byte(`"add"`)); err == nil {
				return true
			}
		}
		return false
	})
}

func (m member) proposeMany(t *testing.T, n, size int) {
	var proposing sync.WaitGroup
	for range 64 {
		proposing.Go(func() {
			for range n / 64 {
				if _, err := m.Propose(t.Context(), make([]byte, size)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	proposing.Wait()
}

// This rests on a side effect in the library: see expireElectionTimer.
func TestSoleVoterLeadsWithoutATimeout(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	first := g.found("a", t.TempDir())
	must(t, first.close())
	second := g.open("a", first.dir)
	g.commit(second)
	answer, err := second.Propose(t.Context(), nil)
	if servers := second.Servers(); err != nil || string(answer) != "3" || servers[0] != (Server{"a", "a note", true}) {
		t.Errorf("got %q, %v, among %v", answer, err, servers)
	}
}

func TestSnapshotsBoundTheLogAndReachALateServer(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	a := g.found("a", t.TempDir())
	must(t, os.Mkdir(filepath.Join(a.dir, "snapshots", "1-1-1.tmp"), 0o700))
	for range 2 {
		a.proposeMany(t, 1280, 500)
		eventually(t, "the log is cut", func() bool {
			first, err := a.store.FirstIndex()
			return err == nil && a.LastIndex()-first < 1024+512
		})
	}
	eventually(t, "one snapshot is left", func() bool {
		entries, _ := os.ReadDir(filepath.Join(a.dir, "snapshots"))
		return len(entries) == 1
	})
	b := g.open("b", t.TempDir())
	must(t, a.Add(t.Context(), Server{ID: "b"}))
	eventually(t, "the late server has all", func() bool { return b.count.Load() == 1+2*1280 })
}

func TestRecoverLeavesOneVoterWithAllItsEntries(t *testing.T) {
	g := &group{t: t, timeout: time.Hour}
	a := g.found("a", t.TempDir())
	g.open("b", t.TempDir())
	must(t, a.Add(t.Context(), Server{ID: "b", Voter: true}))
	g.commit(a)
	must(t, a.close())
	if index, err := Recover(a.dir, Server{ID: "a"}, &counter{}); err != nil || index != a.LastIndex() {
		t.Fatalf("got %d, %v; want %d", index, err, a.LastIndex())
	}
	a = g.open("a", a.dir)
	g.commit(a)
	if a.count.Load() != 3 || len(a.Servers()) != 1 {
		t.Errorf("%d commands, among %v", a.count.Load(), a.Servers())
	}
	if _, err := Recover(t.TempDir(), Server{ID: "a"}, &counter{}); err == nil {
		t.Error("recovered an empty folder")
	}
}

func TestASnapshotWaitsUntilTheLogHasGrownByAQuarterOfTheLast(t *testing.T) {
	count := &counter{}
	count.Store(1e15)
	machine := &machineAdapter{machine: count}
	var taken []bool
	for range 6 {
		_, err := machine.Snapshot()
		taken = append(taken, err == nil)
		machine.Apply(&raft.Log{Data: []byte("x")})
	}
	if want := []bool{true, false, false, false, true, false}; !slices.Equal(taken, want) {
		t.Errorf("with commands of one byte and a state of 16, snapshots were taken at %v", taken)
	}
}
