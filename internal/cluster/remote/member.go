package remote

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// member is one task's share of a context: an engine, and the way to the other tasks.
type member struct {
	task        *cluster.Task
	self        cluster.TaskID // as this context calls it, which the task's own definition need not
	isClient    bool
	id          uint64
	engine      *eager.Context
	exchange    *exchange.Exchange
	devices     []*clusterpb.DeviceAttributes
	connections *cluster.Connections

	ctx    context.Context // ends with the context or the task
	cancel context.CancelCauseFunc
	view   atomic.Pointer[view]
	ledger ledger
}

// view is the cluster as a member knows it, from one update to the next.
type view struct {
	id      uint64
	spec    cluster.Spec
	devices []*clusterpb.DeviceAttributes // of all tasks
	peers   map[cluster.TaskID]*peer
	remote  map[string]*eager.Device

	mu     sync.Mutex
	splits map[splitKey]*split
}

func newMember(task *cluster.Task, self cluster.TaskID, id uint64, engine *eager.Context) *member {
	m := &member{task: task, self: self, id: id, engine: engine, exchange: exchange.Of(task), devices: cluster.RenameDevices(task.Devices, self)}
	m.ctx, m.cancel = context.WithCancelCause(task.Context())
	m.connections = task.NewConnections()
	m.view.Store(new(view))
	return m
}

func (m *member) peersIn(spec cluster.Spec) cluster.Peers {
	return cluster.Peers{Self: m.self, Spec: spec, Connections: m.connections}
}

// newOpID returns an id that fits in 32 bits, to which TensorFlow cuts them. The positive ones are the client's.
// Another task needs one only for a copy that it frees at once.
func (m *member) newOpID() int64 {
	if m.isClient {
		return m.ledger.nextID()
	}
	return noOpID - 1 - rand.Int64N(math.MaxInt32)
}

// newView returns a view of some tasks' devices. It shares with the current one the peers that are
// still the same process, unless they are among those that have lost the context.
func (m *member) newView(id uint64, spec cluster.Spec, devices []*clusterpb.DeviceAttributes, lost ...cluster.TaskID) (*view, error) {
	v := &view{
		id: id, spec: spec, devices: slices.Clone(m.devices),
		peers: map[cluster.TaskID]*peer{}, remote: map[string]*eager.Device{}, splits: map[splitKey]*split{},
	}
	last := m.view.Load()
	for _, device := range devices {
		task, err := cluster.ParseTask(device.Name)
		if err != nil {
			return nil, err
		}
		if task == m.self {
			continue
		}
		p := v.peers[task]
		if p == nil {
			if p = last.peers[task]; p == nil || p.spec[task] != spec[task] || !last.has(device) || slices.Contains(lost, task) {
				p = newPeer(m, task, spec)
			}
			v.peers[task] = p
		}
		if v.remote[device.Name], err = eager.NewRemoteDevice(device.Name, p); err != nil {
			return nil, err
		}
		v.devices = append(v.devices, device)
	}
	return v, nil
}

func (v *view) has(device *clusterpb.DeviceAttributes) bool {
	return v.incarnation(device.Name) == device.Incarnation
}

// incarnation returns that of a device, or zero if there is no such device.
func (v *view) incarnation(name string) uint64 {
	for _, device := range v.devices {
		if device.Name == name {
			return device.Incarnation
		}
	}
	return 0
}

// adopt makes v the member's view, and returns the peers that it no longer has.
func (m *member) adopt(v *view, owner eager.Cluster) (gone []*peer) {
	var remote []*eager.Device
	for _, device := range v.devices {
		if d := v.remote[device.Name]; d != nil {
			remote = append(remote, d)
		}
	}
	last := m.view.Swap(v)
	m.engine.Join(owner, m.id, m.self.String(), remote)
	for id, p := range last.peers {
		if v.peers[id] != p {
			p.retire(status.Invalidf("%v has left the cluster or been replaced, and its values are gone", id))
			gone = append(gone, p)
		}
	}
	last.dropSplits(func(*split) bool { return true })
	return gone
}

// leave fails all that is under way, and lets go of the peers.
func (m *member) leave(cause error) {
	m.cancel(cause)
	for _, p := range m.view.Load().peers {
		p.retire(cause)
	}
}

// bound returns a context that also ends with the member's.
func (m *member) bound(ctx context.Context) (_ context.Context, release func()) {
	return cluster.Until(ctx, m.ctx)
}

// inStep returns a context whose sends and receives are those of a step. The caller must release the step.
func (m *member) inStep(ctx context.Context, id int64) (context.Context, *exchange.Step) {
	step := m.exchange.Open(id, m.peersIn(m.view.Load().spec))
	return rendezvous.With(ctx, step), step
}

// runComponent runs this task's part of a step. If that fails, so do the others who wait for its tensors.
func (m *member) runComponent(ctx context.Context, id int64, c *eager.Component, inputs []*eager.Handle) ([]*tensor.Tensor, error) {
	ctx, step := m.inStep(ctx, id)
	defer step.Release()
	results, err := c.Run(ctx, inputs)
	if err != nil {
		step.Abort(err)
	}
	return results, err
}

// endStep frees what a step has sent that nobody has received.
func (m *member) endStep(id int64) { m.exchange.Steps.Cleanup(id) }

// Plan implements eager.Cluster.
func (m *member) Plan(ctx context.Context, call *eager.Call) (eager.Job, error) {
	if call.Functions != nil {
		s, inputs, err := m.splitFor(ctx, call)
		if err != nil {
			return nil, err
		}
		if s.parts != nil {
			return m.newStep(ctx, call, s, inputs), nil
		}
	}
	if p, remote := call.Device.Task().(*peer); remote {
		return p.newOperation(m.opIDFor(ctx), call), nil
	}
	return nil, nil
}

type opIDKey struct{}

// opIDFor returns the id for the outputs of a call: that which the client chose, if this task is serving one.
func (m *member) opIDFor(ctx context.Context) int64 {
	if id, given := ctx.Value(opIDKey{}).(int64); given {
		return id
	}
	return m.newOpID()
}

// Forget implements eager.Cluster.
func (m *member) Forget(function string) {
	v := m.view.Load()
	v.dropSplits(func(s *split) bool { return function == "" || s.sources[function] != nil })
	for _, p := range v.peers {
		p.forget(function)
	}
}
