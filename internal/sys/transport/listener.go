package transport

import (
	"context"
	"net"
)

// Listener is a net.Listener that is fed from within the process: by a Port, with one protocol's connections, or by Dial.
type Listener struct {
	addr  net.Addr
	conns chan net.Conn
	ctx   context.Context
	stop  context.CancelFunc
}

// NewPipes returns a listener that only its Dial reaches.
func NewPipes() *Listener {
	return newListener(context.Background(), &net.UnixAddr{Net: "pipe", Name: "local"})
}

func newListener(ctx context.Context, addr net.Addr) *Listener {
	l := &Listener{addr: addr, conns: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// Dial connects to the listener from within the process.
func (l *Listener) Dial(ctx context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	if err := l.deliver(ctx, theirs); err != nil {
		return nil, err
	}
	return ours, nil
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
