package master

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// session is a client's graph, and what the tasks have of it.
type session struct {
	master   *master
	handle   string
	config   *pb.ConfigProto
	team     team
	local    *graphworker.Session
	graph    *graph.Graph
	splitter *partition.Splitter
	lease    *cluster.Lease

	open   context.Context //nolint:containedctx // its end is how close stops the calls in flight
	cancel context.CancelCauseFunc
	busy   sync.WaitGroup // calls in flight, and what they have left running

	mu         sync.Mutex
	version    int64
	producer   *pb.VersionDef
	plans      map[string]*plan
	callables  map[int64]callable
	lastHandle int64
	partials   map[string]*partialRun
}

func (m *master) newSession(ctx context.Context, request *clusterpb.CreateSessionRequest) (*session, error) {
	s := &session{
		master: m, handle: cluster.NewHandle(), config: new(pb.ConfigProto),
		plans: map[string]*plan{}, callables: map[int64]callable{}, partials: map[string]*partialRun{},
	}
	proto.Merge(s.config, m.task.Def.DefaultSessionConfig)
	proto.Merge(s.config, request.Config)
	spec, self, err := m.clusterOf(s.config, request.Target)
	if err != nil {
		return nil, err
	}
	ownCluster := s.config.ClusterDef != nil
	isolated := s.config.IsolateSessionState || ownCluster // whose devices are not those of other sessions
	s.local = m.worker.NewSession(spec, self, isolated)
	s.open, s.cancel = context.WithCancelCause(m.task.Context())
	if err := s.load(ctx, request.GraphDef); err != nil {
		s.cancel(err)
		_ = s.local.Close() // it has nothing yet but connections
		return nil, err
	}
	err = s.team.eachPeer(ctx, func(ctx context.Context, peer *member) error {
		server := &clusterpb.ServerDef{Protocol: "grpc", JobName: peer.id.Job, TaskIndex: int32(peer.id.Index), Cluster: s.config.ClusterDef}
		_, err := graphworker.CreateWorkerSession.Call(ctx, peer.conn, &clusterpb.CreateWorkerSessionRequest{
			SessionHandle: s.handle, ServerDef: server, IsolateSessionState: isolated,
			MasterTask: m.task.Name(), MasterIncarnation: int64(m.task.Devices[0].Incarnation),
		})
		return err
	})
	if err != nil {
		_ = s.close(m.task.Context()) // the first error says more
		return nil, err
	}
	return s, nil
}

// load finds the session's devices, and takes its first graph.
func (s *session) load(ctx context.Context, def *pb.GraphDef) (err error) {
	if s.team, err = s.master.gather(ctx, s.local.Peers(), s.config.DeviceFilters); err != nil {
		return err
	}
	if s.graph, err = graph.New(&pb.GraphDef{Versions: def.GetVersions()}); err != nil {
		return err
	}
	if s.splitter, err = partition.New(s.graph, s.devices()); err != nil {
		return err
	}
	return s.add(def)
}

// clusterOf returns a session's cluster and the master's place in it. A configuration may bring its own.
func (m *master) clusterOf(config *pb.ConfigProto, target string) (cluster.Spec, cluster.TaskID, error) {
	if config.ClusterDef == nil {
		return m.task.Spec, m.task.ID, nil
	}
	spec, err := cluster.SpecOf(config.ClusterDef)
	if err != nil {
		return nil, cluster.TaskID{}, err
	}
	for _, id := range spec.Tasks() {
		if spec[id] == strings.TrimPrefix(target, scheme+"://") {
			return spec, id, nil
		}
	}
	return nil, cluster.TaskID{}, status.Invalidf("the session's cluster_def must have a task at its target, %q", target)
}

func (s *session) devices() partition.Cluster {
	devices := partition.Cluster{Home: s.team[0].devices[0].Name, Soft: s.config.AllowSoftPlacement, Limits: s.master.task.Env.Limits}
	for _, task := range s.team {
		for _, device := range task.devices {
			devices.Devices = append(devices.Devices, partition.Device{Name: device.Name, Incarnation: device.Incarnation})
		}
	}
	return devices
}

func (s *session) extend(_ context.Context, request *clusterpb.ExtendSessionRequest) (*clusterpb.ExtendSessionResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.CurrentGraphVersion != s.version {
		return nil, status.Errorf(status.Aborted, "the session's graph is at version %d, not %d", s.version, request.CurrentGraphVersion)
	}
	if err := s.add(request.GraphDef); err != nil {
		return nil, err
	}
	s.version++
	return &clusterpb.ExtendSessionResponse{NewGraphVersion: s.version}, nil
}

// add takes all of def's nodes, or none. Clients send the whole library each time.
func (s *session) add(def *pb.GraphDef) error {
	added := make(map[string]bool, len(def.GetNode()))
	for _, n := range def.GetNode() {
		if added[n.Name] || s.graph.Node(n.Name) != nil {
			return status.Invalidf("two nodes are named %q", n.Name)
		}
		added[n.Name] = true
	}
	var functions []*pb.FunctionDef
	for _, function := range def.GetLibrary().GetFunction() {
		if s.graph.Function(function.GetSignature().GetName()) == nil {
			functions = append(functions, function)
		}
	}
	if def.GetVersions() != nil {
		s.producer = def.Versions
	}
	s.graph.Put(def.GetNode(), functions)
	s.splitter.Add(def.GetNode())
	return nil
}

// close must follow the session's removal from its master. A task that cannot be told has lost the session anyway.
func (s *session) close(ctx context.Context) error {
	s.cancel(status.Errorf(status.Canceled, "the session is closed"))
	s.lease.Cancel()
	s.busy.Wait()
	_ = s.team.eachPeer(ctx, func(ctx context.Context, peer *member) error {
		_, _ = graphworker.DeleteWorkerSession.Call(ctx, peer.conn, &clusterpb.DeleteWorkerSessionRequest{SessionHandle: s.handle})
		return nil
	})
	return s.local.Close()
}
