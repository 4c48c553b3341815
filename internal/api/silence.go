package api

import (
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"net/textproto"
	"time"
)

// WatchSilence returns a context for one HTTP request, which ends when the peer gives no sign of life for the limit.
// An informational response is such a sign, and so is a write to alive, to which callers copy the bodies.
func WatchSilence(ctx context.Context, limit time.Duration) (_ context.Context, alive io.Writer, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := silenceWatch{limit, time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer for %s", limit)) })}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error {
		_, err := watch.Write(nil)
		return err
	}})
	return ctx, watch, func() {
		watch.timer.Stop()
		cancel(nil)
	}
}

type silenceWatch struct {
	limit time.Duration
	timer *time.Timer
}

func (w silenceWatch) Write(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	return len(p), nil
}
