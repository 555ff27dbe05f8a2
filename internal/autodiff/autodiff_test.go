package autodiff

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func dense(c calc, x value) value {
	hidden := c.op("Tanh", c.op("BiasAdd", c.op("MatMul", x, c.random(1, 4, 3)), c.random(2, 3)))
	return c.op("Square", c.op("Softmax", c.with("MatMul", attrs{"transpose_a": true}, hidden, x)))
}

func cube(c calc, x value) value { return c.op("Mul", x, c.op("Square", x)) }
func sine(c calc, x value) value { return c.op("Sin", x) }

func (c calc) reference(body model) *pb.NameAttrList {
	return &pb.NameAttrList{Name: c.define(tensor.Partial{}, body)}
}

var float = []tensor.DType{tensor.Float64}

// models take a [2,4].
var models = map[string]model{
	"dense": dense,
	"convolution": func(c calc, x value) value {
		image := c.op("Reshape", x, c.ints(2, 2, 2, 1))
		features := c.with("Conv2D", attrs{"strides": []int{1, 1, 1, 1}, "padding": "SAME"}, image, c.random(3, 2, 2, 1, 2))
		return c.op("Mean", c.op("Sigmoid", c.op("Transpose", features, c.ints(3, 1, 2, 0))), c.ints(1, -1))
	},
	"indexing": func(c calc, x value) value {
		rows := c.op("GatherV2", x, c.ints(1, 1, 0), c.Const(tensor.Scalar[int32](0)))
		joined := c.op("ConcatV2", rows, c.op("Exp", x), c.Const(tensor.Scalar[int32](0)))
		return c.op("Mul", c.op("Mul", joined, c.sum(x)), c.op("Max", joined, c.ints(0)))
	},
	"call": func(c calc, x value) value {
		return c.op(c.reference(cube).Name, c.with("PartitionedCall", attrs{"f": c.reference(sine), "Tout": float}, x))
	},
	"branches": func(c calc, x value) value {
		f, g := c.reference(cube), c.reference(sine)
		x = c.with("If", attrs{"then_branch": f, "else_branch": g, "Tout": float}, c.Const(tensor.Scalar(false)), x)
		return c.with("Case", attrs{"branches": []*pb.NameAttrList{f, g}, "Tout": float}, c.Const(tensor.Scalar[int32](0)), x)
	},
	"loop": func(c calc, x value) value {
		small := c.reference(func(c calc, x value) value { return c.op("Less", c.sum(c.op("Square", x)), c.number(9)) })
		grow := c.reference(func(c calc, x value) value { return c.op("AddV2", x, c.op("Sin", x)) })
		return c.with("While", attrs{"cond": small, "body": grow}, x)
	},
}

func TestDerivativesAgreeWithDifferences(t *testing.T) {
	for name, f := range models {
		for mode, async := range map[string]bool{"sync": false, "async": true} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				c := newCalc(t, eager.Options{Async: async})
				x, u, v := c.random(4, 2, 4), c.random(5, 2, 4), c.random(6, 2, 4)
				slope := difference(f, v)(c, x)
				c.near("the tangent", forward(f, v, false)(c, x), slope)
				c.near("the gradient along v", c.sum(c.op("Mul", reverse(f)(c, x), v)), c.sum(slope))
				c.near("the batch of tangents", forward(f, c.op("Pack", u, v, u), true)(c, x),
					c.op("Pack", difference(f, u)(c, x), slope, difference(f, u)(c, x)))

				hessian := difference(reverse(f), v)(c, x)
				along := func(c calc, x value) value { return c.op("Mul", reverse(f)(c, x), v) }
				c.near("reverse over reverse", reverse(along)(c, x), hessian)
				c.near("forward over reverse", forward(reverse(f), v, false)(c, x), hessian)
				c.near("reverse over forward", reverse(forward(f, v, false))(c, x), hessian)
				c.near("batched forward over reverse", forward(reverse(f), c.op("Pack", v, v), true)(c, x), c.op("Pack", hessian, hessian))
				c.near("forward over forward", c.sum(forward(forward(f, v, false), u, false)(c, x)), c.sum(c.op("Mul", hessian, u)))
			})
		}
	}
}

