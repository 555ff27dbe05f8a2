package collective

import (
	"cmp"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
)

type meetingKey struct {
	group, instance int
	position        rendezvous.Position
}

// meeting is one use of a key. Its members wait until it is done, so their tensors stay valid.
type meeting struct {
	members []*Call
	done    chan struct{}
	err     error
}

// hall holds the meetings that lack members. Whoever takes one out must end it.
type hall struct {
	mu      sync.Mutex
	open    map[meetingKey]*meeting
	aborted error
}

func (*hall) TypeName() string { return "set of collectives" }

func (m *meeting) end(err error) {
	m.err = err
	close(m.done)
}

// Close implements io.Closer.
func (h *hall) Close() error {
	h.abort(status.Errorf(status.Canceled, "closed while a collective lacked members"))
	return nil
}

func (h *hall) abort(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.aborted = cmp.Or(h.aborted, cause)
	for _, m := range h.open {
		m.end(cause)
	}
	clear(h.open)
}

func hallOf(resources *kernel.Resources) (*hall, error) {
	return kernel.Obtain(resources, kernel.Key{Kind: "collective"}, func() (*hall, error) {
		return &hall{open: map[meetingKey]*meeting{}}, nil
	})
}

// attend waits for the rest of the group. If one member fails or gives up, all that have come fail.
func attend(c *kernel.Context, self *Call) error {
	h, err := hallOf(c.Resources)
	if err != nil {
		return err
	}
	key := meetingKey{self.GroupKey, self.InstanceKey, self.Position}
	m, complete := h.join(key, self)
	if complete {
		m.end(combine(m.members))
	}
	var timeout <-chan time.Time
	if self.Timeout > 0 {
		timeout = time.After(self.Timeout)
	}
	select {
	case <-m.done:
	case <-c.Ctx.Done():
		h.abandon(key, m, c.Interrupted())
	case <-timeout:
		h.abandon(key, m, status.Errorf(status.DeadlineExceeded, "the %d members of group %d did not all reach instance %d in %v",
			self.GroupSize, key.group, key.instance, self.Timeout))
	}
	<-m.done
	return m.err
}

func (h *hall) join(key meetingKey, self *Call) (m *meeting, complete bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m = h.open[key]; m == nil {
		m = &meeting{done: make(chan struct{})}
	}
	delete(h.open, key)
	m.members = append(m.members, self)
	if err := cmp.Or(h.aborted, m.members[0].agrees(self)); err != nil {
		m.end(err)
		return m, false
	}
	if len(m.members) < self.GroupSize {
		h.open[key] = m
	}
	return m, len(m.members) == self.GroupSize
}

func (h *hall) abandon(key meetingKey, m *meeting, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open[key] == m {
		delete(h.open, key)
		m.end(err)
	}
}
