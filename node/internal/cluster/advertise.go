package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"
)

// advertise returns the address at which other nodes reach this one: as HOST:PORT, and resolved to an IP for gossip.
func advertise(ctx context.Context, bound netip.AddrPort, given string, seeds []string) (string, netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if given != "" {
		return resolve(ctx, given, bound.Port())
	}
	routes := routesTo(ctx, seeds)
	ip, err := chooseIP(bound.Addr(), routes, interfaceIPs())
	addr := netip.AddrPortFrom(ip, bound.Port())
	return addr.String(), addr, err
}

func resolve(ctx context.Context, given string, boundPort uint16) (string, netip.AddrPort, error) {
	host, portText, _ := net.SplitHostPort(given)
	port, _ := strconv.ParseUint(portText, 10, 16)
	if port == 0 {
		port = uint64(boundPort)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return "", netip.AddrPort{}, fmt.Errorf("cannot use --advertise %s: %w", given, err)
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), netip.AddrPortFrom(preferIPv4(ips), uint16(port)), nil
}

func preferIPv4(ips []netip.Addr) netip.Addr {
	for _, ip := range ips {
		if ip.Unmap().Is4() {
			return ip.Unmap()
		}
	}
	return ips[0]
}

// A route is the address from which this machine would reach a seed.
type route struct{ from, to netip.Addr }

// routesTo finds the local address for each seed. It sends nothing: connecting a UDP socket only consults the routing table.
func routesTo(ctx context.Context, seeds []string) []route {
	var routes []route
	for _, seed := range seeds {
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", seed); err == nil {
			ip := func(addr net.Addr) netip.Addr { return addr.(*net.UDPAddr).AddrPort().Addr().Unmap() }
			routes = append(routes, route{from: ip(conn.LocalAddr()), to: ip(conn.RemoteAddr())})
			conn.Close()
		}
	}
	return routes
}

// interfaceIPs lists this machine's addresses in the system's order, which puts physical interfaces before container
// bridges.
func interfaceIPs() []netip.Addr {
	var ips []netip.Addr
	interfaces, _ := net.Interfaces()
	for _, device := range interfaces {
		addrs, _ := device.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && device.Flags&net.FlagUp != 0 && prefix.Addr().IsGlobalUnicast() {
				ips = append(ips, prefix.Addr())
			}
		}
	}
	return ips
}

// chooseIP returns the IP at which the seeds, and nodes that join later, can reach this node, which listens on the address bound.
func chooseIP(bound netip.Addr, routes []route, interfaces []netip.Addr) (netip.Addr, error) {
	for _, route := range routes {
		switch {
		case route.to.IsLoopback():
		case bound.IsUnspecified():
			return route.from, nil
		case bound.IsLoopback() && route.from != route.to:
			return bound, fmt.Errorf("this node is bound to loopback, where the node at %s cannot reach it: add --bind 0.0.0.0", route.to)
		}
	}
	if !bound.IsUnspecified() {
		return bound, nil
	}
	if len(interfaces) == 0 {
		return netip.MustParseAddr("127.0.0.1"), nil
	}
	return preferIPv4(interfaces), nil
}
