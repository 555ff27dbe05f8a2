package coordination

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// barrier is the latest use of a name. Its outcome stays, for those who come late or ask again.
type barrier struct {
	name    string
	counter int64
	arrived map[cluster.TaskID]bool // has all who take part, until the barrier ends
	missing int
	timer   *time.Timer
	ended   chan struct{}
	err     error
}

func (b *barrier) end(err error) {
	if cluster.Happened(b.ended) {
		return
	}
	if err != nil {
		b.err = withPayload(err, barrierPayload, &wire.BarrierError{BarrierId: b.name, Counter: b.counter})
	}
	b.arrived = nil
	b.timer.Stop()
	close(b.ended)
}

func (b *barrier) absent() []cluster.TaskID {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(b.arrived), cluster.TaskID.Compare), func(id cluster.TaskID) bool { return b.arrived[id] })
}

// participants returns some known tasks in order, among them the one that asks. None means all.
func (l *leader) participants(tasks []*wire.CoordinatedTask, asking *member) ([]cluster.TaskID, error) {
	if len(tasks) == 0 {
		return l.ids, nil
	}
	ids := make([]cluster.TaskID, len(tasks))
	for i, task := range tasks {
		m, err := l.member(task)
		if err != nil {
			return nil, err
		}
		ids[i] = m.id
	}
	if !slices.Contains(ids, asking.id) {
		return nil, errorf(status.InvalidArgument, "%v is not among the tasks that it waits for, %v", asking.id, ids)
	}
	slices.SortFunc(ids, cluster.TaskID.Compare)
	return slices.Compact(ids), nil
}

func (l *leader) barrier(ctx context.Context, request *wire.BarrierRequest) (*wire.BarrierResponse, error) {
	m, err := l.member(request.SourceTask)
	if err != nil {
		return nil, err
	}
	ids, err := l.participants(request.Tasks, m)
	if err == nil {
		err = l.meet(ctx, request.BarrierId, request.Counter, m, ids, Milliseconds(request.BarrierTimeoutInMs))
	}
	return &wire.BarrierResponse{Counter: request.Counter}, err
}

// use returns the barrier of a name and a counter, which is new if it is the next one.
func (l *leader) use(name string, counter int64, ids []cluster.TaskID, timeout time.Duration) (*barrier, error) {
	last := l.barriers[name]
	switch {
	case last != nil && counter == last.counter:
		return last, nil
	case last != nil && (counter != last.counter+1 || !cluster.Happened(last.ended)):
		return nil, errorf(status.Internal, "a task is at use %d of barrier %q, but the others are at use %d: it may have restarted", counter, name, last.counter)
	}
	b := &barrier{name: name, counter: counter, arrived: map[cluster.TaskID]bool{}, missing: len(ids), ended: make(chan struct{})}
	for _, id := range ids {
		b.arrived[id] = false
	}
	// The last to come is let through even with no time at all, since it holds the lock that this waits for.
	b.timer = time.AfterFunc(timeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		b.end(errorf(status.DeadlineExceeded, "%v did not reach barrier %q in %v", b.absent(), name, timeout))
	})
	l.barriers[name] = b
	if err := l.firstFailure(ids); err != nil {
		b.end(err)
	}
	return b, nil
}

// meet waits at a barrier, whose time-out is that of the first to come.
func (l *leader) meet(ctx context.Context, name string, counter int64, m *member, ids []cluster.TaskID, timeout time.Duration) error {
	b, err := l.use(name, counter, ids, timeout)
	if err != nil {
		return err
	}
	stranger := func(id cluster.TaskID) bool { _, takesPart := b.arrived[id]; return !takesPart }
	switch {
	case cluster.Happened(b.ended):
	case len(ids) != len(b.arrived) || len(ids) < len(l.ids) && slices.ContainsFunc(ids, stranger):
		b.end(errorf(status.InvalidArgument, "%v and another task differ on who takes part in barrier %q", m.id, name))
	case !b.arrived[m.id]:
		b.arrived[m.id] = true
		if b.missing--; b.missing == 0 {
			b.end(nil)
		}
	}
	if !l.await(ctx, b.ended) {
		return rpc.Interrupted(ctx, "%v at barrier %q", b.absent(), name)
	}
	return b.err
}

func (l *leader) cancelBarrier(_ context.Context, request *wire.CancelBarrierRequest) (*wire.CancelBarrierResponse, error) {
	m, err := l.member(request.SourceTask)
	if err != nil {
		return nil, err
	}
	b, err := l.use(request.BarrierId, request.Counter, nil, l.registerTimeout)
	if err != nil || cluster.Happened(b.ended) {
		return nil, errorf(status.FailedPrecondition, "use %d of barrier %q is not under way", request.Counter, request.BarrierId)
	}
	b.end(errorf(status.Canceled, "%v gave up on barrier %q", m.id, b.name))
	return new(wire.CancelBarrierResponse), nil
}

// rollCall is a barrier for those of some tasks that are alive, which tells each of them the same answer.
type rollCall struct {
	ids, alive []cluster.TaskID
	answered   map[cluster.TaskID]bool
	ended      chan struct{}
}

func (l *leader) aliveTasks(ctx context.Context, request *wire.GetAliveTasksRequest) (*wire.GetAliveTasksResponse, error) {
	m, err := l.connectedMember(request.RequestingTask)
	if err != nil {
		return nil, err
	}
	ids, err := l.participants(request.Tasks, m)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(l.rollCalls, func(call *rollCall) bool { return slices.Equal(call.ids, ids) })
	if i < 0 {
		i = len(l.rollCalls)
		l.rollCalls = append(l.rollCalls, &rollCall{ids: ids, answered: map[cluster.TaskID]bool{}, ended: make(chan struct{})})
	}
	call := l.rollCalls[i]
	call.answered[m.id] = true
	if l.settleRollCalls(); !l.await(ctx, call.ended) {
		return nil, rpc.Interrupted(ctx, "all that live of %v", ids)
	}
	return &wire.GetAliveTasksResponse{AliveTasks: tasksOf(call.alive)}, nil
}

func (l *leader) settleRollCalls() {
	l.rollCalls = slices.DeleteFunc(l.rollCalls, func(call *rollCall) bool {
		alive := slices.DeleteFunc(slices.Clone(call.ids), func(id cluster.TaskID) bool { return l.members[id].state != connected })
		if slices.ContainsFunc(alive, func(id cluster.TaskID) bool { return !call.answered[id] }) {
			return false
		}
		call.alive = alive
		close(call.ended)
		return true
	})
}
