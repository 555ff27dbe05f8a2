package exec

import (
	"math"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// controlFlow runs a step that has nested plans.
type controlFlow struct {
	*Runner
	step    *compile.Step
	frames  []*frame // by body, made on first use; a loop's body has two
	carried []*tensor.Tensor

	counts   []int32
	counters []*tensor.Tensor // borrowed views of counts
}

func (r *Runner) newControlFlow(step *compile.Step) kernel.Kernel {
	cf := &controlFlow{Runner: r, step: step, frames: make([]*frame, len(step.Bodies)+1)}
	switch {
	case step.Kind != ir.While:
		return cf.branch
	case step.Counting == nil:
		return cf.loop
	}
	cf.counts = make([]int32, len(step.Counting.Counters))
	for j := range cf.counts {
		cf.counters = append(cf.counters, tensor.Of(cf.counts[j:j+1]).Lend())
	}
	return cf.countedLoop
}

func (cf *controlFlow) call(index int, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if cf.frames[index] == nil {
		// Each level of nested loops doubles the frames, so the size of the graph does not bound them.
		const slotBytes = 1 << 10
		plan := cf.step.Bodies[min(index, len(cf.step.Bodies)-1)]
		if err := limits.Reserve((1 + len(plan.Steps) + len(plan.Constants)/8) * slotBytes); err != nil {
			return nil, err
		}
		cf.frames[index] = cf.newFrame(plan)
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

// loop runs a While.
func (cf *controlFlow) loop(c *kernel.Context) error {
	cf.carried = append(cf.carried[:0], c.Inputs...)
	for trip := 0; ; trip++ {
		condition, err := cf.call(0, cf.carried)
		if err != nil {
			return err
		}
		if !compile.Truth(condition[0]) {
			copy(c.Outputs, cf.carried)
			return nil
		}
		if err := cf.trip(trip); err != nil {
			return err
		}
	}
}

// countedLoop runs a While whose number of trips follows from its arguments.
func (cf *controlFlow) countedLoop(c *kernel.Context) error {
	arg := func(i int) int32 { return kernel.In[int32](c, i)[0] }
	trips := int64(math.MaxInt64)
	for _, bound := range cf.step.Counting.Bounds {
		trips = min(trips, int64(arg(bound.Limit))-int64(arg(bound.Counter)))
	}
	cf.carried = append(cf.carried[:0], c.Inputs...)
	for j, i := range cf.step.Counting.Counters {
		cf.counts[j], cf.carried[i] = arg(i), cf.counters[j]
	}
	for trip := range trips {
		if err := cf.trip(int(trip & 1)); err != nil {
			return err
		}
		for j := range cf.counts {
			cf.counts[j]++
		}
	}
	copy(c.Outputs, cf.carried)
	return nil
}

// trip runs a loop's body once. Trips alternate between two frames, so
// that each reads the last one's results where they lie and nothing is copied.
func (cf *controlFlow) trip(number int) error {
	results, err := cf.call(1+number&1, cf.carried)
	if err != nil {
		return err
	}
	for i, result := range cf.step.Bodies[1].Results {
		if cf.carried[i] = results[i]; result.Param >= 0 && result.Param != i {
			// It lies in the frame that the next trip overwrites.
			if cf.carried[i], err = cf.run.Keep(results[i]); err != nil {
				return err
			}
		}
	}
	return cf.interrupted() // a body may have no steps to notice it
}
