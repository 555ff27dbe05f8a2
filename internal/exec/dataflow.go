package exec

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// scheduler runs each step of a dataflow plan when its inputs have arrived.
//
// The untaken side of a Switch is dead, and so is all that follows from it up to a Merge.
// Steps run on the caller's goroutine, each with all the run's threads; only those
// that may block get a goroutine of their own.
type scheduler struct {
	*frame
	*topology
	ready   []task
	urgent  []task           // sends and receives, for which other tasks wait
	outputs []*tensor.Tensor // scratch

	unreserved int // bytes of the trips and goroutines that the last task made

	waiting  int // blocking steps in flight
	finished chan completion
	waitCtx  context.Context
	stopWait context.CancelFunc
}

// task is one step in one trip.
type task struct {
	step int
	trip *trip
}

type completion struct {
	task
	outputs []*tensor.Tensor
	err     error
}

func (f *frame) schedule() error {
	if f.dataflow == nil {
		t, err := analyse(f.plan)
		if err != nil {
			return err
		}
		f.dataflow = &scheduler{frame: f, topology: t, finished: make(chan completion)}
	}
	// Values outlive steps in no fixed order, so they all live on the heap.
	for i := range f.plan.Params {
		var err error
		if f.slots[i], err = f.run.Keep(f.slots[i]); err != nil {
			return err
		}
	}
	for i, result := range f.plan.Results {
		f.results[i] = f.slots[result.Slot]
	}
	if err := f.dataflow.drain(); err != nil {
		return err
	}
	if i := slices.Index(f.results, nil); i >= 0 {
		producer := f.plan.Steps[f.dataflow.producer[f.plan.Results[i].Slot]]
		return producer.Node.Blame(status.Invalidf("the tensor has no value: it lies on a branch that was not taken"))
	}
	return nil
}

func (s *scheduler) drain() error {
	defer s.abandon()
	root := s.addTrip(&loop{region: s.root}, 0)
	for _, source := range s.sources {
		s.start(task{source, root})
	}
	var err error
	for next := 0; err == nil; {
		switch last := len(s.urgent) - 1; {
		case s.unreserved > 0:
			err, s.unreserved = limits.Reserve(s.unreserved), 0
		case last >= 0:
			t := s.urgent[last]
			s.urgent = s.urgent[:last]
			err = s.runTask(t)
		case next < len(s.ready):
			err = s.runTask(s.ready[next])
			if next++; err == nil && next > len(s.ready)/2 {
				s.ready, next = slices.Delete(s.ready, 0, next), 0
				err = s.poll()
			}
		case s.waiting > 0:
			err = s.collect(<-s.finished)
		default:
			return nil
		}
	}
	return err
}

// poll notices what has happened outside, so that a busy loop starves nothing.
func (s *scheduler) poll() error {
	if s.waiting > 0 {
		select {
		case done := <-s.finished:
			return s.collect(done)
		default:
		}
	}
	return s.interrupted()
}

func (s *scheduler) collect(done completion) error {
	if s.waiting--; done.err == nil {
		s.complete(done.task, done.outputs, slices.Contains(done.outputs, nil))
	}
	return done.err
}

// abandon stops the blocking steps that an error left behind, and waits for them.
func (s *scheduler) abandon() {
	if s.stopWait != nil {
		s.stopWait()
	}
	for ; s.waiting > 0; s.waiting-- {
		<-s.finished
	}
	clear(s.outputs[:cap(s.outputs)])
	s.ready, s.urgent, s.waitCtx, s.stopWait = nil, nil, nil, nil
}

func (s *scheduler) start(t task) {
	t.trip.nodes[s.sites[t.step].index].started = true
	t.trip.active++
	if isTransfer(&s.plan.Steps[t.step]) {
		s.urgent = append(s.urgent, t)
	} else {
		s.ready = append(s.ready, t)
	}
}

func (s *scheduler) runTask(t task) error {
	step, site := &s.plan.Steps[t.step], &s.sites[t.step]
	state := &t.trip.nodes[site.index]
	inputs := t.trip.inputs[site.inputs:][:len(step.Inputs)]
	for i, slot := range step.Inputs {
		if s.producer[slot] < 0 {
			inputs[i] = s.slots[slot]
		}
	}
	outputs := slices.Grow(s.outputs[:0], len(step.Node.OutTypes))[:len(step.Node.OutTypes)]
	s.outputs = outputs
	clear(outputs)
	dead := state.dead > 0 && step.Kind != ir.ControlTrigger
	switch {
	case step.Kind == ir.Merge:
		dead = merge(state, inputs, outputs)
	case isTransfer(step):
		return s.transfer(t, step, inputs, dead)
	case dead:
	case step.Kind == ir.Switch:
		if err := route(inputs, outputs); err != nil {
			return step.Node.Blame(err)
		}
	case step.Kind > ir.Switch:
		copy(outputs, inputs)
	case step.Blocks:
		s.runAside(t, step, slices.Clone(inputs))
		clear(inputs)
		return nil
	default:
		c := s.contexts[t.step]
		copy(c.Inputs, inputs)
		if err := s.execute(step, c); err != nil {
			return err
		}
		copy(outputs, c.Outputs)
		clear(c.Inputs)
		clear(c.Outputs)
	}
	clear(inputs)
	s.complete(t, outputs, dead)
	return nil
}

