// Package graphworker runs the parts of graphs that masters give a task: the graph methods of the Worker service.
package graphworker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// The methods that a master calls.
const (
	CreateWorkerSession rpc.Unary[clusterpb.CreateWorkerSessionRequest, clusterpb.CreateWorkerSessionResponse] = rpc.WorkerService + "CreateWorkerSession"
	DeleteWorkerSession rpc.Unary[clusterpb.DeleteWorkerSessionRequest, clusterpb.DeleteWorkerSessionResponse] = rpc.WorkerService + "DeleteWorkerSession"
	RegisterGraph       rpc.Unary[clusterpb.RegisterGraphRequest, clusterpb.RegisterGraphResponse]             = rpc.WorkerService + "RegisterGraph"
	DeregisterGraph     rpc.Unary[clusterpb.DeregisterGraphRequest, clusterpb.DeregisterGraphResponse]         = rpc.WorkerService + "DeregisterGraph"
	RunGraph            rpc.Unary[clusterpb.RunGraphRequest, clusterpb.RunGraphResponse]                       = rpc.WorkerService + "RunGraph"
	CleanupGraph        rpc.Unary[clusterpb.CleanupGraphRequest, clusterpb.CleanupGraphResponse]               = rpc.WorkerService + "CleanupGraph"
	CleanupAll          rpc.Unary[clusterpb.CleanupAllRequest, clusterpb.CleanupAllResponse]                   = rpc.WorkerService + "CleanupAll"

	// logging asks for a log of transfers, when a step is traced. Runnel keeps none.
	logging rpc.Unary[clusterpb.LoggingRequest, clusterpb.LoggingResponse] = rpc.WorkerService + "Logging"
)

func init() {
	cluster.AddService(func(task *cluster.Task) error {
		w := Of(task)
		CreateWorkerSession.Handle(task.Server, w.createSession)
		DeleteWorkerSession.Handle(task.Server, w.deleteSession)
		RegisterGraph.Handle(task.Server, w.registerGraph)
		DeregisterGraph.Handle(task.Server, w.deregisterGraph)
		RunGraph.Handle(task.Server, w.runGraph)
		CleanupGraph.Handle(task.Server, func(_ context.Context, request *clusterpb.CleanupGraphRequest) (*clusterpb.CleanupGraphResponse, error) {
			w.Cleanup(request.StepId)
			return new(clusterpb.CleanupGraphResponse), nil
		})
		CleanupAll.Handle(task.Server, func(_ context.Context, request *clusterpb.CleanupAllRequest) (*clusterpb.CleanupAllResponse, error) {
			return new(clusterpb.CleanupAllResponse), w.Reset(request.Container)
		})
		logging.Handle(task.Server, func(context.Context, *clusterpb.LoggingRequest) (*clusterpb.LoggingResponse, error) {
			return new(clusterpb.LoggingResponse), nil
		})
		task.OnStop(func() { _ = w.closeSessions(func(*Session) bool { return true }) }) // nobody is left to tell
		return nil
	})
}

// Worker is one task's sessions. It is safe for concurrent use.
type Worker struct {
	task     *cluster.Task
	exchange *exchange.Exchange

	mu       sync.Mutex
	sessions map[string]*Session // that masters have created over the network; "" is for those that create none
	steps    map[int64]*stepState
}

// Of returns a task's worker.
func Of(task *cluster.Task) *Worker {
	return cluster.Part(task, func(task *cluster.Task) *Worker {
		w := &Worker{task: task, exchange: exchange.Of(task), steps: map[int64]*stepState{}}
		w.sessions = map[string]*Session{"": w.NewSession(task.Spec, task.ID, false)}
		return w
	})
}

// Reset drops the resources of some containers, or of the default one if none is named.
func (w *Worker) Reset(containers []string) error {
	if len(containers) == 0 || slices.Contains(containers, w.task.ID.Job) { // TensorFlow names the default after the job
		containers = append(slices.Clip(containers), "")
	}
	return w.task.Env.Resources.Reset(containers...)
}

