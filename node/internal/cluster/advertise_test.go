package cluster

import (
	"net/netip"
	"strings"
	"testing"
)

func TestChooseIP(t *testing.T) {
	ip := netip.MustParseAddr
	remote := route{from: ip("10.0.1.5"), to: ip("10.0.1.9")}
	own := route{from: ip("10.0.0.5"), to: ip("10.0.0.5")}
	loopback := route{from: ip("127.0.0.1"), to: ip("127.0.0.1")}
	interfaces := []netip.Addr{ip("fd00::5"), ip("10.0.0.5"), ip("10.0.1.5")}
	for _, test := range []struct {
		name, bound string
		routes      []route
		interfaces  []netip.Addr
		want        string
	}{
		{"what is bound", "10.0.0.5", []route{remote}, interfaces, "10.0.0.5"},
		{"what reaches the seed", "0.0.0.0", []route{loopback, remote}, interfaces, "10.0.1.5"},
		{"the first IPv4 without a seed", "::", nil, interfaces, "10.0.0.5"},
		{"not loopback for a local seed", "0.0.0.0", []route{loopback}, interfaces, "10.0.0.5"},
		{"IPv6 if that is all", "::", nil, interfaces[:1], "fd00::5"},
		{"no network", "0.0.0.0", nil, nil, "127.0.0.1"},
		{"loopback with a seed on this machine", "127.0.0.1", []route{loopback, own}, interfaces, "127.0.0.1"},
		{"loopback with a seed elsewhere", "127.0.0.1", []route{remote}, interfaces, "add --bind 0.0.0.0"},
	} {
		chosen, err := chooseIP(ip(test.bound), test.routes, test.interfaces)
		got := chosen.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestAdvertisedNameIsKeptAndGetsTheBoundPort(t *testing.T) {
	addr, gossip, err := advertise(t.Context(), netip.MustParseAddrPort("0.0.0.0:1234"), "localhost:0", nil)
	if err != nil || addr != "localhost:1234" || gossip.String() != "127.0.0.1:1234" {
		t.Errorf("got %s, %s, %v", addr, gossip, err)
	}
}
