// Package partition splits a graph over the devices of a cluster, as TensorFlow's master does.
//
// It places each node, lowers the calls, branches and loops that span devices to v1 control flow,
// and cuts each edge between two devices into a _Send and a _Recv. The parts run under any
// executor that speaks TensorFlow's protocol.
package partition

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Splitter splits the runs of one graph, and keeps each resource on the device that it first got.
// It is safe for concurrent use.
type Splitter struct {
	graph   *graph.Graph
	devices *devices
	limits  limits.Set

	mu        sync.Mutex
	all       []*pb.NodeDef
	surveyed  int                // how many of all have been placed together
	residents map[string]*device // where each resource lives, by the name of its node
}

// New returns a splitter for g, which may grow.
func New(g *graph.Graph, cluster Cluster) (*Splitter, error) {
	devices, err := newDevices(cluster)
	if err != nil {
		return nil, err
	}
	return &Splitter{graph: g, devices: devices, limits: cluster.Limits, residents: map[string]*device{}}, nil
}

// Add announces nodes of the main graph. They all have a say in where its resources live, whichever a run needs.
func (s *Splitter) Add(nodes []*pb.NodeDef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, nodes...)
}

// Split returns the parts of a run, one for each task that has work. Each feed goes straight to the
// devices that use it, and each fetch stays where it is made, unless through names a device for both to pass.
func (s *Splitter) Split(ctx context.Context, request graph.Request, through string) (parts []*Part, err error) {
	defer status.Recover(&err)
	defs, err := s.graph.Select(request)
	if err != nil {
		return nil, err
	}
	gateway, err := s.devices.optional(through)
	if err != nil {
		return nil, err
	}
	w := newWork(ctx, s.graph, s.devices, s.limits)
	if err := w.loadRequest(defs, request, gateway); err != nil {
		return nil, err
	}
	if err := s.settleResources(w); err != nil {
		return nil, err
	}
	return w.split()
}

// settleResources fixes the devices of a run's resources.
func (s *Splitter) settleResources(w *work) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fix := func(nodes []*node) {
		for _, n := range nodes {
			n.fixed = cmp.Or(n.fixed, s.residents[n.name])
		}
	}
	if s.surveyed < len(s.all) {
		nodes, err := newWork(w.ctx, s.graph, s.devices, s.limits).loadAll(s.all)
		if err != nil {
			return err
		}
		s.surveyed = len(s.all)
		fix(nodes)
		s.devices.place(nodes)
		for _, n := range nodes {
			if n.makesResource() && n.failure == nil {
				s.residents[n.name] = n.device
			}
		}
	}
	fix(w.nodes)
	return nil
}

// SplitFunction returns the parts of one call of a function of g. Their feeds are its arguments and their fetches
// its results. args and results name a device for each: an empty or missing name leaves it free, as in Split.
func SplitFunction(ctx context.Context, g *graph.Graph, cluster Cluster, callee *pb.NameAttrList, args, results []string) (parts []*Part, err error) {
	defer status.Recover(&err)
	devices, err := newDevices(cluster)
	if err != nil {
		return nil, err
	}
	signature, err := g.Bind(callee.GetName(), callee.GetName(), callee.GetAttr())
	if err != nil {
		return nil, err
	}
	ends := make([]*device, len(signature.InTypes)+len(signature.OutTypes))
	for i, name := range slices.Concat(padded(args, len(signature.InTypes)), padded(results, len(signature.OutTypes))) {
		if ends[i], err = devices.optional(name); err != nil {
			return nil, err
		}
	}
	w := newWork(ctx, g, devices, cluster.Limits)
	var feeds []value
	for i, name := range signature.InputArgs() {
		feeds = append(feeds, w.addFeed(i, name, signature.InTypes[i], ends[i]))
	}
	body, err := site{work: w, near: devices.home}.inline(callee, feeds, nil)
	if err != nil {
		return nil, err
	}
	for i, result := range body.results {
		w.addFetch(result, ends[len(feeds)+i])
	}
	w.targets = append(w.targets, body.effects...)
	return w.split()
}

func padded(names []string, count int) []string {
	all := make([]string, count)
	copy(all, names)
	return all
}

// split does all that follows loading.
func (w *work) split() ([]*Part, error) {
	if err := w.placeAndLower(); err != nil {
		return nil, err
	}
	if err := w.spread(); err != nil {
		return nil, err
	}
	if err := w.findFrames(); err != nil {
		return nil, err
	}
	if err := w.cut(); err != nil {
		return nil, err
	}
	parts := w.parts()
	slices.SortFunc(parts, func(a, b *Part) int { return strings.Compare(a.Task, b.Task) })
	return parts, nil
}
