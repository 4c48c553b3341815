package link

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
)

// readTimeout is how long a connection may deliver nothing before it is closed, so that the node dials a new one.
const readTimeout = 8 * Heartbeat

// Exchange runs one end of a connection until that fails or ctx ends. It passes each incoming message to receive. It sends the message
// that next returns: at once, whenever news is signalled, and at each heartbeat.
func Exchange[In, Out any](ctx context.Context, conn net.Conn, receive func(In), news <-chan struct{}, next func() Out) error {
	group, ctx := errgroup.WithContext(ctx)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	group.Go(func() error {
		for decoder := json.NewDecoder(deadlineConn{conn}); ; {
			var message In
			if err := decoder.Decode(&message); err != nil {
				return err
			}
			receive(message)
		}
	})
	group.Go(func() error {
		heartbeat := time.NewTicker(Heartbeat)
		defer heartbeat.Stop()
		for encoder := json.NewEncoder(conn); ; {
			if err := encoder.Encode(next()); err != nil {
				return err
			}
			select {
			case <-news:
			case <-heartbeat.C:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
