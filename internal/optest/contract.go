package optest

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// execute runs a node as a plan would, on borrowed inputs and into dirty memory, and
// checks that it keeps the kernel contract and that its rule agrees with its outputs.
func (h *Harness) execute(n *kernel.Node, inputs Tensors) (outputs Tensors, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = breach("%v\n%s", cause, debug.Stack())
		}
	}()
	impl, err := h.registry.Resolve(n)
	if err != nil {
		return nil, err
	}
	c := kernel.NewContext(n, impl)
	for i, input := range inputs {
		if h.Lend != nil {
			c.Inputs[i] = h.Lend(i, input)
		} else {
			c.Inputs[i] = input.Clone().Lend()
		}
	}
	for i := range c.Outputs {
		buffer := new(tensor.Buffer)
		defer buffer.Release()
		c.Place(i, buffer)
	}
	// As in a plan: a kernel that was cut short leaves anything in its outputs.
	run := func() error {
		err := c.Execute(h.Run)
		if h.Team.Cancelled() {
			return h.Interrupted()
		}
		return err
	}
	if err := run(); err != nil {
		return nil, err
	}
	byName := len(n.Def.GetInputArg()) > 0 && n.Def.InputArg[0].Name == "handle" // an old op that finds its state by a string
	if !n.Stateful() && !byName && !slices.ContainsFunc(n.InTypes, tensor.DType.IsRef) && !impl.View {
		// The second run finds the first one's outputs, spoilt, in its buffers.
		spoil(c.Outputs)
		if err := run(); errors.Is(err, status.Canceled) || errors.Is(err, status.ResourceExhausted) {
			return nil, err
		} else if err != nil {
			return nil, breach("the second run failed: %v", err)
		}
	}
	for i, output := range c.Outputs {
		if want := n.OutTypes[i]; !want.IsRef() && output.DType() != want {
			return nil, breach("output %d has type %v, not %v", i, output.DType(), want)
		}
		outputs = append(outputs, output.Keep())
	}
	for i, input := range inputs {
		if !bytes.Equal(input.Bytes(), c.Inputs[i].Bytes()) {
			return nil, breach("the kernel wrote to input %d", i)
		}
	}
	spoil(c.Inputs) // so that a later op notices an input that was stored without Keep
	return outputs, checkRule(n, impl.Shape, inputs, outputs)
}

func breach(format string, args ...any) error { return status.FromPanic(fmt.Sprintf(format, args...)) }

func spoil(tensors Tensors) {
	for _, t := range tensors {
		if !t.Borrowed() {
			continue
		}
		filler := byte(0x7b)
		if t.DType() == tensor.Bool {
			filler = 1
		}
		memory := t.Bytes()
		for i := range memory {
			memory[i] = filler
		}
	}
}

// knowledge is one way to know less about an input than a run does.
type knowledge struct {
	name string
	fact func(*tensor.Tensor) kernel.Fact
}

// symbolBase maps a size to a symbol, so that equal sizes share one and a rule's output can be mapped back.
const symbolBase = -2

var (
	everything = knowledge{"values", func(t *tensor.Tensor) kernel.Fact {
		return kernel.Fact{Shape: tensor.Ranked(t.Shape()...), Value: t}
	}}
	partialKnowledge = []knowledge{
		{"shape only", func(t *tensor.Tensor) kernel.Fact { return kernel.Fact{Shape: tensor.Ranked(t.Shape()...)} }},
		{"rank only", func(t *tensor.Tensor) kernel.Fact {
			return kernel.Fact{Shape: tensor.Ranked(tensor.UnknownDims(t.Rank())...)}
		}},
		{"symbolic sizes", func(t *tensor.Tensor) kernel.Fact { return symbolic(t, t.Rank()) }},
		{"a symbolic first size", func(t *tensor.Tensor) kernel.Fact { return symbolic(t, min(t.Rank(), 1)) }},
		{"nothing", func(*tensor.Tensor) kernel.Fact { return kernel.Fact{} }},
	}
)

func symbolic(t *tensor.Tensor, leading int) kernel.Fact {
	dims := t.Shape().Clone()
	for i := range leading {
		dims[i] = symbolBase - dims[i]
	}
	return kernel.Fact{Shape: tensor.Ranked(dims...)}
}

// checkRule demands that the rule accepts valid inputs however little it
// knows of them, and that what it then says is true of the outputs.
func checkRule(n *kernel.Node, rule kernel.Rule, inputs, outputs Tensors) error {
	try := func(k knowledge, only int) error {
		facts := make([]kernel.Fact, len(inputs))
		for i, input := range inputs {
			switch {
			case n.InTypes[i].IsRef():
			case only < 0 || only == i:
				facts[i] = k.fact(input)
			default:
				facts[i] = everything.fact(input)
			}
		}
		shapes, err := kernel.Infer(n, rule, facts)
		if err != nil {
			return breach("knowing %s of input %d (-1 is all), the rule failed: %v", k.name, only, err)
		}
		for i, shape := range shapes {
			if !n.OutTypes[i].IsRef() && !describes(shape, outputs[i].Shape()) {
				return breach("knowing %s of input %d (-1 is all), the rule gave %d for output %d of shape %v",
					k.name, only, []int(shape.Dims), i, outputs[i].Shape())
			}
		}
		return nil
	}
	const mostInputsTried = 8
	for _, k := range partialKnowledge {
		for only := -1; only < min(len(inputs), mostInputsTried); only++ {
			if err := try(k, only); err != nil {
				return err
			}
		}
	}
	return try(everything, -1)
}

func describes(shape tensor.Partial, actual tensor.Shape) bool {
	return !shape.Ranked || slices.EqualFunc(shape.Dims, actual, func(said, size int) bool {
		return said == size || said == tensor.Unknown || said == symbolBase-size
	})
}
