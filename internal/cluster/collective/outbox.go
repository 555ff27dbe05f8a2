package collective

import (
	"context"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// outbox is where a chunk and the request for it meet. Either may come first.
type outbox struct {
	mu    sync.Mutex
	slots map[string]*slot
}

type slot struct {
	data          []byte
	offered, sent chan struct{}
	wanted        bool
	withdrawn     error // why the collective failed, for a request that was about to be answered
}

// slot needs the lock.
func (o *outbox) slot(key string) *slot {
	s := o.slots[key]
	if s == nil {
		s = &slot{offered: make(chan struct{}), sent: make(chan struct{})}
		o.slots[key] = s
	}
	return s
}

// offer waits until a peer has taken data, which must not change meanwhile.
func (o *outbox) offer(ctx context.Context, key string, data []byte, to *rpc.Conn) error {
	o.mu.Lock()
	s := o.slot(key)
	if cluster.Happened(s.offered) {
		o.mu.Unlock()
		return status.Invalidf("two collectives with the same keys are under way at once")
	}
	s.data = data
	close(s.offered)
	o.mu.Unlock()
	ctx, stop := to.Watch(ctx)
	defer stop()
	if cluster.Await(ctx, s.sent) {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.withdrawn = rpc.Interrupted(ctx, "%v", to); o.slots[key] == s {
		delete(o.slots, key)
	}
	return s.withdrawn
}

// take waits for a chunk, and returns nil if ctx ends first.
func (o *outbox) take(ctx context.Context, key string) (*slot, error) {
	o.mu.Lock()
	s := o.slot(key)
	repeated := s.wanted
	s.wanted = true
	o.mu.Unlock()
	if repeated {
		return nil, status.Errorf(status.Aborted, "chunk %s is asked for twice at once", key)
	}
	cluster.Await(ctx, s.offered)
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.withdrawn != nil {
		return nil, s.withdrawn
	}
	delete(o.slots, key)
	if !cluster.Happened(s.offered) {
		return nil, nil
	}
	return s, nil
}

func (n *Network) recvBuf(ctx context.Context, request *clusterpb.RecvBufRequest) (*rpc.Chunk, error) {
	if !slices.ContainsFunc(n.task.Devices, func(device *clusterpb.DeviceAttributes) bool {
		return device.Name == request.SrcDevice && device.Incarnation == request.SrcIncarnation
	}) {
		return nil, errRestarted(request.SrcDevice)
	}
	s, err := n.outbox.take(ctx, request.BufRendezvousKey)
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		return nil, rpc.Interrupted(ctx, "%s to reach chunk %s", request.SrcDevice, request.BufRendezvousKey)
	case int64(len(s.data)) != request.NumBytes:
		err := status.Invalidf("%s asks for %d bytes of chunk %s, which has %d: the members differ in shape, type or subdivision",
			request.DstDevice, request.NumBytes, request.BufRendezvousKey, len(s.data))
		n.Abort(err)
		return nil, err
	}
	return &rpc.Chunk{Data: s.data, Sent: func() { close(s.sent) }}, nil
}
