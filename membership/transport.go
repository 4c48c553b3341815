package membership

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/shuffled/shuffled/internal/sys/netconn"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// transport runs the library on the caller's sockets. Its channels are never closed: the library would read nil.
type transport struct {
	options Options
	packets chan *memberlist.Packet
	streams chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
	reading sync.WaitGroup
}

func newTransport(options Options) *transport {
	t := &transport{options: options, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.reading.Go(t.readPackets)
	t.reading.Go(t.acceptStreams)
	return t
}

func (t *transport) readPackets() {
	buffer := make([]byte, 64<<10)
	for t.ctx.Err() == nil {
		n, from, err := t.options.Packets.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if n == 0 {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-t.ctx.Done():
		}
	}
}

func (t *transport) acceptStreams() {
	for t.ctx.Err() == nil {
		conn, err := t.options.Listener.Accept()
		if err != nil {
			wake.Sleep(t.ctx, 50*time.Millisecond)
			continue
		}
		select {
		case t.streams <- netconn.WithContext(t.ctx, conn):
		case <-t.ctx.Done():
			conn.Close()
		}
	}
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	addr := t.options.Self.Addr
	return addr.Addr().AsSlice(), int(addr.Port()), nil
}

// WriteTo hides errors from sending. Memberlist would treat them as this member's own fault, and so never suspect a member
// to which there is no route.
func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, _ = t.options.Packets.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	return t.WriteTo(packet, to.Addr)
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := t.options.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return netconn.WithContext(t.ctx, conn), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.DialTimeout(to.Addr, timeout)
}

// Shutdown also closes every connection, so that nothing goes on waiting for a silent member.
func (t *transport) Shutdown() error {
	t.stop()
	err := errors.Join(t.options.Packets.Close(), t.options.Listener.Close())
	t.reading.Wait()
	return err
}
