package rpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// gRPC's own pings may come only every ten seconds, so the peer is probed with a call. TensorFlow does not
	// serve this one: its network threads refuse it even while its ops take every other thread, and that is answer enough.
	probeMethod = "/grpc.health.v1.Health/Check"
	longestTick = 500 * time.Millisecond
)

// watchdog looks after a peer for as long as somebody waits on it.
type watchdog struct {
	mu       sync.Mutex
	watchers map[*context.CancelCauseFunc]struct{}
	timer    *time.Timer // nil while nobody watches
	// silence adds up ticks, not the clock, so that a pause of this process is not blamed on the peer.
	silence time.Duration
	probing bool
	closed  error
}

// Watch returns a context that ends if the peer dies or freezes, with a cause that names it.
// Calls do this by themselves; it is for a task that waits to be called.
func (c *Conn) Watch(ctx context.Context) (watched context.Context, stop func()) {
	watched, cancel := context.WithCancelCause(ctx)
	w := &c.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed != nil {
		cancel(w.closed)
		return watched, func() {}
	}
	if w.watchers == nil {
		w.watchers = map[*context.CancelCauseFunc]struct{}{}
	}
	w.watchers[&cancel] = struct{}{}
	if w.timer == nil {
		w.timer = time.AfterFunc(c.tickLength(), c.tick)
	}
	return watched, func() {
		cancel(nil)
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.watchers, &cancel)
	}
}

func (c *Conn) tickLength() time.Duration { return min(c.options.PeerTimeout/8, longestTick) }

func (c *Conn) tick() {
	w := &c.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.watchers) == 0 {
		w.timer = nil
		return
	}
	w.timer.Reset(c.tickLength())
	if w.silence += c.tickLength(); c.heard.Swap(false) {
		w.silence = 0
	}
	switch {
	case w.silence >= c.options.PeerTimeout:
		w.alert(status.Errorf(status.Unavailable, "%v has not answered for %v: it is frozen or cut off", c, c.options.PeerTimeout))
		// Those who clean up after the failure need not sit out the whole time-out again.
		w.silence = c.options.PeerTimeout - 2*c.tickLength()
		if socket := c.socket.Load(); socket != nil {
			_ = socket.Close() // the next call looks the peer up anew
		}
	case !w.probing:
		w.probing = true
		go c.probeForWatchers()
	}
}

func (c *Conn) probeForWatchers() {
	ctx, cancel := context.WithTimeout(context.Background(), c.options.PeerTimeout)
	defer cancel()
	c.reconnect(ctx)
	err := c.probe(ctx)
	w := &c.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()
	w.probing = false
	if errors.Is(err, status.Unavailable) {
		w.silence = 0 // a refusal is no silence, and the peer's successor deserves the whole time-out
		w.alert(status.Errorf(status.Unavailable, "%v is down: %v", c, err))
	}
}

// probe returns nil if the peer answers at all.
func (c *Conn) probe(ctx context.Context) error {
	err := fromWire(c.channel.Invoke(ctx, probeMethod, new(emptypb.Empty), new(emptypb.Empty)), nil)
	if errors.Is(err, status.Unimplemented) {
		return nil
	}
	return err
}

func (w *watchdog) alert(cause error) {
	for cancel := range w.watchers {
		(*cancel)(cause)
	}
	clear(w.watchers)
}

func (w *watchdog) close(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = cause
	w.alert(cause)
}
