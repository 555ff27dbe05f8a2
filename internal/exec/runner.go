package exec

import (
	"context"
	"errors"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Runner runs one plan, one run at a time, and keeps its memory for the next.
type Runner struct {
	run     kernel.Run
	done    <-chan struct{}
	main    *frame
	loans   []tensor.Tensor // the feeds, borrowed
	args    []*tensor.Tensor
	current *kernel.Node // the one to blame for a panic
	tracer  *tracer
}

// NewRunner returns a runner that uses at most the given threads, or all cores if that is zero.
func NewRunner(plan *compile.Plan, env *kernel.Env, threads int) *Runner {
	r := &cpu.Apart[Runner](1)[0]
	*r = Runner{
		run:   kernel.Run{Env: env, Team: cpu.NewTeam(threads)},
		loans: cpu.Apart[tensor.Tensor](plan.Params),
		args:  make([]*tensor.Tensor, plan.Params),
	}
	for i := range r.args {
		r.args[i] = &r.loans[i]
	}
	r.main = r.newFrame(plan)
	return r
}

// Run computes results from feeds, which must fit what the plan was compiled for.
// It neither writes nor keeps the feeds, and the results belong to the caller.
// After an error that wraps status.ErrPanic the runner must not be used again.
func (r *Runner) Run(ctx context.Context, feeds, results []*tensor.Tensor) (err error) {
	r.run.Ctx, r.done = ctx, ctx.Done()
	r.run.Team.Begin(r.done)
	defer r.finish(&err)
	for i, feed := range feeds {
		r.loans[i].SetLoan(feed)
	}
	values, err := r.main.call(r.args)
	if err != nil {
		return err
	}
	for i, result := range r.main.plan.Results {
		if result.Buffer == compile.NoBuffer {
			results[i], err = r.run.Clone(values[i])
		} else {
			results[i], err = r.run.Take(&r.main.buffers[result.Buffer], values[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) finish(err *error) {
	if cause := recover(); cause != nil {
		if *err = status.FromPanic(cause); r.current != nil {
			*err = r.current.Blame(*err)
		}
	}
	r.run.Team.End()
	clear(r.loans)
	if main := r.main; main.plan.Dataflow { // its values are on the heap, where an idle runner would hold them
		clear(main.slots[:main.plan.Params])
		clear(main.results)
	}
	if closing := r.run.EndStep(); closing != nil {
		*err = errors.Join(*err, closing)
	}
	r.run.Ctx, r.done = nil, nil
}

func (r *Runner) execute(step *compile.Step, c *kernel.Context) (err error) {
	r.current = step.Node
	if r.tracer == nil {
		err = c.Execute(&r.run)
	} else {
		err = r.tracer.execute(step, c, &r.run)
	}
	// Checked afterwards and first: a kernel that was cut short leaves anything in its outputs.
	if stopped := r.interrupted(); stopped != nil {
		return stopped
	}
	return err
}

func (r *Runner) interrupted() error {
	if r.done == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.run.Interrupted()
	default:
		return nil
	}
}
