package rest

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// firstRequestTime is how long a new connection may take to send a request's header.
	firstRequestTime = 10 * time.Second
	// idleTime is longer than a load balancer's, which might otherwise reuse a connection as it closes.
	idleTime = time.Hour
	// tick is how often a connection's allowance is counted down.
	tick = 5 * time.Second
)

// transferTime is how long a body may take to travel, either way.
func (h *Handler) transferTime() time.Duration { return max(h.Timeout, 30*time.Second) }

// Server is an HTTP server of a Handler.
//
// It keeps its own time limits. Those of package http, and a context with a deadline,
// set five timers for each request, which takes as long as running a small model.
type Server struct {
	http http.Server
	tick time.Duration
}

// NewServer returns a server that is not yet listening.
func NewServer(h *Handler, log *slog.Logger) *Server {
	s := &Server{tick: tick}
	allowances := map[http.ConnState]time.Duration{http.StateIdle: idleTime, http.StateActive: math.MaxInt64}
	if h.Timeout > 0 {
		allowances[http.StateActive] = h.Timeout + 2*h.transferTime()
	}
	s.http = http.Server{
		Handler:        h,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			ctx, c.(*conn).cancel = context.WithCancel(ctx)
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				c.(*conn).end()
			} else if allowance, changes := allowances[state]; changes {
				c.(*conn).allow(allowance)
			}
		},
	}
	return s
}

// Serve answers requests until Drain, and closes the listener, which must be a TCP one.
func (s *Server) Serve(l net.Listener) error {
	return s.http.Serve(listener{l.(*net.TCPListener), s.tick})
}

// Drain refuses new requests and waits for those in flight. If ctx ends first it cancels them.
func (s *Server) Drain(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}

type listener struct {
	*net.TCPListener
	tick time.Duration
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: accepted}
	c.allow(firstRequestTime)
	c.clock = time.AfterFunc(math.MaxInt64, func() {
		if c.ticksLeft.Add(-1) < 0 {
			_ = c.Close()
		} else {
			c.clock.Reset(l.tick)
		}
	})
	c.clock.Reset(l.tick)
	return c, nil
}

// conn is a connection that closes itself when it has spent too long in one state.
type conn struct {
	*net.TCPConn
	ticksLeft atomic.Int64
	clock     *time.Timer
	cancel    context.CancelFunc // of all its requests
	timeout   *time.Timer        // calls cancel
}

type connKey struct{}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

func (c *conn) allow(d time.Duration) { c.ticksLeft.Store(int64(d/tick) + 1) }

func (c *conn) end() {
	c.ticksLeft.Store(0)
	c.clock.Stop()
	c.cancel()
}

// startTimeout cancels the request after a time, unless that is zero.
func (c *conn) startTimeout(d time.Duration) {
	if c.timeout != nil {
		c.timeout.Reset(d)
	} else if d > 0 {
		c.timeout = time.AfterFunc(d, c.cancel)
	}
}

// stopTimeout reports whether the time had run out. The connection is then of no more use.
func (c *conn) stopTimeout() (expired bool) { return c.timeout != nil && !c.timeout.Stop() }
