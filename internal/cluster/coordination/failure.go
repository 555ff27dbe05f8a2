package coordination

import (
	"context"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// alarm is the next failure, for the tasks that poll because they serve nothing themselves.
type alarm struct {
	raised chan struct{}
	err    error
}

func newAlarm() *alarm { return &alarm{raised: make(chan struct{})} }

// watch fails a task that has just registered once its heartbeats stop. Heartbeats take ten seconds to be
// missed, so its connection is watched too, unless the user has said how patient to be.
func (l *leader) watch(m *member) {
	ctx, cancel := context.WithCancel(l.task.Context())
	beat := make(chan struct{}, 1)
	m.beat, m.unwatch = beat, cancel
	lose := func(why error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if ctx.Err() == nil {
			l.fail(m, errorf(status.Unavailable, "%v", why))
		}
	}
	l.background.Go(func() {
		if !awaitSilence(ctx, beat, l.heartbeatTimeout) {
			return
		}
		lose(status.Errorf(status.Unavailable, "%v has sent no heartbeat for %v", m.id, l.heartbeatTimeout))
	})
	peer, err := l.task.Peer(m.id)
	if err != nil || m.id == l.task.ID || l.HeartbeatTimeoutInMs > 0 {
		return
	}
	l.background.Go(func() {
		if peer.AwaitUp(ctx) != nil {
			return // a task need not serve anything
		}
		watched, stop := peer.Watch(ctx)
		defer stop()
		<-watched.Done()
		lose(context.Cause(watched))
	})
}

// awaitSilence counts ticks, not the clock, so that a pause of this process is not blamed on the other.
func awaitSilence(ctx context.Context, beat <-chan struct{}, timeout time.Duration) (silent bool) {
	const ticks = 10
	ticker := time.NewTicker(timeout / ticks)
	defer ticker.Stop()
	for missed := 0; missed < ticks; {
		select {
		case <-ctx.Done():
			return false
		case <-beat:
			missed = 0
			ticker.Reset(timeout / ticks)
		case <-ticker.C:
			missed++
		}
	}
	return true
}

func (m *member) blame() *wire.CoordinationServiceError {
	return &wire.CoordinationServiceError{IsReportedError: m.reported, SourceTask: taskOf(m.id)}
}

// fail marks a connected task as failed, and tells the others.
func (l *leader) fail(m *member, why error) {
	if m.state != connected {
		return
	}
	m.state, m.err = failed, withPayload(why, errorPayload, m.blame())
	l.part(m, why)
	if l.recoverable(m) {
		return
	}
	l.alarm.err = m.err
	close(l.alarm.raised)
	l.alarm = newAlarm()
	news := &wire.ReportErrorToTaskRequest{ErrorCode: int32(status.CodeOf(why)), ErrorMessage: rpc.Message(why), ErrorPayload: m.blame()}
	for _, other := range l.members {
		if other.state != connected {
			continue
		}
		if peer, err := l.task.Peer(other.id); err == nil {
			l.background.Go(func() {
				// The news outlives a leader that stops because of it, or the others would blame the leader.
				ctx, cancel := context.WithCancel(context.Background())
				defer cancel()
				defer context.AfterFunc(l.task.Context(), func() { time.AfterFunc(partingTime, cancel) })()
				_, _ = reportErrorToTask.Call(ctx, peer, news) // one that does not hear has failed too
			})
		}
	}
}

// firstFailure returns why some tasks cannot all meet, or nil.
func (l *leader) firstFailure(ids []cluster.TaskID) error {
	for _, id := range ids {
		if m := l.members[id]; m.state == failed && !l.recoverable(m) {
			return errorf(status.Internal, "%v has failed: %v", id, m.err)
		}
	}
	return nil
}

func (l *leader) reportError(_ context.Context, request *wire.ReportErrorToServiceRequest) (*wire.ReportErrorToServiceResponse, error) {
	m, err := l.connectedMember(request.ErrorOrigin)
	if err != nil {
		return nil, err
	}
	if request.ErrorCode == 0 {
		return nil, errorf(status.InvalidArgument, "%v reported an error with the code OK", m.id)
	}
	m.reported = true
	l.fail(m, rpc.ErrorOf(request.ErrorCode, request.ErrorMessage))
	return new(wire.ReportErrorToServiceResponse), nil
}

func (l *leader) pollForError(ctx context.Context, request *wire.PollForErrorRequest) (*wire.PollForErrorResponse, error) {
	if _, err := l.connectedMember(request.SourceTask); err != nil {
		return nil, err
	}
	if err := l.firstFailure(l.ids); err != nil {
		return nil, err
	}
	if next := l.alarm; l.await(ctx, next.raised) {
		return nil, next.err
	}
	return nil, rpc.Interrupted(ctx, "an error")
}
