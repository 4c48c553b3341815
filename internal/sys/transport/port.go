package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Port is a node's one port number. It routes TLS connections by protocol, and also receives UDP packets.
type Port struct {
	tcp       net.Listener
	udp       net.PacketConn
	listeners map[Protocol]*Listener
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Listen binds addr for TCP and UDP. Connections wait until Serve is called.
func Listen(addr string) (*Port, error) {
	tcp, udp, err := bind(addr)
	// The system chooses a number that is free for TCP, which may be taken for UDP.
	for try := 0; try < 20 && strings.HasSuffix(addr, ":0") && errors.Is(err, syscall.EADDRINUSE); try++ {
		tcp, udp, err = bind(addr)
	}
	if err != nil {
		return nil, err
	}
	p := &Port{tcp: tcp, udp: udp, listeners: map[Protocol]*Listener{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, protocol := range []Protocol{HTTP, Link, Hello, Raft, Gossip} {
		p.listeners[protocol] = newListener(p.ctx, tcp.Addr())
	}
	return p, nil
}

func bind(addr string) (net.Listener, net.PacketConn, error) {
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	return tcp, udp, nil
}

func (p *Port) Addr() netip.AddrPort {
	addr := p.tcp.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

// Packets returns the UDP socket. TLS does not cover it, so the caller must encrypt what it sends.
func (p *Port) Packets() net.PacketConn { return p.udp }

// Listener yields the connections of one protocol, each past its TLS handshake.
// Closing it leaves the other protocols open.
func (p *Port) Listener(protocol Protocol) net.Listener { return p.listeners[protocol] }

// Serve starts accepting connections from holders of the secret or of a job's credential. It calls admit with each, which may read and
// write on it, and passes the connection to its protocol's listener if admit returns true.
func (p *Port) Serve(secret *Secret, logger *slog.Logger, admit func(Protocol, net.Conn) bool) {
	h := &handshaker{config: secret.tls.Clone(), admit: admit, refusals: NewThrottle(logger)}
	for protocol := range p.listeners {
		h.config.NextProtos = append(h.config.NextProtos, string(protocol))
	}
	// Connections beyond this many handshakes wait in the kernel, where they cost no file descriptor.
	handshakes := make(chan struct{}, max(2, OpenFiles()/8))
	p.running.Go(func() {
		for p.ctx.Err() == nil {
			handshakes <- struct{}{}
			conn, err := p.tcp.Accept()
			if err == nil {
				p.running.Go(func() {
					p.route(h, conn)
					<-handshakes
				})
			} else if <-handshakes; p.ctx.Err() == nil {
				h.refusals.Warn("accept", "cannot accept connections", "error", err)
				time.Sleep(50 * time.Millisecond) // for descriptors to be freed
			}
		}
	})
}

// route hands a connection to its listener, or closes it, within a bounded time.
func (p *Port) route(h *handshaker, raw net.Conn) {
	ctx, cancel := context.WithTimeout(p.ctx, peerDialTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn, protocol, ok := h.handshake(raw)
	if !ok || !keep() || p.listeners[protocol].deliver(ctx, conn) != nil {
		raw.Close()
	}
}

// Close frees the port. Connections that a listener has yielded stay open.
func (p *Port) Close() error {
	p.stop()
	p.udp.Close() // its user may have done so already
	err := p.tcp.Close()
	p.running.Wait()
	return err
}

// A handshaker authenticates incoming connections.
type handshaker struct {
	config   *tls.Config
	admit    func(Protocol, net.Conn) bool
	refusals *Throttle
}

func (h *handshaker) handshake(raw net.Conn) (net.Conn, Protocol, bool) {
	conn := newBatchedServer(raw, h.config)
	if err := conn.Handshake(); err != nil {
		h.refuse(raw, handshakeReason(err))
		return nil, "", false
	}
	state := conn.ConnectionState()
	protocol := Protocol(state.NegotiatedProtocol)
	if protocol == "" {
		protocol = HTTP
	}
	if protocol != HTTP && JobOf(&state) != "" {
		h.refuse(raw, "a job's credential is good for HTTP only")
		return nil, "", false
	}
	return conn, protocol, h.admit(protocol, conn)
}

func (h *handshaker) refuse(conn net.Conn, reason string) {
	if reason != "" {
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		h.refusals.Warn(host+reason, "refused a connection", "from", host, "reason", reason)
	}
}

// handshakeReason returns "" for a peer that only went away, as a TCP health check does.
func handshakeReason(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted, operation != nil && operation.Op == "remote error":
		// The dialer verifies certificates first, so a wrong secret usually shows here as the dialer's TLS alert.
		return "it holds another secret, or none"
	case plain:
		return "it does not speak TLS"
	case operation != nil, errors.Is(err, io.EOF):
		return ""
	default:
		return err.Error()
	}
}

// OpenFiles returns how many files and connections the process may have open.
func OpenFiles() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit stands if this fails
	return int(min(limit.Cur, 1<<20))
}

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
