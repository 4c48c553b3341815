package link

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
)

// silence is how long a connection may stall before it is given up for a new one.
const silence = 8 * Heartbeat

// Talk is one end of a link, until the connection fails or ctx ends. It passes what arrives to hear. It sends what
// say returns: at once, then whenever news is signalled, and at each heartbeat.
func Talk[In, Out any](ctx context.Context, conn net.Conn, hear func(In), news <-chan struct{}, say func() Out) error {
	group, ctx := errgroup.WithContext(ctx)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	group.Go(func() error {
		for decoder := json.NewDecoder(impatient{conn}); ; {
			var message In
			if err := decoder.Decode(&message); err != nil {
				return err
			}
			hear(message)
		}
	})
	group.Go(func() error {
		heartbeat := time.NewTicker(Heartbeat)
		defer heartbeat.Stop()
		for encoder := json.NewEncoder(conn); ; {
			if err := encoder.Encode(say()); err != nil {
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

type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
