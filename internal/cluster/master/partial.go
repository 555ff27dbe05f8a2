package master

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// partialRun is one step whose feeds come, and whose fetches are taken, in several calls. They all pass
// through the master's own part, so the other tasks run theirs as in any step, and wait for what they lack.
type partialRun struct {
	plan *plan
	id   int64
	// others ends when the other tasks' parts have. Its cause is errFinished if all went well.
	others context.Context //nolint:containedctx // it is the outcome of work that outlives each call
	stop   context.CancelFunc

	turn             chan struct{}          // a lock on the rest, for which a call can stop waiting
	unfed, unfetched map[graph.Endpoint]int // with their places in the plan's request
	over             bool
}

var errFinished = status.Errorf(status.OK, "finished")

func endpoints(names []string) map[graph.Endpoint]int {
	places := make(map[graph.Endpoint]int, len(names))
	for i, name := range names {
		places[graph.ParseEndpoint(name)] = i
	}
	return places
}

func (s *session) setUpPartialRun(ctx context.Context, request *clusterpb.PartialRunSetupRequest) (*clusterpb.PartialRunSetupResponse, error) {
	p, err := s.plan(ctx, graph.Request{Feeds: request.Feed, Fetches: request.Fetch, Targets: request.Target}, true)
	if err != nil {
		return nil, err
	}
	remote := slices.DeleteFunc(slices.Clone(p.parts), func(part *part) bool { return part.local != nil })
	if slices.ContainsFunc(remote, func(part *part) bool { return len(part.fetches) > 0 }) {
		s.release(p)
		return nil, status.Invalidf("a partial run cannot fetch a handle to another task's resource")
	}
	r := &partialRun{plan: p, id: int64(cluster.NewID()), turn: make(chan struct{}, 1), unfed: endpoints(request.Feed), unfetched: endpoints(request.Fetch)}
	var running context.Context
	var finish context.CancelCauseFunc
	running, r.stop = context.WithCancel(s.open)
	r.others, finish = context.WithCancelCause(context.Background())
	s.busy.Go(func() {
		err := cluster.Together(running, remote, func(ctx context.Context, _ int, part *part) error {
			_, err := part.run(ctx, s, &clusterpb.RunGraphRequest{StepId: r.id})
			return err
		})
		if err == nil {
			err = errFinished
		}
		finish(err)
		<-running.Done()
		p.cleanup(r.id)
		s.release(p)
	})
	handle := cluster.NewHandle()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partials[handle] = r
	return &clusterpb.PartialRunSetupResponse{PartialRunHandle: handle}, nil
}

// runPartially takes one step of a partial run. One that is refused leaves the run as it was, and one that fails ends it.
func (s *session) runPartially(ctx context.Context, handle string, request graph.Request, options *pb.RunOptions, feeds []*pb.TensorProto) (outcome, error) {
	s.mu.Lock()
	r := s.partials[handle]
	s.mu.Unlock()
	if r == nil {
		return outcome{}, status.Invalidf("the session has no unfinished partial run %q", handle)
	}
	ctx, cancel := s.limit(ctx, options)
	defer cancel()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return outcome{}, status.FromContext(ctx)
	}
	given, wanted, err := r.admit(request, feeds)
	if err != nil {
		return outcome{}, err
	}
	last := len(r.unfed)+len(r.unfetched) == 0
	values, err := r.advance(ctx, given, wanted, last)
	if r.over = last || err != nil; r.over {
		r.stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.partials, handle)
	}
	done := outcome{fetches: make([]*pb.TensorProto, len(wanted))}
	for i, place := range wanted {
		done.fetches[i] = values[place]
	}
	return done, err
}

// admit checks a step and takes its feeds and fetches off the lists. It returns them by their places in the plan.
func (r *partialRun) admit(request graph.Request, feeds []*pb.TensorProto) (given []*pb.TensorProto, wanted []int, err error) {
	if r.over {
		return nil, nil, status.Invalidf("the partial run is over")
	}
	unfed, unfetched := maps.Clone(r.unfed), maps.Clone(r.unfetched)
	given = make([]*pb.TensorProto, len(r.plan.request.Feeds))
	for i, name := range request.Feeds {
		place, found := unfed[graph.ParseEndpoint(name)]
		if !found {
			return nil, nil, status.Invalidf("%q has been fed already, or was not listed when the run was set up", name)
		}
		if err := r.plan.checkFeed(place, feeds[i]); err != nil {
			return nil, nil, err
		}
		given[place] = feeds[i]
		delete(unfed, graph.ParseEndpoint(name))
	}
	for _, name := range request.Fetches {
		place, found := r.unfetched[graph.ParseEndpoint(name)]
		if !found {
			return nil, nil, status.Invalidf("%q has been fetched already, or was not listed when the run was set up", name)
		}
		wanted = append(wanted, place)
		delete(unfetched, graph.ParseEndpoint(name))
	}
	if err := r.checkComputable(request.Fetches, unfed); err != nil {
		return nil, nil, err
	}
	r.unfed, r.unfetched = unfed, unfetched
	return given, wanted, nil
}

// checkComputable returns an error if fetches would wait for ever, for a feed that has yet to come.
func (r *partialRun) checkComputable(fetches []string, unfed map[graph.Endpoint]int) error {
	nodes, err := r.plan.session.graph.Select(graph.Request{Feeds: r.plan.request.Feeds, Fetches: fetches})
	if err != nil {
		return err
	}
	needed := slices.Clone(fetches)
	for _, n := range nodes {
		needed = append(needed, n.Input...)
	}
	for _, name := range needed {
		if _, missing := unfed[graph.ParseEndpoint(name)]; missing && !strings.HasPrefix(name, "^") {
			return status.Invalidf("the step needs %q, which has not been fed", name)
		}
	}
	return nil
}

func (r *partialRun) advance(ctx context.Context, feeds []*pb.TensorProto, wanted []int, last bool) ([]*pb.TensorProto, error) {
	values := make([]*pb.TensorProto, len(r.plan.request.Fetches))
	isWanted := func(place int) bool { return slices.Contains(wanted, place) }
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failure := func() error {
		if cause := context.Cause(r.others); cause != errFinished { //nolint:errorlint // it is never wrapped
			return cause
		}
		return nil
	}
	defer context.AfterFunc(r.others, func() {
		if failure() != nil {
			cancel()
		}
	})()
	var err error
	if i := slices.IndexFunc(r.plan.parts, func(part *part) bool { return part.local != nil }); i >= 0 {
		own, request := r.plan.parts[i], &clusterpb.RunGraphRequest{StepId: r.id, IsPartial: true, IsLastPartialRun: last}
		own.ask(request, feeds, isWanted)
		var response *clusterpb.RunGraphResponse
		if response, err = own.local.Run(ctx, request); err == nil {
			err = own.collect(response, values, isWanted)
		}
	}
	if err == nil && last {
		select {
		case <-r.others.Done():
		case <-ctx.Done():
			err = status.FromContext(ctx)
		}
	}
	if cause := failure(); cause != nil && (err == nil || ctx.Err() != nil) {
		err = cause
	}
	return values, err
}