func merge(state *nodeState, inputs, outputs []*tensor.Tensor) (dead bool) {
	chosen := state.chosen - 1
	if chosen < 0 {
		chosen = slices.IndexFunc(inputs, func(t *tensor.Tensor) bool { return t != nil })
	}
	if chosen >= 0 {
		outputs[0], outputs[1] = inputs[chosen], tensor.Scalar(int32(chosen))
	}
	return chosen < 0
}

// route sends a Switch's data to the output that its predicate or index selects.
func route(inputs, outputs []*tensor.Tensor) error {
	switch selector := inputs[1]; {
	case selector.Rank() != 0:
		return status.Invalidf("the predicate must be a scalar, but has shape %v", selector.Shape())
	case selector.DType() == tensor.Int32:
		outputs[compile.Branch(tensor.Data[int32](selector)[0], len(outputs))] = inputs[0]
	case compile.Truth(selector):
		outputs[1] = inputs[0]
	default:
		outputs[0] = inputs[0]
	}
	return nil
}

func (s *scheduler) runAside(t task, step *compile.Step, inputs []*tensor.Tensor) {
	s.run.Step() // made now, so that the copy shares it
	run, position := s.run, t.trip.position()
	s.aside(t, func(ctx context.Context) ([]*tensor.Tensor, error) {
		if run.Ctx, run.Team = ctx, nil; position != (rendezvous.Position{}) {
			run.Ctx = rendezvous.At(ctx, position)
		}
		return kernel.Invoke(&run, step.Node, step.Impl, inputs...)
	})
}

// aside gives a task that may block a goroutine.
func (s *scheduler) aside(t task, work func(context.Context) ([]*tensor.Tensor, error)) {
	if s.waitCtx == nil {
		s.waitCtx, s.stopWait = context.WithCancel(s.run.Ctx)
	}
	s.waiting++
	s.unreserved += waitBytes
	go func(ctx context.Context) {
		done := completion{task: t}
		defer func() { s.finished <- done }()
		defer status.Recover(&done.err)
		done.outputs, done.err = work(ctx)
	}(s.waitCtx)
}

// complete passes a task's outputs on. Nil ones are dead.
func (s *scheduler) complete(t task, outputs []*tensor.Tensor, dead bool) {
	switch s.plan.Steps[t.step].Kind {
	case ir.Enter:
		s.enter(t.trip, token{t.step, outputs[0]})
	case ir.Exit:
		s.exit(t.trip, token{t.step, outputs[0]})
	case ir.NextIteration:
		s.nextIteration(t.trip, token{t.step, outputs[0]})
	default:
		s.deliver(t.trip, t.step, outputs, dead)
	}
	t.trip.active--
	s.retire(t.trip.loop)
}

func (s *scheduler) deliver(t *trip, from int, outputs []*tensor.Tensor, dead bool) {
	step := &s.plan.Steps[from]
	for i, value := range outputs {
		for _, e := range s.sites[from].data[i] {
			s.receive(task{e.step, t}, e.input, value, step.Kind == ir.Enter)
		}
		if t.loop.parent == nil {
			for _, result := range s.fetched[step.Output+i] {
				s.results[result] = value
			}
		}
	}
	for _, after := range s.sites[from].controls {
		state := &t.nodes[s.sites[after].index]
		if state.waits--; dead && s.plan.Steps[after].Kind != ir.Merge {
			state.dead++
		}
		s.startIfReady(task{after, t})
	}
}

func (s *scheduler) receive(t task, input int, value *tensor.Tensor, entering bool) {
	step, site := &s.plan.Steps[t.step], &s.sites[t.step]
	state := &t.trip.nodes[site.index]
	switch {
	case state.started:
		return
	case value != nil:
		if t.trip.inputs[site.inputs+input] = value; state.chosen == 0 {
			state.chosen = input + 1
		}
	case entering: // a loop that is entered dead has no back edge to wait for
		state.dead += len(step.Inputs)
	default:
		state.dead++
	}
	if step.Kind != ir.Merge {
		state.waits--
	}
	s.startIfReady(t)
}

func (s *scheduler) startIfReady(t task) {
	step, state := &s.plan.Steps[t.step], &t.trip.nodes[s.sites[t.step].index]
	if state.started || state.waits > 0 {
		return
	}
	if step.Kind != ir.Merge || state.chosen > 0 || state.dead >= len(step.Inputs) || s.sites[t.step].given {
		s.start(t)
	}
}
