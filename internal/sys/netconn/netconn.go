// Package netconn ties a network connection to a context, for libraries that leave theirs open when they stop.
// It is this one file, and is safe for concurrent use.
package netconn

import (
	"context"
	"net"
)

// WithContext returns a connection that is closed when ctx ends, and sends nothing from that moment on.
func WithContext(ctx context.Context, conn net.Conn) net.Conn {
	return &ownedConn{Conn: conn, ctx: ctx, disown: context.AfterFunc(ctx, func() { conn.Close() })}
}

type ownedConn struct {
	net.Conn
	ctx    context.Context
	disown func() bool
}

func (c *ownedConn) Write(data []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}

func (c *ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}
