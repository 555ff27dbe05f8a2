package remote

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// worker is a context that a client has opened on this task.
type worker struct {
	*member
	lifetime lifetime
	updating sync.Mutex

	mu         sync.Mutex
	handles    map[handleID]*eager.Handle
	components map[string]*component
	// steps has the component that ran in each step which has yet to be cleaned up.
	steps map[int64]*component
}

func newWorker(task *cluster.Task, request *clusterpb.CreateContextRequest) (*worker, error) {
	def := request.GetServerDef()
	spec, err := cluster.SpecOf(def.GetCluster())
	if err != nil {
		return nil, err
	}
	self := cluster.TaskID{Job: def.GetJobName(), Index: int(def.GetTaskIndex())}
	if _, err := spec.Address(self); err != nil {
		return nil, err
	}
	env, isolated := *task.Env, def.GetDefaultSessionConfig().GetIsolateSessionState()
	if isolated {
		env.Resources = collective.Isolated(env.Resources)
	}
	engine, err := eager.NewContext(eager.Options{
		Env: &env, Shared: !isolated, CPUs: len(task.Devices),
		Threads: max(int(task.Def.GetDefaultSessionConfig().GetIntraOpParallelismThreads()), 0),
	})
	if err != nil {
		return nil, err
	}
	w := &worker{
		member:  newMember(task, self, request.ContextId, engine),
		handles: map[handleID]*eager.Handle{}, components: map[string]*component{}, steps: map[int64]*component{},
	}
	v, err := w.newView(request.ContextViewId, spec, request.ClusterDeviceAttributes)
	if err != nil {
		w.cancel(err)
		return nil, errors.Join(err, engine.Close())
	}
	w.adopt(v, w)
	return w, nil
}

func (w *worker) is(other *worker) bool { return w == other }

// Close implements eager.Cluster. There is nothing that end has not done.
func (w *worker) Close() error { return nil }

// end fails what is under way, and frees all that the context holds.
func (w *worker) end(reason string) {
	w.lifetime.stop()
	w.leave(status.Errorf(status.Aborted, "context_id %d has ended on %v: %s", w.id, w.self, reason))
	w.endSteps(func(*component) bool { return true })
	w.endStep(int64(w.id))
	w.connections.Close()
	_ = w.engine.Close() // nobody is left to hear
}

func (w *worker) endSteps(chosen func(*component) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, c := range w.steps {
		if chosen(c) {
			delete(w.steps, id)
			w.endStep(id)
		}
	}
}

func (w *worker) update(_ context.Context, request *clusterpb.UpdateContextRequest) (*clusterpb.UpdateContextResponse, error) {
	w.updating.Lock()
	defer w.updating.Unlock()
	last := w.view.Load()
	if request.ContextViewId != last.id+1 {
		return nil, status.Invalidf("context %d is at view %d, which view %d cannot follow", w.id, last.id, request.ContextViewId)
	}
	spec, devices := last.spec, last.devices
	var err error
	if len(request.ClusterDeviceAttributes) > 0 {
		devices = request.ClusterDeviceAttributes
		if spec, err = cluster.SpecOf(request.ServerDef.GetCluster()); err != nil {
			return nil, err
		}
	}
	v, err := w.newView(request.ContextViewId, spec, devices)
	if err != nil {
		return nil, err
	}
	for _, p := range w.adopt(v, w) { // which will neither take its tensors nor clean up
		w.endSteps(func(c *component) bool { return slices.Contains(c.partners, p.id) })
	}
	w.connections.Retain(spec)
	return &clusterpb.UpdateContextResponse{DeviceAttributes: w.devices}, nil
}

func (w *worker) keepAlive(context.Context, *clusterpb.KeepAliveRequest) (*clusterpb.KeepAliveResponse, error) {
	return &clusterpb.KeepAliveResponse{ContextViewId: w.view.Load().id}, nil
}

// waitQueueDone has nothing to wait for: an op has run by the time that its request is answered.
func (w *worker) waitQueueDone(context.Context, *clusterpb.WaitQueueDoneRequest) (*clusterpb.WaitQueueDoneResponse, error) {
	return new(clusterpb.WaitQueueDoneResponse), nil
}
