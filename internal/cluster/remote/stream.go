package remote

import (
	"context"
	"errors"
	"io"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// maxIdleStreams is generous because TensorFlow keeps a thread for every stream that there has been.
const maxIdleStreams = 64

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
	if err := status.FromContext(ctx); err != nil {
		return nil, err
	}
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

// answer returns the response to the first item of the oldest request, which must describe so many outputs.
// After the last answer the stream is not the caller's.
func (s *stream) answer(ctx context.Context, shapes int) (*clusterpb.QueueResponse, error) {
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
	case len(response.QueueResponse[0].Shape) != shapes:
		s.fail(s.peer.wrongOutputs(len(response.QueueResponse[0].Shape), shapes))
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

func (p *peer) wrongOutputs(got, want int) error {
	return status.Errorf(status.Internal, "%v gave %d outputs, not %d", p.id, got, want)
}

// ask has the task do some items, and returns the response to the first, which must describe so many outputs.
func (p *peer) ask(ctx context.Context, shapes int, items ...*item) (*clusterpb.QueueResponse, error) {
	s, err := p.send(ctx, p.request(items...))
	if err != nil {
		return nil, err
	}
	return s.answer(ctx, shapes)
}

// syncItem makes TensorFlow wait for an op that has no outputs, and tell of its error.
var syncItem = &item{Item: &clusterpb.QueueItem_SyncRemoteExecutorForStream{SyncRemoteExecutorForStream: new(clusterpb.SyncRemoteExecutorForStream)}}
