package shuffle

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// maxInterruptions is how many responses may end inside one segment, without progress, before a fetch failure is reported.
const maxInterruptions = 3

// fetchRemote requests a batch's segments. After a broken response it requests the rest, as long as each request makes
// progress. It returns an error if the host did not answer, or if the reducer cannot continue.
func (f *fetcher) fetchRemote(b *fetchBatch) error {
	for len(b.fetches) > 0 {
		left, offset := len(b.fetches), f.resumeAt()
		inSegment, err := f.request(b)
		switch {
		case err == nil:
		case isOwnError(b, err):
			return err
		case errors.Is(err, run.ErrCorrupt):
			f.failFetch(b, err)
		case len(b.fetches) < left || f.resumeAt() > offset:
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

// retryLater postpones a segment that the host starts to send but never continues, so that the rest of the batch can be
// fetched.
func (f *fetcher) retryLater(b *fetchBatch, reason error) {
	interruptions := f.scheduler.interrupted(b)
	if interruptions >= maxInterruptions {
		f.failFetch(b, reason)
		return
	}
	f.discard()
	f.countFailure()
	f.scheduler.postpone(b, firstBackoff<<interruptions)
}

func (f *fetcher) resumeAt() int64 {
	if f.partial == nil {
		return 0
	}
	return f.receiver.Offset()
}

// request sends one request for the rest of a batch. On an error, inSegment reports whether it occurred inside a segment.
func (f *fetcher) request(b *fetchBatch) (inSegment bool, err error) {
	ctx, cancel := context.WithCancelCause(b.ctx)
	defer cancel(nil)
	body := &timeoutReader{ctx: ctx, limit: f.options.ReadTimeout}
	body.timer = time.AfterFunc(f.options.ConnectTimeout, func() { cancel(errStalled) })
	defer body.timer.Stop()

	response, err := f.post(ctx, b)
	if err != nil {
		return false, body.explain(err)
	}
	defer response.Body.Close()
	body.in = response.Body
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(body, maxReason)) // the status is enough if the body cannot be read
		return false, fmt.Errorf("it answered %s: %q", response.Status, bytes.TrimSpace(text))
	}
	if f.body == nil {
		f.body = bufio.NewReaderSize(nil, smallBufferSize) // Longer reads bypass it.
	}
	for f.body.Reset(body); len(b.fetches) > 0; {
		found, err := readFrame(f.body)
		if errors.Is(err, errRefused) {
			f.failFetch(b, err)
			continue
		}
		if err != nil {
			return false, err
		}
		if err := f.receive(b, b.first(), found, f.body); err != nil {
			return true, err
		}
	}
	_, _ = f.body.ReadByte() // reading to EOF lets the transport reuse the connection
	return false, nil
}

func (f *fetcher) post(ctx context.Context, b *fetchBatch) (*http.Response, error) {
	if f.options.Transport == nil {
		return nil, errors.New("the reducer has no transport")
	}
	body := appendRequestHead(make([]byte, 0, 32*(1+len(b.fetches))), f.options.Partition, f.resumeAt())
	for _, fetch := range b.fetches {
		source := b.sources.identity(fetch)
		body = appendSegmentRequest(body, source.Attempt, source.IndexSum)
	}
	address := "https://" + b.host.addr + fetchPath + url.PathEscape(f.options.Job)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	request.Header["Idempotency-Key"] = nil // not sent, but lets net/http retry if a reused connection has closed
	return f.options.Transport.RoundTrip(request)
}

var errStalled = errors.New("it sent nothing within the time-out")

// A timeoutReader cancels its request when one read takes longer than limit. Time between reads, such as a wait for memory,
// does not count.
type timeoutReader struct {
	in    io.Reader
	ctx   context.Context
	timer *time.Timer
	limit time.Duration
}

func (t *timeoutReader) Read(data []byte) (int, error) {
	t.timer.Reset(t.limit)
	n, err := t.in.Read(data)
	t.timer.Stop()
	return n, t.explain(err)
}

// explain replaces the error of a cancelled request by the cause of the cancellation.
func (t *timeoutReader) explain(err error) error {
	if err != nil && t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	return err
}