func TestDerivativesWhileTracing(t *testing.T) {
	c := newCalc(t, eager.Options{})
	looped := func(c calc, x value) value {
		trace := func(f model) construct.Trace {
			return func(body *construct.Body, args values) (values, error) {
				return values{f(c.through(body.Builder()), args[0])}, nil
			}
		}
		small := func(c calc, x value) value { return c.op("Less", c.sum(c.op("Square", x)), c.number(9)) }
		grow := func(c calc, x value) value { return c.op("AddV2", x, c.op("Sin", x)) }
		return construct.While(c.Builder, values{x}, trace(small), trace(grow))[0]
	}
	x, shape := c.random(4, 2, 4), tensor.Ranked(2, 4)
	c.near("the loop's gradient", c.op(c.define(shape, reverse(looped)), x), reverse(models["loop"])(c, x))
	hessians := func(c calc, x value) value { return forward(reverse(dense), c.random(5, 3, 2, 4), true)(c, x) }
	c.near("the Hessian's products", c.op(c.define(shape, hessians), x), hessians(c, x))
}

func TestWhatATapeRecords(t *testing.T) {
	c := newCalc(t, eager.Options{})
	tape := NewTape(true)
	x, unwatched, unused := c.number(3), c.number(5), c.number(7)
	tape.Watch(x, unused, c.ints(1))
	in := c.under(tape)
	y := in.op("AddN", in.op("Mul", x, in.op("Neg", unwatched)), in.op("StopGradient", x), c.op("Sin", x))
	if len(tape.ops) != 2 {
		t.Errorf("the tape has %d ops, want Mul and AddN", len(tape.ops))
	}
	z := in.op("Mul", y, unwatched)
	gradients := c.gradient(tape, z, unwatched, x, unused)
	if !gradients[0].None() || !gradients[2].None() {
		t.Errorf("got %v", gradients)
	}
	c.near("dz/dx", gradients[1].Values, c.number(-25))
	c.near("dz/dy", c.gradient(tape, z, y)[0].Values, c.number(5))
	seeded, err := tape.Gradient(c.Builder, values{y, z}, []grad.Gradient{{Values: c.number(10)}}, values{x})
	c.ok(err)
	c.near("the seeded gradient", seeded[0].Values, c.number(-75))
}

func TestPersistentTapeDifferentiatesItself(t *testing.T) {
	c := newCalc(t, eager.Options{})
	tape, x := NewTape(true), c.number(2)
	tape.Watch(x)
	c = c.under(tape)
	y := cube(c, x)
	for _, want := range []float64{12, 12, 6} {
		y = c.gradient(tape, y, x)[0].Values
		c.near("the derivative", y, c.number(want))
	}
}

func TestTapeKeepsOnlyWhatItNeeds(t *testing.T) {
	c := newCalc(t, eager.Options{})
	tape, x := NewTape(false), c.random(1, 8)
	tape.Watch(x)
	in := c.under(tape)
	negated := in.op("Neg", x)
	doubled := in.op("AddV2", negated, negated)
	y := in.op("Sin", doubled)
	unread, read := weak.Make(negated.Constant()), weak.Make(doubled.Constant())
	if runtime.GC(); unread.Value() != nil || read.Value() == nil {
		t.Errorf("before the gradient the tape holds %v and %v", unread.Value(), read.Value())
	}
	c.gradient(tape, y, x)
	if runtime.GC(); read.Value() != nil {
		t.Error("the tape holds a value after its gradient")
	}
	if _, err := tape.Gradient(c.Builder, values{y}, nil, values{x}); !errors.Is(err, status.FailedPrecondition) {
		t.Errorf("asking again gave %v", err)
	}
}

func TestVariablesAndSparseGradients(t *testing.T) {
	c := newCalc(t, eager.Options{})
	table := c.context.NewVariable("table", tensor.Of([]float64{1, 2, 3}, 3, 1))
	frozen := c.context.NewVariable("frozen", tensor.Scalar(10.0))
	lookUp := func(c calc) value {
		return c.op("Mul", c.read(frozen), c.with("ResourceGather", attrs{"dtype": tensor.Float64}, table, c.ints(2, 2)))
	}
	tape := NewTape(false)
	tape.Watch(table)
	y := lookUp(c.under(tape))
	gradients := c.gradient(tape, y, table, frozen)
	if !gradients[0].Sparse() || !gradients[1].None() {
		t.Errorf("got %v", gradients)
	}
	whole := Dense(c.Builder, gradients, values{table, frozen})
	c.near("the table's gradient", whole[0], c.Const(tensor.Of([]float64{0, 0, 20}, 3, 1)))
	c.near("the other's", whole[1], c.number(0))

	a := NewAccumulator(false)
	c.ok(a.Watch(table, c.read(table)))
	product, err := a.Tangent(lookUp(c.under(a)))
	c.ok(err)
	c.near("the tangent", product, y)
}

