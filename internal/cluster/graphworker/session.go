package graphworker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Session is what one session of a master has on this task. It is safe for concurrent use.
type Session struct {
	worker *Worker
	peers  cluster.Spec
	self   cluster.TaskID // the task's name among peers
	env    *kernel.Env
	// container holds the resources that have no shared name, which other sessions must not see.
	container string
	graphs    sync.Map // of *Graph, by handle

	master      string
	incarnation int64

	open   context.Context //nolint:containedctx // its end is how Close stops the runs in flight
	cancel context.CancelCauseFunc
	runs   sync.RWMutex // each run holds it for reading
}

// NewSession returns a session, which the caller must close. An isolated one shares no resource with any other.
func (w *Worker) NewSession(peers cluster.Spec, self cluster.TaskID, isolated bool) *Session {
	s := &Session{worker: w, peers: peers, self: self, env: w.task.Env, container: fmt.Sprintf("session-%016x", cluster.NewID())}
	if isolated {
		env := *s.env
		env.Resources, s.env = collective.Isolated(env.Resources), &env
	}
	s.open, s.cancel = context.WithCancelCause(w.task.Context())
	return s
}

// Close stops the session's runs, and frees their tensors and the resources that are its own.
func (s *Session) Close() error {
	s.cancel(status.Errorf(status.Canceled, "the session is closed"))
	s.runs.Lock()
	s.runs.Unlock() //nolint:staticcheck // taking it was the wait
	s.worker.cleanupSession(s)
	if s.env != s.worker.task.Env {
		return s.env.Resources.Close()
	}
	return s.env.Resources.Reset(s.container)
}

func (s *Session) openStep(id int64) *exchange.Step {
	return s.worker.exchange.OpenAs(s.self, id, s.peers)
}

// use calls run with a context that also ends when the session closes, which waits for it.
func (s *Session) use(ctx context.Context, run func(context.Context) error) error {
	s.runs.RLock()
	defer s.runs.RUnlock()
	if s.open.Err() != nil {
		return context.Cause(s.open)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	err := run(ctx)
	if err != nil && s.open.Err() != nil {
		return context.Cause(s.open)
	}
	return err
}

// privatized returns def with the state that TensorFlow keeps in a node's kernel moved to the session's container.
func (s *Session) privatized(def *pb.GraphDef) *pb.GraphDef {
	private := &pb.GraphDef{Node: s.privatizedNodes(unfuse.RestoreConcats(def.GetNode())), Library: new(pb.FunctionDefLibrary), Versions: def.GetVersions()}
	for _, function := range def.GetLibrary().GetFunction() {
		if slices.ContainsFunc(function.GetNodeDef(), hasPrivateState) {
			function = proto.CloneOf(function)
			function.NodeDef = s.privatizedNodes(function.NodeDef)
		}
		private.Library.Function = append(private.Library.Function, function)
	}
	return private
}

func (s *Session) privatizedNodes(nodes []*pb.NodeDef) []*pb.NodeDef {
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if hasPrivateState(n) {
			attrs := map[string]*pb.AttrValue{}
			maps.Copy(attrs, n.Attr)
			attrs["container"] = &pb.AttrValue{Value: &pb.AttrValue_S{S: []byte(s.container)}}
			nodes[i] = &pb.NodeDef{Name: n.Name, Op: n.Op, Input: n.Input, Device: n.Device, Attr: attrs}
		}
	}
	return nodes
}

// hasPrivateState reports whether a node is a random op, or makes a resource that it does not share.
func hasPrivateState(n *pb.NodeDef) bool {
	if op := n.GetOp(); op == "VarHandleOp" || op == "VariableV2" || op == "Variable" { // shared under the node's name
		return false
	}
	return len(n.GetAttr()["shared_name"].GetS()) == 0 && !n.GetAttr()["use_node_name_sharing"].GetB() &&
		slices.ContainsFunc(opdef.Lookup(n.GetOp()).GetAttr(), func(attr *pb.OpDef_AttrDef) bool {
			return attr.Name == "shared_name" || attr.Name == "seed2"
		})
}
