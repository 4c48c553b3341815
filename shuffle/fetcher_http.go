package shuffle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// maxBreaks is how often answers may break off in one segment, with nothing gained, before it is complained of.
const maxBreaks = 3

// fetchRemote asks for a batch's segments, and asks again for the rest as long as that gains anything.
// It returns an error if the host did not answer, or if the reducer cannot go on.
func (f *fetcher) fetchRemote(b *batch) error {
	for len(b.tickets) > 0 {
		left, offset := len(b.tickets), f.resumeAt()
		inSegment, err := f.request(b)
		switch {
		case err == nil:
		case ours(b, err):
			return err
		case errors.Is(err, run.ErrCorrupt):
			f.reject(b, err)
		case len(b.tickets) < left || f.resumeAt() > offset:
			f.countFailure()
		case inSegment:
			f.retryLater(b, err)
		default:
			f.countFailure()
			return err
		}
	}
	return nil
}

// retryLater lets the rest of a batch pass a segment that its host begins and does not go on with.
func (f *fetcher) retryLater(b *batch, reason error) {
	t := b.tickets[0]
	if t.breaks++; t.breaks >= maxBreaks {
		f.reject(b, reason)
		return
	}
	f.discard()
	f.countFailure()
	f.queue.park(b, firstBackoff<<t.breaks)
}

func (f *fetcher) resumeAt() int64 {
	if f.arriving == nil {
		return 0
	}
	return f.receiver.Offset()
}

// request makes one request for all that is left of a batch. If it fails, it says whether that was within a segment.
func (f *fetcher) request(b *batch) (inSegment bool, err error) {
	ctx, cancel := context.WithCancelCause(b.ctx)
	defer cancel(nil)
	body := &watchedBody{ctx: ctx, limit: f.options.ReadTimeout}
	body.timer = time.AfterFunc(f.options.ConnectTimeout, func() { cancel(errStalled) })
	defer body.timer.Stop()

	response, err := f.post(ctx, b)
	if err != nil {
		return false, body.explain(err)
	}
	defer response.Body.Close()
	body.in = response.Body
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(body, maxReason)) // the status alone will do
		return false, fmt.Errorf("it answered %s: %q", response.Status, bytes.TrimSpace(text))
	}
	for len(b.tickets) > 0 {
		segment, err := readFrame(body)
		if errors.Is(err, errRefused) {
			f.reject(b, err)
			continue
		}
		if err != nil {
			return false, err
		}
		if err := f.receive(b, segment, body); err != nil {
			return true, err
		}
	}
	_, _ = body.Read(make([]byte, 1)) // seeing the end lets the transport keep the connection
	return false, nil
}

func (f *fetcher) post(ctx context.Context, b *batch) (*http.Response, error) {
	if f.options.Transport == nil {
		return nil, errors.New("the reducer has no transport")
	}
	wanted := fetchRequest{Partition: f.options.Partition}
	for _, t := range b.tickets {
		wanted.Segments = append(wanted.Segments, wantedSegment{Attempt: t.Attempt, IndexSum: t.IndexSum})
	}
	wanted.Segments[0].Offset = f.resumeAt()
	body, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	address := "https://" + b.host.addr + fetchPath + url.PathEscape(f.options.Job)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // never sent, but lets the transport retry if a kept connection has closed
	return f.options.Transport.RoundTrip(request)
}

var errStalled = errors.New("it sent nothing within the time-out")

// A watchedBody ends its request when one read makes no progress for too long. Time between reads, such as
// a wait for memory, does not count.
type watchedBody struct {
	in    io.Reader
	ctx   context.Context
	timer *time.Timer
	limit time.Duration
}

func (w *watchedBody) Read(data []byte) (int, error) {
	w.timer.Reset(w.limit)
	n, err := w.in.Read(data)
	w.timer.Stop()
	return n, w.explain(err)
}

func (w *watchedBody) explain(err error) error {
	if err != nil && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}
