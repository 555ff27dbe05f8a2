package master

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxPlans bounds the plans that a session keeps, unless they are all in use.
const maxPlans = 1024

// plan is one set of feeds, fetches and targets, split and registered with the tasks.
type plan struct {
	session   *session
	request   graph.Request
	feedTypes []tensor.DType
	parts     []*part
	users     int // guarded by the session's lock; its cache is one
}

// part is what one task has of a plan. Feeds and fetches travel in the call that runs it.
type part struct {
	task           *member
	local          *graphworker.Graph
	handle         string // on another task
	feeds, fetches []end
}

// end is the key of a plan's feed or fetch.
type end struct {
	index int
	key   string
}

func planKey(request graph.Request, partial bool) []byte {
	key := make([]byte, 1, 128)
	if partial {
		key[0] = 1
	}
	for _, names := range [...][]string{request.Feeds, request.Fetches, request.Targets} {
		key = binary.AppendUvarint(key, uint64(len(names)))
		for _, name := range names {
			key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
		}
	}
	return key
}

// plan returns a plan, which the caller must release. The feeds and fetches of a partial one pass through the master's task.
func (s *session) plan(ctx context.Context, request graph.Request, partial bool) (*plan, error) {
	key := planKey(request, partial)
	s.mu.Lock()
	p, producer := s.plans[string(key)], s.producer
	if p != nil {
		p.users++
	}
	s.mu.Unlock()
	if p != nil {
		return p, nil
	}
	p = &plan{session: s, request: request, users: 1}
	if err := p.register(ctx, producer, partial); err != nil {
		s.release(p)
		return nil, err
	}
	if evicted := s.remember(string(key), p); evicted != nil {
		s.release(evicted)
	}
	return p, nil
}

// remember caches a plan, and returns the one that has made room for it.
func (s *session) remember(key string, p *plan) (evicted *plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if evicted = s.plans[key]; evicted == nil && len(s.plans) >= maxPlans {
		for other, cached := range s.plans {
			delete(s.plans, other)
			evicted = cached
			break
		}
	}
	s.plans[key] = p
	p.users++
	return evicted
}

func (s *session) release(p *plan) {
	s.mu.Lock()
	p.users--
	unused := p.users == 0
	s.mu.Unlock()
	for _, part := range p.parts {
		if unused && part.handle != "" {
			s.busy.Go(func() { // if this fails, the graph goes with the session
				_, _ = graphworker.DeregisterGraph.Call(s.open, part.task.conn,
					&clusterpb.DeregisterGraphRequest{SessionHandle: s.handle, CreateWorkerSessionCalled: true, GraphHandle: part.handle})
			})
		}
	}
}

func (p *plan) register(ctx context.Context, producer *pb.VersionDef, partial bool) error {
	s, gateway := p.session, ""
	if partial {
		gateway = s.team[0].devices[0].Name
	}
	pieces, err := s.splitter.Split(ctx, p.request, gateway)
	if err != nil {
		return err
	}
	for _, name := range p.request.Feeds {
		dtype, _, err := s.graph.Describe(name)
		if err != nil {
			return err
		}
		p.feedTypes = append(p.feedTypes, dtype)
	}
	for _, piece := range pieces {
		p.parts = append(p.parts, &part{task: s.team.find(piece.Task)})
	}
	return cluster.Together(ctx, p.parts, func(ctx context.Context, i int, part *part) error {
		def, err := part.describe(pieces[i], producer)
		if err != nil {
			return err
		}
		if part.task.conn == nil {
			part.local, err = s.local.NewGraph(def)
			return err
		}
		response, err := graphworker.RegisterGraph.Call(ctx, part.task.conn, &clusterpb.RegisterGraphRequest{
			SessionHandle: s.handle, CreateWorkerSessionCalled: true, GraphDef: def, GraphOptions: s.config.GraphOptions, ConfigProto: s.config,
			CollectiveGraphKey: collectiveGraphKey(def),
		})
		part.handle = response.GetGraphHandle()
		return err
	})
}

// describe returns a part's graph as the Worker service takes it, with a transfer for each feed and fetch.
func (p *part) describe(piece *partition.Part, producer *pb.VersionDef) (*pb.GraphDef, error) {
	def := &pb.GraphDef{Node: slices.Clone(piece.Nodes), Library: &pb.FunctionDefLibrary{Function: piece.Functions}, Versions: producer}
	positions := make(map[string]int, len(def.Node))
	for i, n := range def.Node {
		positions[n.Name] = i
	}
	for _, feed := range piece.Feeds {
		name, _ := graph.ParseName(feed.Tensor)
		n, key, err := clientTransfer("_Recv", "tensor_type", name, feed)
		if err != nil {
			return nil, err
		}
		def.Node[positions[name]], p.feeds = n, append(p.feeds, end{feed.Index, key})
	}
	unique := cluster.NewHandle() // TensorFlow would take a name that it has seen for the same node
	for _, fetch := range piece.Fetches {
		name, _ := graph.ParseName(fetch.Tensor)
		n, key, err := clientTransfer("_Send", "T", fmt.Sprintf("%s/fetched_%d_%s", name, fetch.Index, unique), fetch)
		if err != nil {
			return nil, err
		}
		n.Input = []string{fetch.Tensor}
		def.Node, p.fetches = append(def.Node, n), append(p.fetches, end{fetch.Index, key})
	}
	return def, nil
}

// clientTransfer returns a _Send or a _Recv whose other end is the master, and its key.
func clientTransfer(op, typeAttr, name string, at partition.End) (*pb.NodeDef, string, error) {
	key := rendezvous.Key{Source: at.Device.Name, Incarnation: at.Device.Incarnation, Target: at.Device.Name, Name: name}
	attrs, err := opdef.Values{
		typeAttr: at.DType, "tensor_name": key.Name, "client_terminated": true,
		"send_device": key.Source, "send_device_incarnation": int64(key.Incarnation), "recv_device": key.Target,
	}.Encode()
	return &pb.NodeDef{Name: name, Op: op, Device: at.Device.Name, Attr: attrs}, key.String(), err
}
