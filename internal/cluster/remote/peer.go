package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// maxIdleStreams is generous because TensorFlow keeps a thread for every stream that there has been.
	maxIdleStreams = 64
	// choreDelay lets one call free the values of many ops.
	choreDelay = 5 * time.Millisecond
)

// peer is another task that has the context. It is safe for concurrent use.
type peer struct {
	member *member
	id     cluster.TaskID
	spec   cluster.Spec
	ctx    context.Context // ends when the task leaves the context
	cancel context.CancelCauseFunc

	// registering is held while the task's functions change, so that nobody calls one before it is there.
	registering sync.Mutex

	mu        sync.Mutex
	idle      []*stream
	functions map[string]*registration
	removals  []*item
	chores    []*item     // to be sent soon; nobody waits for them
	timer     *time.Timer // set while chores or removals wait or are on their way
}

func newPeer(m *member, id cluster.TaskID, spec cluster.Spec) *peer {
	p := &peer{member: m, id: id, spec: spec, functions: map[string]*registration{}}
	p.ctx, p.cancel = context.WithCancelCause(m.ctx)
	return p
}

func (p *peer) conn() (*rpc.Conn, error) {
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	return p.member.task.PeerIn(p.spec, p.id)
}

// retire fails what is under way with the task, and all later uses of it.
func (p *peer) retire(cause error) {
	p.cancel(cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.Close()
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.idle, p.chores, p.removals = nil, nil, nil
}

func (p *peer) request(items ...*item) *clusterpb.EnqueueRequest {
	return &clusterpb.EnqueueRequest{ContextId: p.member.id, Queue: items}
}

// tell has the task do some items, outside any stream.
func (p *peer) tell(ctx context.Context, items ...*item) error {
	conn, err := p.conn()
	if err == nil {
		_, err = enqueue.Call(ctx, conn, p.request(items...))
	}
	return err
}

// later has the task do an item soon. One that fails takes those after it along, so it must be sure to succeed.
func (p *peer) later(chore *item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		p.chores = append(p.chores, chore)
		p.scheduleChores()
	}
}

func (p *peer) scheduleChores() {
	if p.timer == nil && len(p.chores)+len(p.removals) > 0 && p.ctx.Err() == nil {
		p.timer = time.AfterFunc(choreDelay, p.doChores)
	}
}

func (p *peer) doChores() {
	p.mu.Lock()
	chores, removing := p.chores, len(p.removals) > 0
	p.chores = nil
	p.mu.Unlock()
	if len(chores) > 0 {
		_ = p.tell(p.ctx, chores...) // what the task keeps for that goes with the context
	}
	if removing {
		p.registering.Lock()
		p.sendRemovals(p.ctx)
		p.registering.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
	p.scheduleChores()
}

// stream carries requests in order. It serves one goroutine until all its answers have come, so that neither
// the wait nor the error of one caller's op touches another's. An error ends it.
type stream struct {
	*rpc.Stream[clusterpb.EnqueueRequest, clusterpb.EnqueueResponse]
	peer       *peer
	release    func()
	unanswered int
	failure    error
}

// send sends a request on a stream of its own, whose answer the caller must take.
func (p *peer) send(ctx context.Context, request *clusterpb.EnqueueRequest) (*stream, error) {
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		if s.Send(request) == nil {
			s.unanswered++
			return s, nil
		}
		s.Close() // it ended while idle, perhaps with an outage that is over
	}
	conn, err := p.conn()
	if err != nil {
		return nil, err
	}
	// The stream outlives ctx, which only ends the wait for it.
	lasting, abandon := context.WithCancelCause(p.ctx)
	defer context.AfterFunc(ctx, func() { abandon(status.FromContext(ctx)) })()
	opened, err := streamingEnqueue.Open(lasting, conn)
	if err != nil {
		abandon(nil)
		return nil, err
	}
	s := &stream{Stream: opened, peer: p}
	s.release = func() { abandon(nil) }
	s.follow(request)
	return s, nil
}

func (p *peer) takeIdle() (s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	return s
}

// follow sends a request after those that are unanswered. If that fails, so does its answer.
func (s *stream) follow(request *clusterpb.EnqueueRequest) {
	s.unanswered++
	if err := s.Send(request); err != nil && !errors.Is(err, io.EOF) {
		s.fail(err)
	}
}

func (s *stream) fail(err error) {
	if s.failure == nil {
		s.failure = err
		s.Close()
	}
}

// Close ends the stream.
func (s *stream) Close() {
	s.Stream.Close()
	s.release()
}

// answer returns the response to the first item of the oldest request. After the last the stream is not the caller's.
func (s *stream) answer(ctx context.Context) (*clusterpb.QueueResponse, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	stop := func() bool { return true }
	if ctx.Done() != nil {
		stop = context.AfterFunc(ctx, s.Close)
	}
	response, err := s.Recv()
	switch {
	case !stop():
		s.fail(status.FromContext(ctx))
	case errors.Is(err, io.EOF) || err == nil && len(response.QueueResponse) == 0:
		s.fail(status.Errorf(status.Internal, "%v gave no answer to an op", s.peer.id))
	case err != nil:
		s.fail(err)
	}
	if s.failure != nil {
		return nil, s.failure
	}
	if s.unanswered--; s.unanswered == 0 {
		s.peer.keep(s)
	}
	return response.QueueResponse[0], nil
}

func (p *peer) keep(s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdleStreams && p.ctx.Err() == nil {
		p.idle = append(p.idle, s)
	} else {
		s.Close()
	}
}

// ask has the task do some items, and returns the response to the first.
func (p *peer) ask(ctx context.Context, items ...*item) (*clusterpb.QueueResponse, error) {
	s, err := p.send(ctx, p.request(items...))
	if err != nil {
		return nil, err
	}
	return s.answer(ctx)
}

// syncItem makes TensorFlow wait for an op that has no outputs, and tell of its error.
var syncItem = &item{Item: &clusterpb.QueueItem_SyncRemoteExecutorForStream{SyncRemoteExecutorForStream: new(clusterpb.SyncRemoteExecutorForStream)}}
