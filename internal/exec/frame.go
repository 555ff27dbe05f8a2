// Package exec runs plans: plain ones as a list of steps, and those with
// v1 control flow or blocking ops under a dataflow scheduler.
package exec

import (
	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// frame is the memory in which one plan runs. It is kept between runs, and serves one at a time.
type frame struct {
	*Runner
	plan     *compile.Plan
	slots    []*tensor.Tensor
	contexts []*kernel.Context // by step
	buffers  []tensor.Buffer
	results  []*tensor.Tensor
	dataflow *scheduler
}

func (r *Runner) newFrame(plan *compile.Plan) *frame {
	f := &frame{
		Runner:   r,
		plan:     plan,
		slots:    cpu.Apart[*tensor.Tensor](len(plan.Constants)),
		contexts: make([]*kernel.Context, len(plan.Steps)),
		buffers:  cpu.Apart[tensor.Buffer](plan.Buffers),
		results:  cpu.Apart[*tensor.Tensor](len(plan.Results)),
	}
	copy(f.slots, plan.Constants)
	inputs, outputs := 0, 0
	for i := range plan.Steps {
		node := plan.Steps[i].Node
		inputs, outputs = inputs+len(node.InTypes), outputs+len(node.OutTypes)
	}
	block := kernel.NewBlock(len(plan.Steps), inputs, outputs)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Kind >= ir.Switch {
			continue
		}
		impl := step.Impl
		if step.Bodies != nil {
			impl = kernel.Impl{Shape: kernel.UnknownOutputs, Run: r.newControlFlow(step)}
		}
		f.contexts[i] = block.NewContext(step.Node, impl)
		for output, buffer := range step.Buffers {
			if buffer != compile.NoBuffer {
				f.contexts[i].Place(output, &f.buffers[buffer])
			}
		}
	}
	return f
}

// call runs the plan. The results are valid until the frame runs again, and only while the arguments are.
func (f *frame) call(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	copy(f.slots, args[:f.plan.Params])
	if f.plan.Dataflow {
		return f.results, f.schedule()
	}
	for i, c := range f.contexts {
		step := &f.plan.Steps[i]
		for j, slot := range step.Inputs {
			c.Inputs[j] = f.slots[slot]
		}
		if err := f.execute(step, c); err != nil {
			return nil, err
		}
		for j, output := range c.Outputs {
			f.slots[step.Output+j] = output
		}
	}
	for i, result := range f.plan.Results {
		f.results[i] = f.slots[result.Slot]
	}
	return f.results, nil
}
