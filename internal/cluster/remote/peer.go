package remote

import (
	"context"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
)

// choreDelay lets one call free the values of many ops.
const choreDelay = 5 * time.Millisecond

// peer is another task that has the context. It is safe for concurrent use.
type peer struct {
	member *member
	id     cluster.TaskID
	spec   cluster.Spec
	ctx    context.Context // ends when the task leaves the context
	cancel context.CancelCauseFunc

	// registering is held while the task's functions change, so that nobody calls one before it is there.
	registering sync.Mutex

	mu        sync.Mutex
	idle      []*stream
	functions map[string]*registration
	removals  []*item
	chores    []*item     // to be sent soon; nobody waits for them
	timer     *time.Timer // set while chores or removals wait or are on their way
}

func newPeer(m *member, id cluster.TaskID, spec cluster.Spec) *peer {
	p := &peer{member: m, id: id, spec: spec, functions: map[string]*registration{}}
	p.ctx, p.cancel = context.WithCancelCause(m.ctx)
	return p
}

func (p *peer) conn() (*rpc.Conn, error) {
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	return p.member.peersIn(p.spec).Conn(p.id)
}

// retire fails what is under way with the task, and all later uses of it.
func (p *peer) retire(cause error) {
	p.cancel(cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.Close()
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.idle, p.chores, p.removals = nil, nil, nil
}

func (p *peer) request(items ...*item) *clusterpb.EnqueueRequest {
	return &clusterpb.EnqueueRequest{ContextId: p.member.id, Queue: items}
}

// tell has the task do some items, outside any stream.
func (p *peer) tell(ctx context.Context, items ...*item) error {
	conn, err := p.conn()
	if err == nil {
		_, err = enqueue.Call(ctx, conn, p.request(items...))
	}
	return err
}

// later has the task do an item soon. One that fails takes those after it along, so it must be sure to succeed.
func (p *peer) later(chore *item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		p.chores = append(p.chores, chore)
		p.scheduleChores()
	}
}

func (p *peer) scheduleChores() {
	if p.timer == nil && len(p.chores)+len(p.removals) > 0 && p.ctx.Err() == nil {
		p.timer = time.AfterFunc(choreDelay, p.doChores)
	}
}

func (p *peer) doChores() {
	p.mu.Lock()
	chores, removing := p.chores, len(p.removals) > 0
	p.chores = nil
	p.mu.Unlock()
	if len(chores) > 0 {
		_ = p.tell(p.ctx, chores...) // what the task keeps for that goes with the context
	}
	if removing {
		p.registering.Lock()
		p.sendRemovals(p.ctx)
		p.registering.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
	p.scheduleChores()
}
