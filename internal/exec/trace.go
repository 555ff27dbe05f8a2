package exec

import (
	"context"
	"time"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// StepInfo describes one step of a plan. A list of them has each step's nested steps right after it.
type StepInfo struct {
	// ID is the step's position in that list.
	ID int
	// Depth is how many calls, branches and loops the step is inside.
	Depth int
	// Name is the node's; for a fused step, that of the last node in it.
	Name string
	Op   string
	// Detail says what a fused step holds, such as "3x3/2 +bias +relu".
	Detail string
	// Inputs is the IDs of the steps whose outputs this one uses. Feeds and constants have none.
	Inputs []int
	// Outputs is the type and shape of each output, as "float32[1,7,7,64]"; only the type if the step did not run.
	Outputs []string
	// Flops is the arithmetic of one execution, for products and convolutions.
	Flops float64
}

// StepTiming is one execution of a step. A step in a loop has one for each
// trip, and the time of a call, branch or loop includes that of its steps.
type StepTiming struct {
	StepInfo
	Start    time.Duration // since the run began
	Duration time.Duration
}

// Trace is a record of one run.
type Trace struct {
	Steps   []StepInfo
	Timings []StepTiming // in order of their start
}

// maxTimings keeps the trace of a long loop within reason.
const maxTimings = 1 << 20

type tracer struct {
	Trace
	ids     map[*compile.Step]int
	samples []sample
	shapes  []stepShapes // by ID, from the first execution
	start   time.Time
}

type sample struct {
	id         int
	start, end time.Duration
}

type stepShapes struct {
	step    *compile.Step
	in, out []tensor.Shape
	ran     bool
}

// Trace is Run that records each step.
func (r *Runner) Trace(ctx context.Context, feeds, results []*tensor.Tensor) (Trace, error) {
	t := &tracer{ids: map[*compile.Step]int{}}
	t.list(r.main.plan, 0)
	t.samples, t.start = make([]sample, 0, 4*len(t.Steps)), time.Now()
	r.tracer = t
	err := r.Run(ctx, feeds, results)
	r.tracer = nil
	for id := range t.Steps {
		t.shapes[id].describe(&t.Steps[id])
	}
	for _, s := range t.samples {
		t.Timings = append(t.Timings, StepTiming{t.Steps[s.id], s.start, s.end - s.start})
	}
	return t.Trace, err
}

func (t *tracer) list(plan *compile.Plan, depth int) {
	producers := map[int]int{} // slot to ID
	for i := range plan.Steps {
		step := &plan.Steps[i]
		info := StepInfo{ID: len(t.Steps), Depth: depth, Name: step.Node.Name, Op: step.Node.Op}
		if step.Fused != nil {
			info.Detail = step.Fused.String()
		}
		for j := range step.Node.OutTypes {
			producers[step.Output+j] = info.ID
		}
		t.ids[step], t.Steps, t.shapes = info.ID, append(t.Steps, info), append(t.shapes, stepShapes{step: step})
		for _, body := range step.Bodies {
			t.list(body, depth+1)
		}
	}
	lastUser := map[int]*StepInfo{} // by ID
	for i, step := range plan.Steps {
		info := &t.Steps[t.ids[&plan.Steps[i]]]
		for _, slot := range step.Inputs {
			if id, found := producers[slot]; found && lastUser[id] != info {
				info.Inputs, lastUser[id] = append(info.Inputs, id), info
			}
		}
	}
}

func (t *tracer) execute(step *compile.Step, c *kernel.Context, run *kernel.Run) error {
	id, index := t.ids[step], len(t.samples)
	if index == maxTimings {
		return c.Execute(run)
	}
	t.samples = append(t.samples, sample{id: id, start: time.Since(t.start)})
	err := c.Execute(run)
	t.samples[index].end = time.Since(t.start)
	if shapes := &t.shapes[id]; err == nil && !shapes.ran {
		shapes.in, shapes.out, shapes.ran = shapesOf(c.Inputs), shapesOf(c.Outputs), true
	}
	return err
}

func shapesOf(tensors []*tensor.Tensor) []tensor.Shape {
	shapes := make([]tensor.Shape, len(tensors))
	for i, t := range tensors {
		shapes[i] = t.Shape()
	}
	return shapes
}

func (s *stepShapes) describe(info *StepInfo) {
	for i, dtype := range s.step.Node.OutTypes {
		text := dtype.String()
		if s.ran {
			text += s.out[i].String()
		}
		info.Outputs = append(info.Outputs, text)
	}
	if s.ran {
		info.Flops = s.flops()
	}
}

func (s *stepShapes) flops() float64 {
	if s.step.Fused != nil {
		return s.step.Fused.Flops(s.in, s.out)
	}
	var perOutput int
	switch n := s.step.Node; n.Op {
	case "MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3":
		a := s.in[0]
		if perOutput = a[len(a)-1]; n.Attr.Bool("transpose_a") || n.Attr.Bool("adj_x") {
			perOutput = a[len(a)-2]
		}
	case "Conv2D", "Conv3D":
		perOutput = s.in[1][:len(s.in[1])-1].Len()
	case "DepthwiseConv2dNative":
		perOutput = s.in[1][:2].Len()
	default:
		return 0
	}
	return 2 * float64(perOutput) * float64(s.out[0].Len())
}
