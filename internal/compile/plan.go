package compile

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Plan is a graph ready to run. It is immutable, and serves any number of runs at once.
//
// Values live in numbered slots: first the parameters, then constants and the outputs of steps.
type Plan struct {
	Params    int
	Constants []*tensor.Tensor // by slot; nil where the slot is not a constant's
	Steps     []Step
	Results   []Result
	// Buffers is how many pieces of memory the steps share. A dataflow plan has none.
	Buffers  int
	Dataflow bool
}

// Step is one node of a plan.
type Step struct {
	Node     *kernel.Node
	Kind     ir.Kind
	Impl     kernel.Impl
	Fused    ir.Fused
	Bodies   []*Plan
	Counting *ir.Counting
	Inputs   []int // slots
	Output   int   // the slot of the first output; the others follow
	Buffers  []int // for each output, or NoBuffer
	Control  []int // steps
	Blocks   bool
}

// Result says where a plan leaves one of its results.
type Result struct {
	Slot int
	// Buffer holds the result and nothing else, or is NoBuffer.
	Buffer int
	// Param is the parameter whose memory the result shares, or -1.
	Param int
}

// NoBuffer marks a value that lives on the heap or in another's memory.
const NoBuffer = -1

// lower turns a graph into a plan. Most of its time goes on reading and packing weights, so it does that in parallel.
func (c *compiler) lower(g *ir.Graph, team *cpu.Team) (*Plan, error) {
	var jobs []func() error
	plan := c.layOut(g, &jobs, true)
	errs := make([]error, len(jobs))
	// Last first: a network's largest weights come last, and the memory that they are read into then serves the rest.
	var taken atomic.Int64
	const jobCost = 1 << 12
	team.For(team.Threads(), len(jobs)*jobCost/team.Threads(), func(int, int) {
		for i := len(jobs) - int(taken.Add(1)); i >= 0 && c.ctx.Err() == nil; i = len(jobs) - int(taken.Add(1)) {
			errs[i] = jobs[i]()
		}
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	return plan, status.FromContext(c.ctx)
}

// layOut numbers a graph's values and steps, and adds the work that is left to jobs.
func (c *compiler) layOut(g *ir.Graph, jobs *[]func() error, isMain bool) *Plan {
	g.Rewrite(func(*ir.Editor, *ir.Node) {})
	plan := &Plan{Params: len(g.Params), Dataflow: g.Dataflow}
	slots, steps, count := make(map[*ir.Node]int, len(g.Nodes)), map[*ir.Node]int{}, 0
	var nodes []*ir.Node // of the steps
	for _, n := range slices.Concat(g.Params, g.Nodes) {
		slots[n], count = count, count+len(n.OutTypes)
		if n.Kind != ir.Param && (n.Kind != ir.Const || len(n.Control) > 0) {
			steps[n], nodes = len(nodes), append(nodes, n)
		}
	}
	plan.Constants, plan.Steps = make([]*tensor.Tensor, count), make([]Step, len(nodes))
	for _, n := range g.Nodes {
		if _, isStep := steps[n]; !isStep && (n.Out(0).Uses() > 0) {
			*jobs = append(*jobs, func() (err error) {
				plan.Constants[slots[n]], err = n.Constant.Value()
				return n.Blame(err)
			})
		}
	}
	for i, n := range nodes {
		step := &plan.Steps[i]
		*step = Step{Node: n.Node, Kind: n.Kind, Fused: n.Fused, Counting: n.Counting, Output: slots[n], Blocks: c.blocks(n)}
		// A user's kernel may wait without saying so, and may ask which trip of a loop it is in.
		step.Blocks = step.Blocks || c.Registry.Extended(n.Def.GetName())
		for _, input := range n.Inputs {
			step.Inputs = append(step.Inputs, slots[input.Node]+input.Index)
		}
		for _, before := range n.Control {
			if index, isStep := steps[before]; isStep {
				step.Control = append(step.Control, index)
			}
		}
		for _, body := range n.Bodies {
			step.Bodies = append(step.Bodies, c.layOut(body, jobs, false))
		}
		if n.Kind == ir.Op || n.Kind == ir.Const {
			*jobs = append(*jobs, func() error { return c.prepare(step, n, isMain && !n.Conditional) })
		}
	}
	for _, result := range g.Results {
		plan.Results = append(plan.Results, Result{Slot: slots[result.Node] + result.Index, Buffer: NoBuffer, Param: -1})
	}
	if !g.Dataflow {
		c.planMemory(plan, nodes)
	}
	return plan
}

// prepare gives a step its kernel. If that fails for a node that may never run, the step fails when it does.
func (c *compiler) prepare(step *Step, n *ir.Node, certain bool) (err error) {
	defer status.Recover(&err)
	if n.Kind == ir.Const {
		value, err := n.Constant.Value()
		step.Kind, step.Impl = ir.Op, kernel.Impl{Shape: kernel.UnknownOutputs, Run: func(c *kernel.Context) error {
			c.Set(0, value)
			return nil
		}}
		return n.Blame(err)
	}
	impl, failure := c.resolve(n)
	if step.Impl = impl; failure == nil || certain || n.Fused != nil || errors.Is(failure, status.ErrPanic) {
		return failure
	}
	step.Impl = kernel.Impl{Shape: kernel.UnknownOutputs, Run: func(*kernel.Context) error { return failure }}
	return nil
}
