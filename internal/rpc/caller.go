package rpc

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/runnel-ml/runnel/internal/limits"
)

// Guard returns a listener for a gRPC server, whose connections break rather than fill the process.
// gRPC gathers a whole message before any handler can refuse it, and any number of those at once.
func Guard(l net.Listener) net.Listener { return guard{l} }

type guard struct{ net.Listener }

func (g guard) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &accepted{metered: metered{Conn: conn}, caller: &Caller{Addr: conn.RemoteAddr()}}, nil
}

// metered is a connection that makes sure of room for what it reads.
type metered struct {
	net.Conn
	unchecked int
}

func (m *metered) Read(p []byte) (int, error) {
	const stepBytes = 1 << 20
	if m.unchecked >= stepBytes {
		if err := limits.Reserve(m.unchecked); err != nil {
			return 0, err
		}
		m.unchecked = 0
	}
	n, err := m.Conn.Read(p)
	m.unchecked += n
	return n, err
}

type accepted struct {
	metered
	caller *Caller
}

// RemoteAddr is how the caller reaches a handler, since gRPC passes on nothing else of a connection.
func (a *accepted) RemoteAddr() net.Addr { return a.caller }

func (a *accepted) Close() error {
	a.caller.left.CompareAndSwap(nil, new(time.Now()))
	return a.Conn.Close()
}

// Caller is the far end of one connection to a server.
type Caller struct {
	net.Addr
	left atomic.Pointer[time.Time]
}

// CallerOf returns whom a handler's context serves, or nil.
func CallerOf(ctx context.Context) *Caller {
	from, ok := peer.FromContext(ctx)
	if !ok {
		return nil
	}
	caller, _ := from.Addr.(*Caller)
	return caller
}

// Absence returns how long ago the connection closed, or zero if it is open. c may be nil.
func (c *Caller) Absence() time.Duration {
	if c == nil || c.left.Load() == nil {
		return 0
	}
	return time.Since(*c.left.Load())
}
