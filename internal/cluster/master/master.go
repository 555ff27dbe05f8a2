// Package master is the Master service, which runs a client's graph on the tasks of a cluster, and its client,
// which serves sessions that have a grpc:// target.
package master

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	createSession   rpc.Unary[clusterpb.CreateSessionRequest, clusterpb.CreateSessionResponse]     = rpc.MasterService + "CreateSession"
	extendSession   rpc.Unary[clusterpb.ExtendSessionRequest, clusterpb.ExtendSessionResponse]     = rpc.MasterService + "ExtendSession"
	closeSession    rpc.Unary[clusterpb.CloseSessionRequest, clusterpb.CloseSessionResponse]       = rpc.MasterService + "CloseSession"
	runStep         rpc.Unary[clusterpb.RunStepRequest, clusterpb.RunStepResponse]                 = rpc.MasterService + "RunStep"
	partialRunSetup rpc.Unary[clusterpb.PartialRunSetupRequest, clusterpb.PartialRunSetupResponse] = rpc.MasterService + "PartialRunSetup"
	makeCallable    rpc.Unary[clusterpb.MakeCallableRequest, clusterpb.MakeCallableResponse]       = rpc.MasterService + "MakeCallable"
	runCallable     rpc.Unary[clusterpb.RunCallableRequest, clusterpb.RunCallableResponse]         = rpc.MasterService + "RunCallable"
	releaseCallable rpc.Unary[clusterpb.ReleaseCallableRequest, clusterpb.ReleaseCallableResponse] = rpc.MasterService + "ReleaseCallable"
	listDevices     rpc.Unary[clusterpb.ListDevicesRequest, clusterpb.ListDevicesResponse]         = rpc.MasterService + "ListDevices"
	reset           rpc.Unary[clusterpb.ResetRequest, clusterpb.ResetResponse]                     = rpc.MasterService + "Reset"
)

// farewellTime is how long a master that stops tries to tell the other tasks that its sessions are over.
const farewellTime = time.Second

func init() {
	cluster.AddService(func(task *cluster.Task) error {
		m := &master{task: task, worker: graphworker.Of(task), sessions: map[string]*session{}}
		createSession.Handle(task.Server, m.createSession)
		closeSession.Handle(task.Server, m.closeSession)
		listDevices.Handle(task.Server, m.listDevices)
		reset.Handle(task.Server, m.reset)
		runStep.Handle(task.Server, m.runStep)
		runCallable.Handle(task.Server, m.runCallable)
		extendSession.Handle(task.Server, inSession(m, (*session).extend))
		partialRunSetup.Handle(task.Server, inSession(m, (*session).setUpPartialRun))
		makeCallable.Handle(task.Server, inSession(m, (*session).makeCallable))
		releaseCallable.Handle(task.Server, inSession(m, (*session).releaseCallable))
		task.OnStop(func() {
			ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
			defer cancel()
			_ = m.closeAll(ctx) // nobody is left to tell
		})
		return nil
	})
}

type master struct {
	task   *cluster.Task
	worker *graphworker.Worker
	recent recentRequests

	mu       sync.Mutex
	sessions map[string]*session
}

// inSession returns a handler that finds the request's session. Its context also ends when that closes.
func inSession[Request interface{ GetSessionHandle() string }, Response any](m *master,
	handle func(*session, context.Context, Request) (Response, error),
) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, request Request) (response Response, err error) {
		m.mu.Lock()
		s := m.sessions[request.GetSessionHandle()]
		if s != nil {
			s.busy.Add(1)
		}
		m.mu.Unlock()
		if s == nil {
			return response, m.noSession(request.GetSessionHandle())
		}
		defer s.busy.Done()
		s.lease.Renew(ctx)
		ctx, cancel := beforeDeadline(ctx)
		defer cancel()
		defer context.AfterFunc(s.open, cancel)()
		if response, err = handle(s, ctx, request); err != nil && s.open.Err() != nil {
			err = context.Cause(s.open)
		}
		return response, err
	}
}

// beforeDeadline returns a context that ends in time for an answer. At the deadline itself
// gRPC only resets the stream, which TensorFlow's client may report as CANCELLED.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, 50*time.Millisecond)))
}

// noSession is Aborted, on which TensorFlow's training loops make a new one.
func (m *master) noSession(handle string) error {
	return status.Errorf(status.Aborted, "%s has no session %q: it was closed, reset or abandoned, or the task has restarted", m.task.Name(), handle)
}

func (m *master) createSession(ctx context.Context, request *clusterpb.CreateSessionRequest) (*clusterpb.CreateSessionResponse, error) {
	s, err := m.newSession(ctx, request)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sessions[s.handle] = s
	s.lease = m.task.NewLease(ctx, func() {
		_, _ = m.closeSession(m.task.Context(), &clusterpb.CloseSessionRequest{SessionHandle: s.handle}) // nobody is left to tell
	})
	return &clusterpb.CreateSessionResponse{SessionHandle: s.handle}, nil
}

func (m *master) closeSession(ctx context.Context, request *clusterpb.CloseSessionRequest) (*clusterpb.CloseSessionResponse, error) {
	m.mu.Lock()
	s := m.sessions[request.SessionHandle]
	delete(m.sessions, request.SessionHandle)
	m.mu.Unlock()
	if s == nil {
		return nil, m.noSession(request.SessionHandle)
	}
	return new(clusterpb.CloseSessionResponse), s.close(ctx)
}

func (m *master) closeAll(ctx context.Context) error {
	m.mu.Lock()
	all := slices.Collect(maps.Values(m.sessions))
	clear(m.sessions)
	m.mu.Unlock()
	var errs []error
	for _, s := range all {
		errs = append(errs, s.close(ctx))
	}
	return errors.Join(errs...)
}

func (m *master) listDevices(ctx context.Context, request *clusterpb.ListDevicesRequest) (*clusterpb.ListDevicesResponse, error) {
	if request.SessionHandle != "" {
		return inSession(m, func(s *session, _ context.Context, _ *clusterpb.ListDevicesRequest) (*clusterpb.ListDevicesResponse, error) {
			return s.team.list(), nil
		})(ctx, request)
	}
	t, err := m.gather(ctx, m.task.Peers(), nil)
	if err != nil {
		return nil, err
	}
	return t.list(), nil
}

func (m *master) reset(ctx context.Context, request *clusterpb.ResetRequest) (*clusterpb.ResetResponse, error) {
	t, err := m.gather(ctx, m.task.Peers(), request.DeviceFilters)
	if err != nil {
		return nil, err
	}
	err = errors.Join(m.closeAll(ctx), m.worker.Reset(request.Container), t.eachPeer(ctx, func(ctx context.Context, peer *member) error {
		_, err := graphworker.CleanupAll.Call(ctx, peer.conn, &clusterpb.CleanupAllRequest{Container: request.Container})
		return err
	}))
	return new(clusterpb.ResetResponse), err
}

func (m *master) runStep(ctx context.Context, request *clusterpb.RunStepRequest) (response *clusterpb.RunStepResponse, err error) {
	err = m.recent.once(request.RequestId, func() (err error) {
		response, err = inSession(m, (*session).runStep)(ctx, request)
		return err
	})
	if err == nil || !request.StoreErrorsInResponseBody || ctx.Err() != nil {
		return response, err
	}
	return &clusterpb.RunStepResponse{StatusCode: int32(status.CodeOf(err)), StatusErrorMessage: rpc.Message(err)}, nil
}
