package exec

import (
	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// controlFlow runs a step that has nested plans.
type controlFlow struct {
	*Runner
	step    *compile.Step
	frames  []*frame // by body, made on first use; a loop's body has two
	carried []*tensor.Tensor
}

func (r *Runner) newControlFlow(step *compile.Step) kernel.Kernel {
	cf := &controlFlow{Runner: r, step: step, frames: make([]*frame, len(step.Bodies)+1)}
	if step.Kind == ir.While {
		return cf.loop
	}
	return cf.branch
}

func (cf *controlFlow) call(index int, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if cf.frames[index] == nil {
		cf.frames[index] = cf.newFrame(cf.step.Bodies[min(index, len(cf.step.Bodies)-1)])
	}
	return cf.frames[index].call(args)
}

// branch runs a Call, an If or a Case.
func (cf *controlFlow) branch(c *kernel.Context) error {
	body, args := 0, c.Inputs
	switch cf.step.Kind {
	case ir.If:
		if args = args[1:]; !compile.Truth(c.In(0)) {
			body = 1
		}
	case ir.Case:
		if c.In(0).Rank() != 0 {
			return status.Invalidf("the branch index must be a scalar, but has shape %v", c.In(0).Shape())
		}
		body, args = compile.Branch(kernel.In[int32](c, 0)[0], len(cf.step.Bodies)), args[1:]
	}
	results, err := cf.call(body, args)
	copy(c.Outputs, results)
	return err
}

// loop runs a While. Its trips alternate between two frames, so that each
// reads the last one's results where they lie and nothing is copied.
func (cf *controlFlow) loop(c *kernel.Context) error {
	cf.carried = append(cf.carried[:0], c.Inputs...)
	body := cf.step.Bodies[1]
	for trip := 0; ; trip++ {
		condition, err := cf.call(0, cf.carried)
		if err != nil {
			return err
		}
		if !compile.Truth(condition[0]) {
			copy(c.Outputs, cf.carried)
			return nil
		}
		results, err := cf.call(1+trip&1, cf.carried)
		if err == nil {
			err = cf.interrupted() // a body may have no steps to notice it
		}
		if err != nil {
			return err
		}
		for i, result := range results {
			if param := body.Results[i].Param; param >= 0 && param != i {
				result = result.Keep() // it lies in the frame that the next trip overwrites
			}
			cf.carried[i] = result
		}
	}
}
