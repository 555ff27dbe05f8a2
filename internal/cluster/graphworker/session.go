package graphworker

import (
	"context"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/status"
)

// Session is what one session of a master has on this task. It is safe for concurrent use.
type Session struct {
	worker *Worker
	peers  cluster.Peers
	env    *kernel.Env
	// container holds the resources that have no shared name, which other sessions must not see.
	container string
	graphs    sync.Map // of *Graph, by handle

	// These are for a session that a master has created over the network.
	master      string
	incarnation int64
	lease       *cluster.Lease

	open   context.Context //nolint:containedctx // its end is how Close stops the runs in flight
	cancel context.CancelCauseFunc
	runs   sync.RWMutex // each run holds it for reading
}

// NewSession returns a session, which the caller must close. An isolated one shares no resource with any other.
func (w *Worker) NewSession(spec cluster.Spec, self cluster.TaskID, isolated bool) *Session {
	peers := cluster.Peers{Self: self, Spec: spec, Connections: w.task.NewConnections()}
	s := &Session{worker: w, peers: peers, env: w.task.Env, container: "session-" + cluster.NewHandle()}
	if isolated {
		env := *s.env
		env.Resources, s.env = collective.Isolated(env.Resources), &env
	}
	s.open, s.cancel = context.WithCancelCause(w.task.Context())
	return s
}

// Peers returns the session's cluster, whose connections close with it.
func (s *Session) Peers() cluster.Peers { return s.peers }

// Close stops the session's runs, and frees their tensors and the resources that are its own.
func (s *Session) Close() error {
	s.cancel(status.Errorf(status.Canceled, "the session is closed"))
	s.runs.Lock()
	s.runs.Unlock() //nolint:staticcheck // taking it was the wait
	s.worker.cleanupSession(s)
	s.lease.Cancel()
	s.peers.Close()
	if s.env != s.worker.task.Env {
		return s.env.Resources.Close()
	}
	return s.env.Resources.Reset(s.container)
}

func (s *Session) openStep(id int64) *exchange.Step {
	return s.worker.exchange.Open(id, s.peers)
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
