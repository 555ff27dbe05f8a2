package coordination

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	disconnected = wire.CoordinatedTaskState_TASKSTATE_DISCONNECTED
	connected    = wire.CoordinatedTaskState_TASKSTATE_CONNECTED
	failed       = wire.CoordinatedTaskState_TASKSTATE_ERROR

	startBarrier    = "(all tasks have started)"
	shutdownBarrier = "(all tasks are shutting down)"
)

// leader is the service. mu guards all that changes in it, in its members and in its barriers.
type leader struct {
	settings
	task        *cluster.Task
	incarnation uint64
	ids         []cluster.TaskID
	background  sync.WaitGroup

	mu        sync.Mutex
	members   map[cluster.TaskID]*member
	barriers  map[string]*barrier
	rollCalls []*rollCall
	alarm     *alarm
}

// member is what the leader knows of a task.
type member struct {
	id          cluster.TaskID
	state       wire.CoordinatedTaskState
	incarnation uint64
	devices     []*anypb.Any
	err         error // why it failed
	reported    bool  // it said so itself
	beat        chan struct{}
	unwatch     context.CancelFunc
}

// Serve makes a task the leader, if its configuration says that it is.
func Serve(task *cluster.Task) error {
	if !Enabled(task) {
		return nil
	}
	s, err := settingsOf(task)
	if err != nil || s.leader != task.ID {
		return err
	}
	ids, err := s.tasks(task.Spec)
	if err == nil {
		cluster.Part(task, func(task *cluster.Task) *leader { return newLeader(task, s, ids) })
	}
	return err
}

// tasks returns those that are coordinated, in order.
func (s settings) tasks(spec cluster.Spec) ([]cluster.TaskID, error) {
	if len(s.CoordinatedJobList) == 0 {
		return spec.Tasks(), nil
	}
	ids := cluster.Spec{}
	for _, job := range s.CoordinatedJobList {
		if len(ids)+int(job.NumTasks) > cluster.MaxTasks {
			return nil, status.Invalidf("the coordination service can have at most %d tasks", cluster.MaxTasks)
		}
		for index := range int(job.NumTasks) {
			ids[cluster.TaskID{Job: job.Name, Index: index}] = ""
		}
	}
	return slices.SortedFunc(maps.Keys(ids), cluster.TaskID.Compare), nil
}

func newLeader(task *cluster.Task, s settings, ids []cluster.TaskID) *leader {
	l := &leader{
		settings: s, task: task, incarnation: cluster.NewID(), ids: ids,
		members: map[cluster.TaskID]*member{}, barriers: map[string]*barrier{}, alarm: newAlarm(),
	}
	for _, id := range ids {
		l.members[id] = &member{id: id, state: disconnected, unwatch: func() {}}
	}
	serveStore(task.Server)
	serveLocked(l, registerTask, l.register)
	serveLocked(l, heartbeat, l.heartbeat)
	serveLocked(l, waitForAllTasks, l.waitForAll)
	serveLocked(l, shutdownTask, l.shutdown)
	serveLocked(l, resetTask, l.reset)
	serveLocked(l, reportErrorToService, l.reportError)
	serveLocked(l, pollForError, l.pollForError)
	serveLocked(l, getTaskState, l.taskStates)
	serveLocked(l, getAliveTasks, l.aliveTasks)
	serveLocked(l, waitAtBarrier, l.barrier)
	serveLocked(l, cancelBarrier, l.cancelBarrier)
	task.OnStop(l.stop)
	return l
}

// serveLocked runs a handler under the leader's lock, which it gives up only in await.
func serveLocked[Request, Response any](l *leader, method rpc.Unary[Request, Response], handler func(context.Context, *Request) (*Response, error)) {
	method.Handle(l.task.Server, func(ctx context.Context, request *Request) (*Response, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		return handler(ctx, request)
	})
}

func (l *leader) await(ctx context.Context, event <-chan struct{}) (happened bool) {
	l.mu.Unlock()
	defer l.mu.Lock()
	return cluster.Await(ctx, event)
}

func (l *leader) stop() {
	l.background.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.barriers {
		b.timer.Stop()
	}
}

func (l *leader) member(task *wire.CoordinatedTask) (*member, error) {
	if m := l.members[idOf(task)]; m != nil {
		return m, nil
	}
	return nil, errorf(status.InvalidArgument, "%v is not one of the tasks that %v coordinates", idOf(task), l.task.ID)
}

func (l *leader) connectedMember(task *wire.CoordinatedTask) (*member, error) {
	m, err := l.member(task)
	switch {
	case err != nil:
		return nil, err
	case m.state == failed:
		return nil, errorf(status.Aborted, "%v is marked as failed: %v", m.id, m.err)
	case m.state == disconnected:
		return nil, errorf(status.FailedPrecondition, "%v is not registered with %v, which may have restarted", m.id, l.task.ID)
	}
	return m, nil
}

