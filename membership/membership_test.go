package membership

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Nothing can end the library's last probe but its own timer, which may be set to eight intervals.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func options(t *testing.T, id string) Options {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		packets, err := net.ListenPacket("udp", listener.Addr().String())
		if err != nil {
			listener.Close()
			continue
		}
		return Options{
			Self:  Member{ID: id, Addr: netip.MustParseAddrPort(listener.Addr().String()), Meta: []byte("new")},
			Label: "test", Key: bytes.Repeat([]byte{1}, 32), Packets: packets, Listener: listener,
			Dial: func(ctx context.Context, addr string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", addr)
			},
			Logger: slog.New(slog.DiscardHandler), ProbeInterval: 100 * time.Millisecond,
		}
	}
}

func start(t *testing.T, options Options) *Group {
	group, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { group.Close() })
	return group
}

// sees waits until the group's members, as "ID=META …", are want. Meanwhile it calls mend.
func sees(t *testing.T, group *Group, want string, mend func()) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		var words []string
		for _, m := range group.Members() {
			words = append(words, m.ID+"="+string(m.Meta))
		}
		if got := strings.Join(words, " "); got == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("sees %s, want %s", got, want)
		}
		mend()
	}
}

func TestMemberJoinsChangesDiesAndReturnsElsewhere(t *testing.T) {
	changed := make(chan struct{}, 1000)
	seed := options(t, "a")
	seed.OnChange = func() { changed <- struct{}{} }
	a, b := start(t, seed), start(t, options(t, "b"))
	join := func() { _ = b.Join(seed.Self.Addr.String()) }
	sees(t, a, "a=new b=new", join)
	if err := b.SetMeta([]byte("busy")); err != nil {
		t.Fatal(err)
	}
	sees(t, a, "a=new b=busy", join)
	b.Close()
	b.Leave() // the library would panic
	sees(t, a, "a=new", func() {})

	moved := options(t, "b")
	b = start(t, moved)
	sees(t, a, "a=new b=new", join)
	if !slices.ContainsFunc(a.Members(), func(m Member) bool { return m.Addr == moved.Self.Addr }) || len(changed) < 4 {
		t.Errorf("sees %v, after %d changes", a.Members(), len(changed))
	}
}

func TestAnotherKeyOrLabelCannotJoin(t *testing.T) {
	seed := options(t, "a")
	a := start(t, seed)
	for _, change := range []func(*Options){
		func(o *Options) { o.Label = "other" },
		func(o *Options) { o.Key = bytes.Repeat([]byte{2}, 32) },
	} {
		stranger := options(t, "b")
		change(&stranger)
		if err := start(t, stranger).Join(seed.Self.Addr.String()); err == nil || len(a.Members()) != 1 {
			t.Errorf("got %v, and the members %v", err, a.Members())
		}
	}
}

func TestLongMetaIsAnErrorAndNoPanic(t *testing.T) {
	long := options(t, "a")
	long.Self.Meta = make([]byte, maxMeta+1)
	if _, err := Start(long); err == nil {
		t.Error("started")
	}
	if err := start(t, options(t, "a")).SetMeta(long.Self.Meta); err == nil {
		t.Error("set")
	}
}
