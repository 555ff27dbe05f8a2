package coordination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	retryPause = 200 * time.Millisecond
	// partingTime is how long a task that is stopping waits for its last words to be heard.
	partingTime = time.Second
)

// Agent is a task's connection to the service. It is safe for concurrent use.
type Agent struct {
	settings
	task        *cluster.Task
	self        *wire.CoordinatedTask
	incarnation uint64
	conn        *rpc.Conn
	healthy     context.Context
	fail        context.CancelCauseFunc
	background  sync.WaitGroup

	mu       sync.Mutex
	barriers map[string]barrierUses
}

// Connect registers a task that has started, and waits until all tasks have. It outlasts a leader that
// is not up yet, or that is still in a failed cluster of an earlier run.
func Connect(ctx context.Context, task *cluster.Task) (*Agent, error) {
	s, err := settingsOf(task)
	if err == nil {
		err = Serve(task)
	}
	if err != nil {
		return nil, err
	}
	a := &Agent{settings: s, task: task, self: taskOf(task.ID), incarnation: cluster.NewID(), barriers: map[string]barrierUses{}}
	if a.conn, err = task.Peer(s.leader); err != nil {
		return nil, err
	}
	// The leader keeps the same time, and can say who is missing; so it has the first word.
	ctx, cancel := context.WithTimeout(ctx, s.registerTimeout+partingTime)
	defer cancel()
	for {
		if err = a.join(ctx); err == nil {
			task.OnStop(a.background.Wait)
			return a, nil
		}
		if task.ID == s.leader || task.Context().Err() != nil || !transient(err) || !pause(ctx, retryPause) {
			return nil, fmt.Errorf("%v could not join its cluster: %w", task.ID, err)
		}
	}
}

func transient(err error) bool {
	switch status.CodeOf(err) {
	case status.Unavailable, status.Aborted, status.Internal, status.FailedPrecondition:
		return true
	}
	return false
}

