package transport

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

const (
	// recordSize is the most bytes that one TLS record carries.
	recordSize = 16 << 10
	// A write of more than minBatch bytes goes to the kernel in batches of up to maxBatch.
	minBatch, maxBatch = 4 * recordSize, 9 * recordSize
)

// A batchedConn is a TLS connection that sends a large write with few system calls. Package tls makes one for each record.
type batchedConn struct {
	*tls.Conn
	socket *batchingSocket
}

func newBatchedServer(raw net.Conn, config *tls.Config) batchedConn {
	socket := &batchingSocket{Conn: raw}
	return batchedConn{tls.Server(socket, config), socket}
}

func (c batchedConn) Write(data []byte) (int, error) {
	if len(data) > minBatch && c.Handshake() == nil { // the handshake's own records must not be held back
		c.socket.following.Store(int64((len(data) - 1) / recordSize))
	}
	return c.Conn.Write(data)
}

// A batchingSocket holds a record back while another is sure to follow it. Package tls writes one record at a time.
type batchingSocket struct {
	net.Conn
	following atomic.Int64 // how many more records may be held back
	batch     []byte       // from batches, or nil
}

var batches = sync.Pool{New: func() any { return new([maxBatch]byte) }}

func (s *batchingSocket) Write(record []byte) (int, error) {
	isFollowed := s.following.Add(-1) >= 0
	if s.batch == nil {
		if !isFollowed {
			return s.Conn.Write(record)
		}
		s.batch = batches.Get().(*[maxBatch]byte)[:0]
	}
	if s.batch = append(s.batch, record...); isFollowed && len(s.batch)+len(record) <= maxBatch {
		return len(record), nil
	}
	_, err := s.Conn.Write(s.batch)
	batches.Put((*[maxBatch]byte)(s.batch[:maxBatch]))
	if s.batch = nil; err != nil {
		return 0, err
	}
	return len(record), nil
}