func TestCustomGradient(t *testing.T) {
	c := newCalc(t, eager.Options{})
	// Its value is x rounded, and its slope is claimed to be x squared.
	rounded := func(c calc, x value) value {
		return c.WithGradient(values{x}, values{c.op("Round", x)}, func(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
			in := c.through(b)
			return []grad.Gradient{{Values: in.op("Mul", upstream[0].Values, in.op("Square", op.Inputs[0]))}}
		})[0]
	}
	x := c.number(2.5)
	c.near("the value", rounded(c, x), c.number(2))
	c.near("the gradient", reverse(rounded)(c, x), c.number(6.25))
	c.near("the tangent", forward(rounded, c.number(2), false)(c, x), c.number(12.5))
	c.near("the second derivative", reverse(reverse(rounded))(c, x), c.number(5))
}

func TestOpWithoutGradientFailsOnlyWhenAskedFor(t *testing.T) {
	const op = "Opaque"
	c := newCalc(t, eager.Options{})
	x := c.number(1)
	tape, a := NewTape(true), NewAccumulator(false)
	tape.Watch(x)
	c.ok(a.Watch(x, x))
	in := c.under(tape).under(a)
	opaque := c.Apply("Neg", nil, x)
	renamed := *opaque.Node
	renamed.Op, opaque.Node = op, &renamed
	in.Record(opaque)
	good, bad := in.op("Neg", x), in.op("Neg", opaque.Outputs[0])
	c.near("the gradient", c.gradient(tape, good, x)[0].Values, c.number(-1))
	_, forwardErr := a.Tangent(bad)
	_, reverseErr := tape.Gradient(c.Builder, values{bad}, nil, values{x})
	for _, err := range []error{forwardErr, reverseErr} {
		if !errors.Is(err, status.NotFound) || !strings.Contains(err.Error(), op) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAccumulatorChecksTangents(t *testing.T) {
	c := newCalc(t, eager.Options{})
	x, a, batched := c.random(1, 2), NewAccumulator(false), NewAccumulator(true)
	c.ok(a.Watch(x, x))
	c.ok(batched.Watch(x, c.random(2, 3, 2)))
	for i, err := range []error{
		a.Watch(x, x), a.Watch(c.number(1), x), a.Watch(c.ints(1), c.ints(1)), a.Watch(c.number(1), c.Const(tensor.Scalar[float32](1))),
		batched.Watch(c.number(1), c.number(1)), batched.Watch(c.number(1), x),
	} {
		if !errors.Is(err, status.InvalidArgument) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
	zeros, err := batched.TangentOrZeros(c.Builder, c.number(1))
	c.ok(err)
	c.near("the tangent of a constant", zeros, c.Const(tensor.Vector(0.0, 0, 0)))
}

func trainingStep(c calc) func() {
	weights := c.context.NewVariable("w", c.random(1, 2, 4).Constant())
	rate := c.number(0.01)
	return func() {
		tape := NewTape(false)
		tape.Watch(weights)
		in := c.under(tape)
		g := c.gradient(tape, in.op("Square", in.op("Tanh", in.read(weights))), weights)
		c.op("ResourceApplyGradientDescent", weights, rate, g[0].Values)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	step := trainingStep(newCalc(t, eager.Options{}))
	heapAfter := func(steps int) int64 {
		for range steps {
			step()
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if warm, later := heapAfter(100), heapAfter(10_000); later-warm > 64<<10 {
		t.Errorf("the heap grew from %d to %d bytes", warm, later)
	}
	step()
}

func BenchmarkTrainingStep(b *testing.B) {
	step := trainingStep(newCalc(b, eager.Options{}))
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
}

func BenchmarkTangents(b *testing.B) {
	c := newCalc(b, eager.Options{})
	x := c.random(1, 2, 4)
	for name, f := range map[string]model{
		"one": forward(dense, x, false), "batch of 32": forward(dense, c.random(2, 32, 2, 4), true),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f(c, x)
			}
		})
	}
}
