package construct

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Master is a session in another process. Extend comes first, though Reset and Close need none. It is never
// called twice at once; all else is safe for concurrent use.
type Master interface {
	// Extend adds nodes and functions. The library may repeat what was added before.
	Extend(ctx context.Context, def *pb.GraphDef) error
	// Run runs the graph, or one step of a partial run.
	Run(ctx context.Context, request graph.Request, partialRun string, options *pb.RunOptions, feeds, results []*tensor.Tensor) (*pb.RunMetadata, error)
	SetUpPartialRun(ctx context.Context, request graph.Request) (handle string, err error)
	Devices(ctx context.Context) ([]Device, error)
	// Reset closes all of the master's sessions, and drops the resources of some containers from its cluster.
	Reset(ctx context.Context, containers []string) error
	Close() error
}

// Dialer returns the master at an address, without waiting for it.
type Dialer func(address string, config *pb.ConfigProto) (Master, error)

var dialers = map[string]Dialer{}

// RegisterTarget turns on the session targets of the form SCHEME://ADDRESS. It is for init functions.
func RegisterTarget(scheme string, dial Dialer) { dialers[scheme] = dial }

func dialerFor(target string, config *pb.ConfigProto) (func() (Master, error), error) {
	scheme, address, _ := strings.Cut(target, "://")
	switch dial := dialers[scheme]; {
	case dial != nil && address != "":
		return func() (Master, error) { return dial(address, config) }, nil
	case dial == nil && scheme == "grpc":
		return nil, status.Errorf(status.NotFound, "the target %q needs a program that imports github.com/runnel-ml/runnel/cluster", target)
	}
	return nil, status.Errorf(status.NotFound, "no kind of session serves the target %q", target)
}

// remote keeps a master up to date with a graph.
type remote struct {
	Master
	graph  *Graph
	closed atomic.Bool

	turn    chan struct{} // a lock whose waiters can give up
	created bool
	sent    progress
	changed []*Node // since they were sent
}

// catchUp sends what is new, and fails if request needs a node that has changed since it was sent.
func (r *remote) catchUp(ctx context.Context, request Request) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return status.FromContext(ctx)
	}
	if def, now := r.news(); def != nil {
		if err := r.Extend(ctx, def); err != nil {
			return err
		}
		r.created, r.sent = true, now
	}
	if len(r.changed) == 0 {
		return nil
	}
	r.graph.mu.Lock()
	defer r.graph.mu.Unlock()
	stale := downstream(r.changed)
	for _, n := range append(mapSlice(request.Fetches, producer), request.Targets...) {
		if stale[n] {
			return status.Errorf(status.FailedPrecondition, "%q, or a node that it needs, has changed since the master was given it: make a new session", n.name)
		}
	}
	return nil
}

// news returns what the master lacks, or nil, and how much it will have after that.
func (r *remote) news() (*pb.GraphDef, progress) {
	g := r.graph
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.edited[r.sent.edits:] {
		if n.index < r.sent.nodes && !slices.Contains(r.changed, n) {
			r.changed = append(r.changed, n)
		}
	}
	r.sent.edits = len(g.edited)
	now := progress{nodes: len(g.nodes), edits: len(g.edited)}
	if r.created && now == r.sent {
		return nil, now
	}
	return &pb.GraphDef{Node: mapSlice(g.nodes[r.sent.nodes:], (*Node).fullDef), Library: g.library.def(), Versions: g.versions}, now
}

// call brings the master up to date for a request, and then calls act with its names.
func (s *Session) call(ctx context.Context, request Request, act func(context.Context, graph.Request) error) error {
	return s.whileOpen(ctx, func(ctx context.Context) error {
		if err := s.remote.catchUp(ctx, request); err != nil {
			return err
		}
		var names graph.Request
		names.Feeds, names.Fetches, names.Targets = request.names()
		return act(ctx, names)
	})
}

func (s *Session) runRemotely(ctx context.Context, request Request, partialRun string, options *pb.RunOptions, feeds, results []*tensor.Tensor) (metadata *pb.RunMetadata, err error) {
	if len(feeds) != len(request.Feeds) || len(results) != len(request.Fetches) || slices.Contains(feeds, nil) {
		return nil, status.Invalidf("expected %d feeds and %d results, each with a value", len(request.Feeds), len(request.Fetches))
	}
	if partialRun == "" { // a step of one may only feed, and PartialRun has checked it
		if err := request.check(s.graph); err != nil {
			return nil, err
		}
	}
	err = s.call(ctx, request, func(ctx context.Context, names graph.Request) (err error) {
		metadata, err = s.remote.Run(ctx, names, partialRun, options, feeds, results)
		return err
	})
	return metadata, err
}

// close waits for an Extend in flight, which the end of the session's context has stopped.
func (r *remote) close() error {
	if r.closed.Swap(true) {
		return nil
	}
	r.turn <- struct{}{}
	return r.Close()
}

func (s *Session) newRemotePartialRun(request Request) (*PartialRun, error) {
	if err := request.check(s.graph); err != nil {
		return nil, err
	}
	p := &PartialRun{session: s, unfed: setOf(request.Feeds), unfetched: setOf(request.Fetches), targets: slices.Clone(request.Targets)}
	return p, s.call(s.open, request, func(ctx context.Context, names graph.Request) (err error) {
		p.handle, err = s.remote.SetUpPartialRun(ctx, names)
		return err
	})
}

// runRemotely is PartialRun.Run on a master, where each target runs as soon as it can.
func (p *PartialRun) runRemotely(ctx context.Context, step Request, feeds, results []*tensor.Tensor) error {
	if _, err := p.session.runRemotely(ctx, step, p.handle, nil, feeds, results); err != nil {
		return err
	}
	for _, o := range step.Feeds {
		delete(p.unfed, o)
	}
	for _, o := range step.Fetches {
		delete(p.unfetched, o)
	}
	p.over = len(p.unfed)+len(p.unfetched) == 0
	return nil
}
