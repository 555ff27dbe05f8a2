package master

import (
	"context"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// callable is a run whose names were given beforehand.
type callable struct {
	plan    *plan
	options *pb.RunOptions
}

func (s *session) makeCallable(ctx context.Context, request *clusterpb.MakeCallableRequest) (*clusterpb.MakeCallableResponse, error) {
	options := request.Options
	if len(options.GetTensorConnection()) > 0 {
		return nil, status.Errorf(status.Unimplemented, "a callable cannot connect tensors: fetch one, and feed it to the other")
	}
	p, err := s.plan(ctx, graph.Request{Feeds: options.GetFeed(), Fetches: options.GetFetch(), Targets: options.GetTarget()}, false)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastHandle++
	s.callables[s.lastHandle] = callable{p, options.GetRunOptions()}
	return &clusterpb.MakeCallableResponse{Handle: s.lastHandle}, nil
}

func (m *master) runCallable(ctx context.Context, request *clusterpb.RunCallableRequest) (response *clusterpb.RunCallableResponse, err error) {
	err = m.recent.once(request.RequestId, func() (err error) {
		response, err = inSession(m, (*session).runCallable)(ctx, request)
		return err
	})
	return response, err
}

func (s *session) runCallable(ctx context.Context, request *clusterpb.RunCallableRequest) (*clusterpb.RunCallableResponse, error) {
	s.mu.Lock()
	c, found := s.callables[request.Handle]
	if found {
		c.plan.users++
	}
	s.mu.Unlock()
	if !found {
		return nil, status.Invalidf("the session has no callable %d", request.Handle)
	}
	defer s.release(c.plan)
	ctx, cancel := s.limit(ctx, c.options)
	defer cancel()
	done, err := c.plan.run(ctx, c.options, request.Feed)
	return &clusterpb.RunCallableResponse{Fetch: done.fetches, Metadata: done.metadata}, err
}

func (s *session) releaseCallable(_ context.Context, request *clusterpb.ReleaseCallableRequest) (*clusterpb.ReleaseCallableResponse, error) {
	s.mu.Lock()
	c, found := s.callables[request.Handle]
	delete(s.callables, request.Handle)
	s.mu.Unlock()
	if found {
		s.release(c.plan)
	}
	return new(clusterpb.ReleaseCallableResponse), nil
}
