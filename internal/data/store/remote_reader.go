package store

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

const (
	// stallLimit is how long a remote store may be silent before it counts as not answering.
	stallLimit = time.Minute
	// resumeTries is how often a broken read is resumed without getting any further.
	resumeTries = 3
)

// A fetcher asks a remote store for a range of one version of a file.
type fetcher func(ctx context.Context, offset, length int64) (io.ReadCloser, error)

// rangeReader reads a remote file in ranges of growing length, and resumes a broken range where it stopped.
type rangeReader struct {
	ctx   context.Context
	store string // for messages
	fetch fetcher
	size  int64

	offset, end int64 // what is left of the current range
	next        int64 // the length of the next one
	body        io.ReadCloser
	cancel      context.CancelFunc
}

func openRemote(ctx context.Context, s Store, name string, fetch fetcher, file File, offset, expect int64) (io.ReadCloser, error) {
	// No range is requested of an empty file, so its version is checked here.
	if file.Size == 0 {
		if now, err := s.Stat(ctx, file.Path); err != nil {
			return nil, err
		} else if now.Size > 0 {
			return nil, ErrChanged
		}
	}
	if expect <= 0 || expect > file.Size {
		expect = file.Size
	}
	return &rangeReader{ctx: ctx, store: name, fetch: fetch, size: file.Size, offset: offset, next: expect}, nil
}

func (r *rangeReader) Read(p []byte) (int, error) {
	if r.offset >= r.size {
		return 0, io.EOF
	}
	var cut error
	for range resumeTries {
		if r.body == nil {
			if err := r.request(); err != nil {
				return 0, err
			}
		}
		stalled := time.AfterFunc(stallLimit, r.cancel)
		n, err := r.body.Read(p[:min(int64(len(p)), r.end-r.offset)])
		stalled.Stop()
		r.offset += int64(n)
		if err != nil || r.offset == r.end {
			r.Close()
		}
		if errors.Is(err, ErrChanged) {
			return 0, err
		} else if n > 0 || err == nil {
			return n, nil
		}
		cut = err
	}
	return 0, unavailable(r.ctx, r.store, cut)
}

func (r *rangeReader) request() error {
	ctx, cancel := context.WithCancel(r.ctx)
	stalled := time.AfterFunc(stallLimit, cancel)
	defer stalled.Stop()
	end := min(r.size, r.offset+r.next)
	body, err := r.fetch(ctx, r.offset, end-r.offset)
	if err != nil {
		if ctx.Err() != nil {
			err = unavailable(r.ctx, r.store, errors.New("it has been silent for "+stallLimit.String()))
		}
		cancel()
		return err
	}
	r.body, r.cancel, r.end, r.next = body, cancel, end, min(2*r.next, r.size)
	return nil
}

func (r *rangeReader) Close() error {
	if r.body != nil {
		r.body.Close()
		r.cancel()
		r.body = nil
	}
	return nil
}

// dialWithDeadlines makes a connection whose reads and writes fail after twice stallLimit without traffic. The limit is doubled
// because an idle HDFS pipeline sends only a heartbeat every 30 s.
func dialWithDeadlines(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn}, nil
}

// dialUntilDone is dialWithDeadlines for a connection that is closed when ctx ends.
func dialUntilDone(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := dialWithDeadlines(ctx, network, addr)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * stallLimit))
	return c.Conn.Read(p)
}

func (c deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * stallLimit))
	return c.Conn.Write(p)
}
