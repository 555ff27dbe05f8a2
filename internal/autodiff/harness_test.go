package autodiff

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	value  = grad.Value
	values = []grad.Value
	attrs  = opdef.Values
)

// calc is a builder whose methods end the test on an error.
type calc struct {
	Builder
	testing.TB
	context *eager.Context
}

func newCalc(tb testing.TB, options eager.Options) calc {
	tb.Helper()
	context, err := eager.NewContext(options)
	if err != nil {
		tb.Fatal(err)
	}
	c := calc{Builder{Builder: &eager.Builder{Context: context}, Interpreter: NewInterpreter(context)}, tb, context}
	tb.Cleanup(func() { c.ok(context.Close()) })
	return c
}

func (c calc) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c calc) under(r Recorder) calc {
	c.Builder = c.With(r)
	return c
}

func (c calc) through(b grad.Builder) calc {
	c.Builder = Builder{Builder: b}
	return c
}

func (c calc) with(op string, a attrs, inputs ...value) value {
	applied := c.Apply(op, a, inputs...)
	if applied == nil {
		c.Fatalf("%s: %v", op, c.Err())
		return nil
	}
	return append(applied.Outputs, nil)[0]
}

func (c calc) op(op string, inputs ...value) value { return c.with(op, nil, inputs...) }
func (c calc) number(x float64) value              { return c.Const(tensor.Scalar(x)) }
func (c calc) ints(n ...int32) value               { return c.Const(tensor.Vector(n...)) }
func (c calc) sum(x value) value                   { return c.op("Sum", c.op("Reshape", x, c.ints(-1)), c.ints(0)) }

func (c calc) read(variable value) value {
	return c.with("ReadVariableOp", attrs{"dtype": tensor.Float64}, variable)
}

func (c calc) random(seed uint64, dims ...int) value {
	source := rand.New(rand.NewPCG(seed, 1))
	data := make([]float64, tensor.Shape(dims).Len())
	for i := range data {
		data[i] = source.Float64() - 0.5
	}
	return c.Const(tensor.Of(data, dims...))
}

// model is a function of one value.
type model func(c calc, x value) value

// define registers a function of a float64, and returns its name.
func (c calc) define(shape tensor.Partial, body model) string {
	graph := construct.NewBody()
	x, err := graph.Param("x", tensor.Float64, shape)
	c.ok(err)
	f, err := graph.Finish("f", body(c.through(graph.Builder()), x))
	c.ok(err)
	for _, def := range f.Library() {
		c.ok(c.context.AddFunction(def))
	}
	return f.Name()
}

func (c calc) gradient(tape *Tape, y value, sources ...value) []grad.Gradient {
	c.Helper()
	gradients, err := tape.Gradient(c.Builder, values{y}, nil, sources)
	c.ok(err)
	return gradients
}

// reverse returns the gradient of the sum of f's result.
func reverse(f model) model {
	return func(c calc, x value) value {
		tape := NewTape(false)
		tape.Watch(x)
		return Dense(c.Builder, c.gradient(tape, f(c.under(tape), x), x), values{x})[0]
	}
}

// forward returns the derivative of f along a direction, or along each of a batch.
func forward(f model, direction value, batched bool) model {
	return func(c calc, x value) value {
		a := NewAccumulator(batched)
		c.ok(a.Watch(x, direction))
		product, err := a.TangentOrZeros(c.Builder, f(c.under(a), x))
		c.ok(err)
		return product
	}
}

// difference is forward by central differences.
func difference(f model, direction value) model {
	const step = 1e-5
	return func(c calc, x value) value {
		move := c.op("Mul", direction, c.number(step))
		return c.op("RealDiv", c.op("Sub", f(c, c.op("AddV2", x, move)), f(c, c.op("Sub", x, move))), c.number(2*step))
	}
}

func (c calc) near(what string, got, want value) {
	c.Helper()
	if got == nil {
		c.Fatalf("%s is none", what)
	}
	g, w := got.Constant(), want.Constant()
	if !g.Shape().Equal(w.Shape()) {
		c.Fatalf("%s is %v, want %v", what, g, w)
	}
	for i, x := range tensor.Data[float64](w) {
		if !(math.Abs(tensor.Data[float64](g)[i]-x) <= 1e-7*(1+math.Abs(x))) {
			c.Fatalf("%s is %v, want %v", what, g, w)
		}
	}
}