func pause(ctx context.Context, length time.Duration) (slept bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

func (a *Agent) join(ctx context.Context) error {
	registered, err := registerTask.CallWhenUp(ctx, a.conn, &wire.RegisterTaskRequest{SourceTask: a.self, Incarnation: a.incarnation})
	if err != nil {
		return err
	}
	devices := new(wire.DeviceInfo)
	for _, device := range a.task.Devices {
		encoded, err := proto.Marshal(device)
		if err != nil {
			return err
		}
		devices.Device = append(devices.Device, &anypb.Any{TypeUrl: typePrefix + "DeviceAttributes", Value: encoded})
	}
	a.healthy, a.fail = context.WithCancelCause(a.task.Context())
	a.background.Go(func() { a.fail(a.beat(registered.LeaderIncarnation)) })
	ctx, stop := cluster.Until(ctx, a.healthy)
	defer stop()
	// A failure may follow at once, so this task listens before the others are let go.
	reportErrorToTask.Handle(a.task.Server, listener(a.fail))
	if _, err = waitForAllTasks.Call(ctx, a.conn, &wire.WaitForAllTasksRequest{SourceTask: a.self, DeviceInfo: devices}); err != nil {
		a.fail(err)
		a.background.Wait()
	}
	return err
}

// beat sends heartbeats until something is wrong, and returns that.
func (a *Agent) beat(leaderIncarnation uint64) error {
	ctx := a.healthy
	if a.HeartbeatTimeoutInMs == 0 { // between beats too, the leader's death is to be noticed at once
		var stop func()
		ctx, stop = a.conn.Watch(ctx)
		defer stop()
	}
	for answered := time.Now(); ; {
		response, err := heartbeat.Call(ctx, a.conn, &wire.HeartbeatRequest{SourceTask: a.self, Incarnation: a.incarnation})
		unreachable := errors.Is(err, status.Unavailable) && rpc.Payloads(err) == nil
		switch {
		case unreachable && time.Since(answered) < Milliseconds(a.HeartbeatTimeoutInMs):
		case err != nil:
			return fmt.Errorf("the heartbeat to the cluster's leader failed: %w", err)
		case response.LeaderIncarnation != leaderIncarnation:
			return errorf(status.Aborted, "the cluster's leader, %v, has restarted", a.leader)
		default:
			answered = time.Now()
		}
		if !pause(ctx, a.heartbeatTimeout/5) {
			return fmt.Errorf("the cluster's leader is lost: %w", context.Cause(ctx))
		}
	}
}

// listener returns the handler of the leader's news that another task has failed.
func listener(fail func(error)) func(context.Context, *wire.ReportErrorToTaskRequest) (*wire.ReportErrorToTaskResponse, error) {
	return func(_ context.Context, news *wire.ReportErrorToTaskRequest) (*wire.ReportErrorToTaskResponse, error) {
		code := status.Code(max(news.ErrorCode, int32(status.Canceled)))
		err := status.Errorf(code, "%v has failed: %s", idOf(news.ErrorPayload.GetSourceTask()), news.ErrorMessage)
		fail(withPayload(err, errorPayload, news.ErrorPayload))
		return new(wire.ReportErrorToTaskResponse), nil
	}
}

// Healthy ends when this or another task fails, or this one stops. Its cause says which.
func (a *Agent) Healthy() context.Context { return a.healthy }

// ReportError tells the other tasks that this one has failed.
func (a *Agent) ReportError(ctx context.Context, failure error) error {
	if err := context.Cause(a.healthy); err != nil {
		return status.Errorf(status.FailedPrecondition, "the cluster has failed already: %w", err)
	}
	// Failing first keeps the cause from being the heartbeat that the leader now refuses.
	a.fail(withPayload(failure, errorPayload, &wire.CoordinationServiceError{IsReportedError: true, SourceTask: a.self}))
	_, err := reportErrorToService.Call(ctx, a.conn, &wire.ReportErrorToServiceRequest{
		ErrorCode: int32(status.CodeOf(failure)), ErrorMessage: rpc.Message(failure), ErrorOrigin: a.self,
	})
	return err
}

// TaskStates returns for each task why it has failed, or nil.
func (a *Agent) TaskStates(ctx context.Context, ids []cluster.TaskID) ([]error, error) {
	known, err := a.tasks(a.task.Spec)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, found := slices.BinarySearchFunc(known, id, cluster.TaskID.Compare); !found {
			return nil, status.Invalidf("%v is not one of the coordinated tasks", id)
		}
	}
	response, err := getTaskState.Call(ctx, a.conn, &wire.GetTaskStateRequest{SourceTask: tasksOf(ids)})
	if err != nil {
		return nil, err
	}
	if len(response.TaskState) != len(ids) {
		return nil, status.Errorf(status.Internal, "%v gave %d states for %d tasks", a.conn, len(response.TaskState), len(ids))
	}
	failures := make([]error, len(ids))
	for i, state := range response.TaskState {
		failures[i] = rpc.ErrorOf(state.ErrorCode, state.ErrorMessage)
	}
	return failures, nil
}

// Leave tells the leader that this task is done, so that its going is no failure. If the configuration has a
// shutdown barrier it waits there, and reports the outcome. Otherwise the leader may well have gone first.
func (a *Agent) Leave() error {
	defer a.fail(status.Errorf(status.Canceled, "%v has left its cluster", a.task.ID))
	if a.healthy.Err() != nil || a.AgentDestructionWithoutShutdown {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), a.shutdownTimeout+partingTime)
	defer cancel()
	if _, err := shutdownTask.Call(ctx, a.conn, &wire.ShutdownTaskRequest{SourceTask: a.self}); a.shutdownTimeout > 0 {
		return err
	}
	return nil
}

// Abandon is ReportError for a task that is about to stop, whether or not anybody hears.
func (a *Agent) Abandon(failure error) {
	ctx, cancel := context.WithTimeout(context.Background(), partingTime)
	defer cancel()
	_ = a.ReportError(ctx, failure)
}
