package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestLoneFounderLeadsWithoutATimeoutAndKeepsItsIdentity(t *testing.T) {
	s := newSite(t)
	s.timing.election = time.Hour
	config := s.config("")
	config.SecretFile = filepath.Join(t.TempDir(), "new", "secret")
	first := s.start(config)
	s.commit("a", first)
	s.logs(first, "--join "+config.Bind)
	must(t, first.Retire(t.Context()))
	must(t, first.Close())

	config.Bind = clustertest.FreeAddr()
	second := s.start(config)
	ctx, cancel := context.WithCancel(t.Context())
	second.Lead(ctx, func(context.Context, uint64) {
		if !second.holds("a") {
			t.Error("the leader was called before its state was whole")
		}
		cancel()
	})
	if was, is := first.Self(), second.Self(); second.ID() != first.ID() || is.ID != was.ID || is.Name != was.Name || !is.Voter {
		t.Errorf("%+v of %s came back as %+v of %s", was, first.ID(), is, second.ID())
	}
}

func TestDefaultNamesDiffer(t *testing.T) {
	s := newSite(t)
	a := s.start(s.config(""))
	b := s.start(s.config("", a.addr))
	s.settle(a, b)
	if a.name == b.name {
		t.Errorf("both are called %s", a.name)
	}
}

func TestWrongRequests(t *testing.T) {
	s := newSite(t)
	running := s.start(s.config("running"))
	stopped := func(damage func(dir string) error) func(*configs.Config) {
		return func(c *configs.Config) {
			must(t, s.start(*c).Close())
			must(t, damage(c.DataDir))
		}
	}
	identity := func(text string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, identityFile), []byte(text), 0o600) }
	}
	noSecret := filepath.Join(t.TempDir(), "secret")
	for _, test := range []struct {
		name   string
		change func(*configs.Config)
		want   string
	}{
		{"joiner without a secret", func(c *configs.Config) { c.Join, c.SecretFile = []string{running.addr}, noSecret }, "no secret at " + noSecret + ": copy"},
		{"member without a secret", func(c *configs.Config) { must(t, s.start(*c).Close()); c.SecretFile = noSecret }, "no secret at"},
		{"port in use", func(c *configs.Config) { c.Bind, c.SecretFile = running.addr, noSecret }, running.addr + " is in use"},
		{"directory in use", func(c *configs.Config) { c.DataDir = running.config.DataDir }, "in use by another node"},
		{"started twice", func(c *configs.Config) { *c = running.config }, "in use by another node"},
		{"directory is a file", func(c *configs.Config) { c.DataDir = s.secretFile }, "cannot be used"},
		{"no home", func(c *configs.Config) { c.DataDir = "" }, "--data-dir"},
		{"newer format", stopped(identity(`{"node": 7, "format": 3}`)), "has format 3, and this release reads format 2"},
		{"damaged identity", stopped(identity(`{"format`)), "damaged node.json"},
		{"lost identity", stopped(func(dir string) error { return os.Remove(filepath.Join(dir, identityFile)) }), "no node.json"},
		{"lost log", stopped(func(dir string) error { return os.RemoveAll(filepath.Join(dir, logFolder)) }), "lost its log"},
	} {
		config := s.config("n")
		test.change(&config)
		_, err := s.tryStart(config)
		if failure, _ := errors.AsType[*spec.Failure](err); failure == nil || failure.Cause != spec.CauseRequest || !strings.Contains(failure.Message, test.want) {
			t.Errorf("%s: got %v, want a wrong request that says %q", test.name, err, test.want)
		}
	}
	if _, err := os.Stat(noSecret); err == nil {
		t.Error("a refused start made a secret")
	}
}

func TestFoundingThatWasCutShortStartsAfresh(t *testing.T) {
	s := newSite(t)
	first := s.start(s.config("n"))
	must(t, first.Close())
	must(t, first.dir.setCluster(""))
	second := s.start(first.config)
	s.commit("a", second)
	if second.ID() == first.ID() {
		t.Error("the abandoned cluster's ID was used again")
	}
}

func TestLinksJoinMembersOfOneClusterOnly(t *testing.T) {
	s := newSite(t)
	nodes := s.grow(2)
	stranger := s.start(s.config("stranger"))
	if _, err := stranger.Dial(t.Context(), nodes[0].addr, transport.Link); err == nil || !strings.Contains(err.Error(), "another cluster") {
		t.Errorf("a stranger's link: %v", err)
	}
	out, err := nodes[1].Dial(t.Context(), nodes[0].addr, transport.Link)
	must(t, err)
	_, err = io.WriteString(out, "first bytes")
	must(t, errors.Join(err, out.Close()))
	in, err := nodes[0].Listener(transport.Link).Accept()
	must(t, err)
	defer in.Close()
	if got, _ := io.ReadAll(in); string(got) != "first bytes" {
		t.Errorf("read %q", got)
	}
}
