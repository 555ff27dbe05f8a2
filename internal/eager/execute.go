package eager

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// Op is one application of an op, or of a registered function.
type Op struct {
	Name string
	// Attrs may leave out what follows from the inputs' types, unless the op has several list
	// arguments. Attributes that the op lacks are ignored. An op that makes a resource and has
	// no shared_name makes a new one each time.
	Attrs opdef.Values
	// Inputs has list arguments flattened.
	Inputs []*Handle
	// Device may be nil: then it is that of a resource or a custom device's value among the inputs,
	// or else the first CPU. A CPU copies the values of custom devices, and yields to their resources.
	Device *Device
	// Executor may be nil, for the context's.
	Executor *Executor
}

// Execute runs or queues op, and appends its outputs to dst, each with a reference of its own.
// It also returns the op's node, which is shared. It keeps neither op nor its slices. When ctx ends the op
// stops, even if it was queued.
func (c *Context) Execute(ctx context.Context, op *Op, dst []*Handle) ([]*Handle, *opdef.Node, error) {
	k, err := c.prepare(op)
	if err != nil {
		return dst, nil, err
	}
	device, err := op.Place()
	var job Job
	if m := c.member.Load(); m != nil && err == nil {
		device, job, err = c.planInCluster(ctx, m, k, op, device)
	}
	if err != nil {
		return dst, nil, k.node.Blame(err)
	}
	executor := op.Executor
	if executor == nil {
		executor = c.executor
	}
	if device != host && c.registry.Extended(op.Name) {
		ctx = userop.OnDevice(ctx, device.Name)
	}
	if device.Index > 0 && (k.callees != nil || collective.IsOp(op.Name)) {
		ctx = collective.OnDevice(ctx, device.Index)
	}
	switch {
	case job != nil:
		dst, err = k.runJob(ctx, executor, job, op.Inputs, device, dst)
	case device.custom != nil:
		dst, err = delegate(ctx, op, device, dst)
	case k.missing != nil:
		err = k.missing
	case executor.async && !k.makesResource:
		dst, err = k.enqueue(ctx, executor, op.Inputs, device, dst)
	default:
		dst, err = k.execute(ctx, op.Inputs, device, dst)
	}
	return dst, k.node, err
}

// Place returns the device on which op runs outside a cluster.
func (op *Op) Place() (*Device, error) {
	if op.Device != nil && op.Device.custom != nil {
		return op.Device, nil
	}
	var custom, resource *Device
	for _, input := range op.Inputs {
		if input.device.custom != nil {
			if custom != nil && custom != input.device {
				return nil, status.Invalidf("the inputs are on two custom devices, %s and %s", custom.Name, input.device.Name)
			}
			custom = input.device
		}
		if input.dtype == tensor.Resource && resource == nil {
			resource = input.device
		}
	}
	if resource != nil && resource == custom {
		return resource, nil
	}
	return cmp.Or(op.Device, resource, custom, host), nil
}

// WaitBefore waits for what has been queued before op, for a custom device that is about to run it at once.
func (c *Context) WaitBefore(ctx context.Context, op *Op) error {
	return cmp.Or(op.Executor, c.executor).Wait(ctx)
}

// delegate gives a custom device a copy of op, so that the caller's need not live on the heap.
func delegate(ctx context.Context, op *Op, device *Device, dst []*Handle) ([]*Handle, error) {
	outputs, err := device.custom.Execute(ctx, &Op{
		Name: op.Name, Attrs: op.Attrs, Inputs: slices.Clone(op.Inputs), Device: device, Executor: op.Executor,
	})
	return append(dst, outputs...), err
}

func (k *prepared) enqueue(ctx context.Context, e *Executor, inputs []*Handle, device *Device, dst []*Handle) ([]*Handle, error) {
	t := &task{promise: &promise{done: make(chan struct{})}, ctx: ctx, kernel: k, inputs: slices.Clone(inputs)}
	if err := e.enqueue(t); err != nil {
		return dst, err
	}
	for i, dtype := range k.node.OutTypes {
		dst = append(dst, &Handle{id: grad.NewIDs(1), device: device, task: t.promise, output: int32(i), dtype: dtype})
	}
	return dst, nil
}

func (k *prepared) execute(ctx context.Context, inputs []*Handle, device *Device, dst []*Handle) ([]*Handle, error) {
	frame := k.acquire()
	err := k.run(ctx, frame, inputs)
	for i := 0; err == nil && i < len(frame.Outputs); i++ {
		output := frame.Outputs[i]
		h := &Handle{id: grad.NewIDs(1), value: output, device: device, dtype: output.DType()}
		if output.Borrowed() { // a view of the first input, in the frame's own header
			h.value, h.loan = output.Lend(), inputs[0].Retain().loan
		}
		if k.makesResource {
			h.identify()
		}
		dst = append(dst, h)
	}
	k.release(frame)
	return dst, err
}

// acquire returns a frame for one execution. A lone caller always gets the same, which remembers its shapes.
func (k *prepared) acquire() *kernel.Context {
	if frame := k.idle.Swap(nil); frame != nil {
		return frame
	}
	return kernel.NewContext(k.node, k.impl)
}

func (k *prepared) release(frame *kernel.Context) {
	frame.Drop()
	k.idle.Store(frame)
}

// run leaves the op's outputs in frame.
func (k *prepared) run(ctx context.Context, frame *kernel.Context, inputs []*Handle) (err error) {
	for i, input := range inputs {
		if frame.Inputs[i], err = input.Resolve(); err != nil {
			return err
		}
	}
	done := ctx.Done()
	if done != nil && ctx.Err() != nil {
		return status.FromContext(ctx)
	}
	run := k.context.runs.Get().(*kernel.Run)
	run.Ctx = ctx
	run.Team.Begin(done)
	defer func() {
		cause := recover()
		if cause != nil {
			err = k.node.Blame(status.FromPanic(cause))
		} else if run.Team.Cancelled() { // a kernel that was cut short leaves anything in its outputs
			err = status.FromContext(ctx)
		}
		run.Team.End()
		if closing := run.EndStep(); closing != nil {
			err = errors.Join(err, closing)
		}
		if run.Ctx = nil; cause == nil {
			k.context.runs.Put(run)
		}
	}()
	return frame.Execute(run)
}
