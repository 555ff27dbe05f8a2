package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/runnel-ml/runnel/internal/status"
)

// The time-outs that a zero in DialOptions stands for.
const (
	DefaultPeerTimeout    = 8 * time.Second
	DefaultStartupTimeout = 10 * time.Minute
)

// DialOptions configures a connection.
type DialOptions struct {
	// TLS is nil for cleartext.
	TLS *tls.Config
	// PeerTimeout is how long a peer may leave probes unanswered before it counts as frozen.
	PeerTimeout time.Duration
	// StartupTimeout is how long AwaitUp waits.
	StartupTimeout time.Duration
}

// Conn leads to one peer. It connects when first used, and again after a failure. It is safe for concurrent use.
type Conn struct {
	name, address string
	options       DialOptions
	channel       *grpc.ClientConn
	socket        atomic.Pointer[socket]
	heard         atomic.Bool // bytes have come since the watchdog last looked
	watchdog      watchdog
}

// Dial returns a connection to host:port. Errors call the peer by name.
func Dial(name, address string, options DialOptions) (*Conn, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, status.Invalidf("the address of %s must be host:port: %w", name, err)
	}
	options.PeerTimeout = cmp.Or(options.PeerTimeout, DefaultPeerTimeout)
	options.StartupTimeout = cmp.Or(options.StartupTimeout, DefaultStartupTimeout)
	c := &Conn{name: name, address: address, options: options}
	var err error
	// The name is looked up at each attempt, because a restarted pod has a new address.
	c.channel, err = grpc.NewClient("passthrough:///"+address,
		grpc.WithContextDialer(c.dial),
		grpc.WithTransportCredentials(transportSecurity(options.TLS)),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(Codec{}), grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDisableServiceConfig(), grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 2 * options.PeerTimeout,
		}),
	)
	if err != nil {
		return nil, status.Invalidf("the address of %s: %w", name, err)
	}
	return c, nil
}

// socket notes that bytes arrive, so that a peer that is busy sending does not count as frozen.
type socket struct {
	metered
	heard *atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.metered.Read(p)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

func (c *Conn) dial(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, err
	}
	s := &socket{metered{Conn: conn}, &c.heard}
	c.socket.Store(s)
	return s, nil
}

// Address returns the peer's host:port.
func (c *Conn) Address() string { return c.address }

func (c *Conn) String() string { return fmt.Sprintf("%s at %s", c.name, c.address) }

// AwaitUp waits until the peer accepts a connection, for no longer than the start-up time-out.
func (c *Conn) AwaitUp(ctx context.Context) error {
	if c.awaitReady(ctx, c.options.StartupTimeout) {
		return nil
	}
	if ctx.Err() != nil {
		return Interrupted(ctx, "%v", c)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := c.probe(ctx); err != nil {
		return status.Errorf(status.Unavailable, "%v did not come up in %v: %v", c, c.options.StartupTimeout, err)
	}
	return nil
}

func (c *Conn) awaitReady(ctx context.Context, patience time.Duration) bool {
	if c.channel.GetState() == connectivity.Ready {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		c.channel.Connect()
		state := c.channel.GetState()
		if state == connectivity.Ready || state == connectivity.Shutdown || !c.channel.WaitForStateChange(ctx, state) {
			return state == connectivity.Ready
		}
	}
}

// reconnect gives a peer that was down the chance to be found again, so that a call does not fail on old news.
func (c *Conn) reconnect(ctx context.Context) {
	if c.channel.GetState() == connectivity.TransientFailure {
		c.channel.ResetConnectBackoff()
		c.awaitReady(ctx, 250*time.Millisecond)
	}
}

// explain converts the outcome of a call. A failure to reach the peer names it.
func (c *Conn) explain(ctx context.Context, err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return Interrupted(ctx, "%v", c)
	}
	err = fromWire(err, trailer)
	if code := status.CodeOf(err); (code == status.Unavailable || code == status.DeadlineExceeded) && Payloads(err) == nil {
		return status.Errorf(code, "calling %v: %w", c, err)
	}
	return err
}

// Interrupted returns the error of a wait that ended with its context. Unless the context's cause is
// a status.Error, which explains itself, the result says what was waited for.
func Interrupted(ctx context.Context, format string, args ...any) error {
	cause := context.Cause(ctx)
	if _, explained := errors.AsType[*status.Error](cause); explained {
		return cause
	}
	code := status.CodeOf(cause)
	if code == status.Unknown {
		code = status.CodeOf(ctx.Err())
	}
	return status.Errorf(code, "waiting for %s: %w", fmt.Sprintf(format, args...), cause)
}

// Close fails the calls in flight, and all later ones.
func (c *Conn) Close() {
	c.watchdog.close(status.Errorf(status.Canceled, "the connection to %v is closed", c))
	_ = c.channel.Close() // it fails only if it is closed already
}