// recoverable reports whether the others carry on when a task fails.
func (l *leader) recoverable(m *member) bool { return slices.Contains(l.RecoverableJobs, m.id.Job) }

func (l *leader) register(_ context.Context, request *wire.RegisterTaskRequest) (*wire.RegisterTaskResponse, error) {
	m, err := l.member(request.SourceTask)
	if err != nil {
		return nil, err
	}
	if m.state == connected && m.incarnation != request.Incarnation {
		l.fail(m, errorf(status.Unavailable, "%v has restarted", m.id))
	}
	if m.state == failed && !l.recoverable(m) && (!l.AllowNewIncarnationToReconnect || !errors.Is(m.err, status.Unavailable)) {
		return nil, errorf(status.Aborted, "%v cannot register until %v restarts, since it has failed: %v", m.id, l.task.ID, m.err)
	}
	if m.state != connected {
		m.state, m.incarnation, m.err, m.reported = connected, request.Incarnation, nil, false
		l.watch(m)
	}
	return &wire.RegisterTaskResponse{LeaderIncarnation: l.incarnation}, nil
}

func (l *leader) heartbeat(_ context.Context, request *wire.HeartbeatRequest) (*wire.HeartbeatResponse, error) {
	m, err := l.connectedMember(request.SourceTask)
	if err != nil {
		return nil, err
	}
	if m.incarnation != request.Incarnation {
		l.fail(m, errorf(status.Aborted, "%v sent a heartbeat from another process than the one that registered", m.id))
		return nil, m.err
	}
	select {
	case m.beat <- struct{}{}:
	default:
	}
	return &wire.HeartbeatResponse{LeaderIncarnation: l.incarnation}, nil
}

func (l *leader) waitForAll(ctx context.Context, request *wire.WaitForAllTasksRequest) (*wire.WaitForAllTasksResponse, error) {
	m, err := l.connectedMember(request.SourceTask)
	if err != nil {
		return nil, err
	}
	m.devices = request.DeviceInfo.GetDevice()
	// A task that has started anew is not let into a cluster that is about to do the same.
	if err := l.firstFailure(l.ids); err != nil {
		return nil, err
	}
	if err := l.meet(ctx, startBarrier, 0, m, l.ids, l.registerTimeout); err != nil {
		return nil, err
	}
	devices := new(wire.DeviceInfo)
	for _, id := range l.ids {
		devices.Device = append(devices.Device, l.members[id].devices...)
	}
	return &wire.WaitForAllTasksResponse{LeaderIncarnation: l.incarnation, DeviceInfo: devices}, nil
}

func (l *leader) shutdown(ctx context.Context, request *wire.ShutdownTaskRequest) (*wire.ShutdownTaskResponse, error) {
	m, err := l.connectedMember(request.SourceTask)
	if err != nil {
		return nil, err
	}
	if l.shutdownTimeout > 0 && !l.recoverable(m) {
		staying := slices.DeleteFunc(slices.Clone(l.ids), func(id cluster.TaskID) bool { return l.recoverable(l.members[id]) })
		if err = l.meet(ctx, shutdownBarrier, 0, m, staying, l.shutdownTimeout); err != nil {
			l.fail(m, err)
			return nil, err
		}
	}
	l.disconnect(m)
	return new(wire.ShutdownTaskResponse), nil
}

func (l *leader) reset(_ context.Context, request *wire.ResetTaskRequest) (*wire.ResetTaskResponse, error) {
	m, err := l.member(request.SourceTask)
	if err == nil {
		l.disconnect(m)
	}
	return new(wire.ResetTaskResponse), err
}

func (l *leader) disconnect(m *member) {
	m.state, m.err = disconnected, nil
	l.part(m, errorf(status.Aborted, "%v has left the cluster", m.id))
}

// part stops waiting for a task that is connected no longer.
func (l *leader) part(m *member, why error) {
	m.unwatch()
	for _, b := range l.barriers {
		if _, takesPart := b.arrived[m.id]; takesPart {
			b.end(errorf(status.Internal, "barrier %q cannot be passed: %v", b.name, why))
		}
	}
	l.settleRollCalls()
}

func (l *leader) taskStates(_ context.Context, request *wire.GetTaskStateRequest) (*wire.GetTaskStateResponse, error) {
	response := new(wire.GetTaskStateResponse)
	for _, task := range request.SourceTask {
		m, err := l.member(task)
		if err != nil {
			return nil, err
		}
		info := &wire.CoordinatedTaskStateInfo{Task: task, State: m.state}
		if m.err != nil {
			info.ErrorCode, info.ErrorMessage, info.ErrorPayload = int32(status.CodeOf(m.err)), rpc.Message(m.err), m.blame()
		}
		response.TaskState = append(response.TaskState, info)
	}
	return response, nil
}
