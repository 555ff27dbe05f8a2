package grad

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// call is a rule's view of one operation on the way back.
type call struct {
	emitter
	*Operation
	upstream  []Gradient
	wanted    []bool
	gradients []Gradient
}

func (c *call) in(i int) val  { return c.wrap(c.Inputs[i]) }
func (c *call) out(i int) val { return c.wrap(c.Outputs[i]) }

func (c *call) ins() []val {
	list := make([]val, len(c.Inputs))
	for i := range list {
		list[i] = c.in(i)
	}
	return list
}

// up returns the dense gradient of an output, which may be none.
func (c *call) up(i int) val { return c.wrap(c.upstream[i].Dense(c.b)) }

func (c *call) upOrZeros(i int) val {
	if c.upstream[i].None() {
		return c.out(i).zerosLike()
	}
	return c.up(i)
}

// ups is upOrZeros for every output.
func (c *call) ups() []val {
	list := make([]val, len(c.Outputs))
	for i := range list {
		list[i] = c.upOrZeros(i)
	}
	return list
}

// flowsInto reports whether one of some outputs has a gradient.
func (c *call) flowsInto(outputs ...int) bool {
	return slices.ContainsFunc(outputs, func(i int) bool { return !c.upstream[i].None() })
}

// set gives the gradients of the inputs from first on.
func (c *call) set(first int, gradients ...val) {
	for i, g := range gradients {
		c.gradients[first+i] = Gradient{Values: g.Value}
	}
}

func (c *call) flag(name string) bool { return c.Node.Attr.Bool(name) }

// unsupported fails, saying in what respect the op has no gradient.
func (c *call) unsupported(how string) val {
	c.b.Fail(c.blame(status.Errorf(status.Unimplemented, "no gradient is defined for op %s %s", c.Node.Op, how)))
	return c.wrap(nil)
}

// sibling applies an op with those of this node's attributes that it has too.
func (c *call) sibling(op string, operands ...val) val {
	return c.run(op, c.attrsFor(op), operands...).at(0)
}

// again is sibling for the node's own op.
func (c *call) again(operands ...val) val { return c.sibling(c.Node.Op, operands...) }

// flipped is again with one boolean attribute inverted.
func (c *call) flipped(op, flag string, operands ...val) val {
	a := c.attrsFor(op)
	a[flag] = !c.flag(flag)
	return c.opWith(op, a, operands...)
}

// attrsFor leaves out the types of op's inputs, which follow from the operands.
func (c *call) attrsFor(op string) attrs {
	def, a := opdef.Lookup(op), attrs{}
	for _, attr := range def.GetAttr() {
		typesInput := func(arg *pb.OpDef_ArgDef) bool { return arg.TypeAttr == attr.Name || arg.TypeListAttr == attr.Name }
		if value := c.Node.Attr.Value(attr.Name); value != nil && !slices.ContainsFunc(def.InputArg, typesInput) {
			a[attr.Name] = value
		}
	}
	return a
}

// define gives a rule to some ops, whose names are separated by spaces.
func (t table) define(ops string, r reads, body func(c *call)) {
	entry := rule{reads: r, backward: func(b Builder, op *Operation, upstream []Gradient, wanted []bool) []Gradient {
		c := &call{emitter{b}, op, upstream, wanted, make([]Gradient, len(op.Inputs))}
		if slices.ContainsFunc(upstream, func(g Gradient) bool { return !g.None() }) {
			body(c)
		}
		return c.gradients
	}}
	for op := range strings.FieldsSeq(ops) {
		t[op] = entry
	}
}

// partial returns the gradient of one input, given the gradient g of the first output.
type partial func(c *call, g val) val

// each defines ops input by input. An input with no partial is an error if its gradient is wanted.
func (t table) each(ops string, r reads, partials ...partial) {
	t.define(ops, r, func(c *call) { c.each(c.up(0), partials...) })
}

func (c *call) each(g val, partials ...partial) {
	for i, wanted := range c.wanted {
		switch {
		case !wanted || g.none():
		case !differentiable(c.Inputs[i]) && c.in(i).dtype() != g.dtype(): // g is an integer only under BackpropIntegers
		case i < len(partials) && partials[i] != nil:
			c.set(i, partials[i](c, g))
		default:
			c.unsupported("with respect to its input " + c.Node.InputArgs()[i])
		}
	}
}

// unchanged is the partial of an input that passes straight through.
func unchanged(_ *call, g val) val { return g }

// flat is the partial of input i, on which the output depends only in steps.
func flat(i int) partial { return func(c *call, _ val) val { return c.in(i).zerosLike() } }

// upstream stands for g among the operands of through.
const upstream = -1

// through is the partial that applies a sibling op to some of the node's inputs.
func through(op string, operands ...int) partial {
	return func(c *call, g val) val {
		list := make([]val, len(operands))
		for i, operand := range operands {
			if list[i] = g; operand != upstream {
				list[i] = c.in(operand)
			}
		}
		return c.sibling(op, list...)
	}
}

// formula restates an op in other ops. It may leave out outputs that are constant.
type formula func(c *call, in []val) []val

// restate defines ops by differentiating a formula for them.
func (t table) restate(ops string, f formula) {
	t.define(ops, inputs, func(c *call) { c.differentiate(f) })
}

func (c *call) differentiate(f formula) {
	c.gradients = c.pullBack(c.ins(), c.wanted, c.upstream, func(in []val) []val {
		return f(&call{emitter: in[0].emitter, Operation: c.Operation}, in)
	})
}

// pullBack returns the gradients of the wanted arguments of f, given those of its results.
// f must compute with its arguments alone, as only their builder records.
func (e emitter) pullBack(arguments []val, wanted []bool, upstream []Gradient, f func([]val) []val) []Gradient {
	gradients := make([]Gradient, len(arguments))
	recorder := &Recorder{Builder: e.b}
	var sources, targets []Value
	var seeds []Gradient
	recorded := make([]val, len(arguments))
	for i, argument := range arguments {
		if wanted[i] {
			argument = argument.apply("Identity") // one value may be two arguments
			sources = append(sources, argument.Value)
		}
		recorded[i] = emitter{recorder}.wrap(argument.Value)
	}
	for i, result := range f(recorded) {
		if !result.none() && !upstream[i].None() {
			targets, seeds = append(targets, result.Value), append(seeds, upstream[i])
		}
	}
	if e.b.Err() != nil {
		return gradients
	}
	found, err := Backprop(e.b, recorder.Operations, targets, seeds, sources)
	for i := range gradients {
		if err == nil && wanted[i] {
			gradients[i], found = found[0], found[1:]
		}
	}
	return gradients
}
