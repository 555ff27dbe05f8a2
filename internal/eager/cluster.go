package eager

import (
	"context"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Cluster runs the ops of a context that need other tasks. It is safe for concurrent use.
type Cluster interface {
	// Plan returns the job for an op on another task's device, or for a call of functions.
	// It returns nil if the call needs no other task. It does not wait for any.
	Plan(ctx context.Context, call *Call) (Job, error)
	// Forget drops what was made from a function that has been removed, or for "" from any. It must not use the context.
	Forget(function string)
	// Close is called when the context closes.
	Close() error
}

// Call is an op for a [Cluster], which may keep it.
type Call struct {
	Node   *opdef.Node
	Inputs []*Handle
	Device *Device
	// Functions holds all that the op may call, by name. It is nil unless the op is a call, a branch or a loop.
	Functions map[string]*pb.FunctionDef
}

// Job is one execution of a [Call]. It ends with one call of Finish or Abandon.
type Job interface {
	// Outputs returns, for each output, a handle that Finish makes ready, or nil if the value will be on this task.
	Outputs() []*Handle
	// StartAfter begins the job while another is under way, without waiting for anything. It reports false and
	// does nothing unless the job is then certain to run after that one, and only if that one succeeds.
	StartAfter(ctx context.Context, earlier Job) bool
	// Start begins the job, unless it has begun.
	Start(ctx context.Context)
	// Finish waits for the job, and returns the outputs that are on this task, each at its index.
	Finish(ctx context.Context) ([]*tensor.Tensor, error)
	// Abandon fails the outputs.
	Abandon(cause error)
}

// Task is another process, with devices of its own.
type Task interface {
	// CopyIn returns h's value on one of the task's devices.
	CopyIn(h *Handle, device *Device) (*Handle, error)
}

// Remote is a value on another task. Its Dims and Fetch wait for it.
type Remote interface {
	Foreign
	Fetch() (*tensor.Tensor, error)
}

// NewRemoteDevice returns a device of another task.
func NewRemoteDevice(name string, task Task) (*Device, error) {
	device, err := newDevice(name)
	if err == nil {
		device.task = task
	}
	return device, err
}

// Task returns the task of a remote device, or nil if d is in this process.
func (d *Device) Task() Task { return d.task }

// membership is a context's place in a cluster.
type membership struct {
	cluster   Cluster
	id        uint64
	task      string
	composite *Device
}

// Join makes the context a task, such as /job:worker/replica:0/task:1, whose name its CPUs take.
// remote replaces any devices of other tasks that it had. A new id clears the caches.
// With a nil cluster there must be no remote devices.
func (c *Context) Join(cluster Cluster, id uint64, task string, remote []*Device) {
	if id != c.ID() {
		c.ClearCaches()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var devices []*Device
	for _, device := range *c.devices.Load() {
		if suffix, own := strings.CutPrefix(device.Name, c.TaskName()+"/"); own && device.custom == nil && task != c.TaskName() {
			device = &Device{Name: task + "/" + suffix, Type: device.Type, Index: device.Index}
		}
		if device.task == nil && !slices.ContainsFunc(remote, device.sameName) && !slices.ContainsFunc(devices, device.sameName) {
			devices = append(devices, device)
		}
	}
	devices = append(devices, remote...)
	c.devices.Store(&devices)
	c.member.Store(&membership{cluster: cluster, id: id, task: task, composite: c.newComposite(task)})
}

// Cluster returns what Join was last given, or nil.
func (c *Context) Cluster() Cluster {
	if m := c.member.Load(); m != nil {
		return m.cluster
	}
	return nil
}

// ID returns the number under which a cluster's tasks know the context, or zero before Join.
func (c *Context) ID() uint64 {
	if m := c.member.Load(); m != nil {
		return m.id
	}
	return 0
}

// TaskName returns the start of the names of the context's own devices.
func (c *Context) TaskName() string {
	if m := c.member.Load(); m != nil {
		return m.task
	}
	return LocalTask
}

// Place returns the device on which the context runs op.
func (c *Context) Place(op *Op) (*Device, error) {
	device, err := op.Place()
	if err != nil || c.member.Load() == nil {
		return device, err
	}
	k, err := c.prepare(op)
	if err != nil {
		return nil, err
	}
	return c.placeInCluster(k, op, device), nil
}

// placeInCluster revises Op.Place. A resource cannot leave its task, so an op goes to it. A function
// stays where it was put, and is split among the tasks.
func (c *Context) placeInCluster(k *prepared, op *Op, device *Device) *Device {
	_, isPacked := device.custom.(composite)
	switch {
	case k.callees != nil && (isPacked || device.task != nil):
		if device = op.Device; device == nil {
			device = host
		}
	case k.callees == nil && device.custom == nil:
		i := slices.IndexFunc(op.Inputs, func(h *Handle) bool { return h.dtype == tensor.Resource })
		if i >= 0 && op.Inputs[i].device.task != device.task {
			device = op.Inputs[i].device
		}
	}
	if device == host { // which has the name of no cluster's
		return (*c.devices.Load())[0]
	}
	return device
}

// planInCluster returns op's device, and its job if it needs other tasks.
func (c *Context) planInCluster(ctx context.Context, m *membership, k *prepared, op *Op, device *Device) (*Device, Job, error) {
	placed := c.placeInCluster(k, op, device)
	if m.cluster == nil || placed.custom != nil || placed.task == nil && k.callees == nil {
		return placed, nil, nil
	}
	job, err := m.cluster.Plan(ctx, &Call{Node: k.node, Inputs: slices.Clone(op.Inputs), Device: placed, Functions: k.callees})
	if job == nil && device.custom != nil {
		placed = device
	}
	return placed, job, err
}

// runJob runs or queues a job, and appends its outputs to dst.
func (k *prepared) runJob(ctx context.Context, e *Executor, job Job, inputs []*Handle, device *Device, dst []*Handle) ([]*Handle, error) {
	if device.task != nil {
		device = (*k.context.devices.Load())[0]
	}
	result := &promise{}
	if e.async {
		result.done = make(chan struct{})
		if err := e.enqueue(&task{promise: result, ctx: ctx, job: job, inputs: slices.Clone(inputs)}); err != nil {
			job.Abandon(err)
			return dst, err
		}
	} else {
		job.Start(ctx)
		if result.values, result.err = job.Finish(ctx); result.err != nil {
			return dst, result.err
		}
	}
	for i, h := range job.Outputs() {
		switch {
		case h != nil:
		case e.async:
			h = &Handle{id: grad.NewIDs(1), device: device, task: result, output: int32(i), dtype: k.node.OutTypes[i]}
		default:
			h = NewHandle(result.values[i])
			h.device = device
		}
		dst = append(dst, h)
	}
	return dst, nil
}

// maxAhead bounds the jobs that an executor has under way at once.
const maxAhead = 64

// startAhead begins those jobs after the first of the queue that need not wait for it to end.
func (e *Executor) startAhead() {
	for ; e.ahead < maxAhead; e.ahead++ {
		e.mu.Lock()
		var earlier, next *task
		if e.ahead+1 < len(e.queue) {
			earlier, next = e.queue[e.ahead], e.queue[e.ahead+1]
		}
		e.mu.Unlock()
		if next == nil || next.job == nil || !next.job.StartAfter(next.ctx, earlier.job) {
			return
		}
	}
}

// Pending reports whether a queued op on this task has yet to compute h.
func (h *Handle) Pending() bool {
	if h.task == nil {
		return false
	}
	select {
	case <-h.task.done:
		return false
	default:
		return true
	}
}

// copyAcross is CopyTo between tasks.
func (h *Handle) copyAcross(device *Device) (moved *Handle, err error) {
	if device.task != nil {
		moved, err = device.task.CopyIn(h, device)
	} else if value, failure := h.Resolve(); failure == nil {
		moved = &Handle{value: value.Keep(), device: device, dtype: h.dtype}
	} else {
		err = failure
	}
	if err != nil {
		return nil, err
	}
	moved.id = h.id
	return moved, nil
}
