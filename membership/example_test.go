package membership_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"

	"github.com/shuffled/shuffled/membership"
)

// One member joins another, and learns what that says of itself.
func Example() {
	key := make([]byte, 32)
	rand.Read(key)
	start := func(id, meta string) (*membership.Group, string) {
		listener, packets := listen()
		group, err := membership.Start(membership.Options{
			Self:  membership.Member{ID: id, Addr: listener.Addr().(*net.TCPAddr).AddrPort(), Meta: []byte(meta)},
			Label: "example", Key: key, Listener: listener, Packets: packets,
			Dial: func(ctx context.Context, addr string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", addr)
			},
		})
		if err != nil {
			log.Fatal(err)
		}
		return group, listener.Addr().String()
	}
	first, addr := start("a", "8 slots")
	defer first.Close()
	second, _ := start("b", "2 slots")
	defer second.Close()

	if err := second.Join(addr); err != nil {
		log.Fatal(err)
	}
	for _, member := range second.Members() {
		fmt.Printf("%s has %s\n", member.ID, member.Meta)
	}
	// Output:
	// a has 8 slots
	// b has 2 slots
}

// listen finds a port that is free for both TCP and UDP.
func listen() (net.Listener, net.PacketConn) {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		if packets, err := net.ListenPacket("udp", listener.Addr().String()); err == nil {
			return listener, packets
		}
		listener.Close()
	}
}