func (w *Worker) createSession(ctx context.Context, request *clusterpb.CreateWorkerSessionRequest) (*clusterpb.CreateWorkerSessionResponse, error) {
	peers, err := cluster.SpecOf(request.ServerDef.GetCluster())
	if err != nil {
		return nil, err
	}
	self := cluster.TaskID{Job: request.ServerDef.GetJobName(), Index: int(request.ServerDef.GetTaskIndex())}
	if len(peers) == 0 {
		peers, self = w.task.Spec, w.task.ID
	}
	// A master that has restarted will never delete the sessions of its last life.
	_ = w.closeSessions(func(s *Session) bool { // what they fail to close is not the new session's concern
		return s.master != "" && s.master == request.MasterTask && s.incarnation != request.MasterIncarnation
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sessions[request.SessionHandle] != nil {
		return nil, status.Invalidf("a session cannot have the handle %q, which is empty or in use", request.SessionHandle)
	}
	s := w.NewSession(peers, self, request.IsolateSessionState)
	s.master, s.incarnation, w.sessions[request.SessionHandle] = request.MasterTask, request.MasterIncarnation, s
	s.lease = w.task.NewLease(ctx, func() { _ = w.closeSessions(func(other *Session) bool { return other == s }) }) // nobody is left to tell
	return new(clusterpb.CreateWorkerSessionResponse), nil
}

func (w *Worker) deleteSession(ctx context.Context, request *clusterpb.DeleteWorkerSessionRequest) (*clusterpb.DeleteWorkerSessionResponse, error) {
	gone, _ := w.session(ctx, request.SessionHandle, true) // deleting it twice is no error
	return new(clusterpb.DeleteWorkerSessionResponse), w.closeSessions(func(s *Session) bool { return s == gone && request.SessionHandle != "" })
}

func (w *Worker) closeSessions(chosen func(*Session) bool) error {
	var closing []*Session
	w.mu.Lock()
	maps.DeleteFunc(w.sessions, func(_ string, s *Session) bool {
		if chosen(s) {
			closing = append(closing, s)
		}
		return chosen(s)
	})
	w.mu.Unlock()
	var errs []error
	for _, s := range closing {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}

// session finds a session. Its absence is Aborted, on which TensorFlow's training loops make a new one.
func (w *Worker) session(ctx context.Context, handle string, created bool) (*Session, error) {
	if !created {
		handle = ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.sessions[handle]; s != nil {
		s.lease.Renew(ctx)
		return s, nil
	}
	return nil, status.Errorf(status.Aborted, "%s has no session %q: it was closed or abandoned, or the task has restarted", w.task.Name(), handle)
}

func (w *Worker) registerGraph(ctx context.Context, request *clusterpb.RegisterGraphRequest) (*clusterpb.RegisterGraphResponse, error) {
	s, err := w.session(ctx, request.SessionHandle, request.CreateWorkerSessionCalled)
	if err != nil {
		return nil, err
	}
	g, err := s.NewGraph(request.GraphDef)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.task.Name(), err)
	}
	handle := cluster.NewHandle()
	s.graphs.Store(handle, g)
	return &clusterpb.RegisterGraphResponse{GraphHandle: handle}, nil
}

func (w *Worker) deregisterGraph(ctx context.Context, request *clusterpb.DeregisterGraphRequest) (*clusterpb.DeregisterGraphResponse, error) {
	s, err := w.session(ctx, request.SessionHandle, request.CreateWorkerSessionCalled)
	if err != nil {
		return nil, err
	}
	if _, found := s.graphs.LoadAndDelete(request.GraphHandle); !found {
		return nil, w.noGraph(request.GraphHandle)
	}
	return new(clusterpb.DeregisterGraphResponse), nil
}

func (w *Worker) noGraph(handle string) error {
	return status.Errorf(status.Aborted, "%s has no graph %q: it was deregistered, or the task has restarted", w.task.Name(), handle)
}

func (w *Worker) runGraph(ctx context.Context, request *clusterpb.RunGraphRequest) (*clusterpb.RunGraphResponse, error) {
	response, err := w.runRegistered(ctx, request)
	if err == nil || !request.StoreErrorsInResponseBody || ctx.Err() != nil {
		return response, err
	}
	return &clusterpb.RunGraphResponse{StatusCode: int32(status.CodeOf(err)), StatusErrorMessage: rpc.Message(err)}, nil
}

func (w *Worker) runRegistered(ctx context.Context, request *clusterpb.RunGraphRequest) (*clusterpb.RunGraphResponse, error) {
	s, err := w.session(ctx, request.SessionHandle, request.CreateWorkerSessionCalled)
	if err != nil {
		return nil, err
	}
	g, found := s.graphs.Load(request.GraphHandle)
	if !found {
		return nil, w.noGraph(request.GraphHandle)
	}
	return g.(*Graph).Run(ctx, request)
}
