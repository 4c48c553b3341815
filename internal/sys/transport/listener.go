package transport

import (
	"context"
	"net"
)

// Listener yields the connections of one protocol of a Port.
type Listener struct {
	addr  net.Addr
	conns chan net.Conn
	ctx   context.Context
	stop  context.CancelFunc
}

func newListener(ctx context.Context, addr net.Addr) *Listener {
	l := &Listener{addr: addr, conns: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

func (l *Listener) deliver(ctx context.Context, conn net.Conn) error {
	select {
	case l.conns <- conn:
		return nil
	case <-l.ctx.Done():
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return l.addr }

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.stop()
	return nil
}
