package construct

import (
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func one(o Output) []Output { return []Output{o} }

func positive(s sketch, x Output) Output { return s.op("Greater", s.sum(x), s.number(0)) }

// v1Loop is sketch.times with Enter and Exit nodes. Its body cannot capture.
func v1Loop(s sketch, trips int32, build block, vars ...Output) []Output {
	l, err := s.NewLoop(append([]Output{s.int(0)}, vars...))
	s.must(err)
	cond, body := sketch{s.t, l.Cond}, sketch{s.t, l.Body}
	results := append(one(body.op("AddV2", l.BodyInputs[0], body.int(1))), build(body, l.BodyInputs[1:])...)
	exits, err := l.Finish("loop", cond.op("Less", l.CondInputs[0], cond.int(trips)), results)
	s.must(err)
	return exits[1:]
}

// programs are functions of a vector.
func programs() map[string]func(s sketch, x Output) Output {
	wave := func(s sketch, a []Output) []Output { return one(s.op("Mul", s.op("Sin", a[0]), a[len(a)-1])) }
	fork := func(s sketch, x, y Output) Output {
		return s.either(positive(s, x),
			func(s sketch) Output { return s.op("Tanh", s.op("Mul", x, y)) },
			func(s sketch) Output { return s.op("Exp", s.op("Sin", x)) })
	}
	return map[string]func(s sketch, x Output) Output{
		"call":                func(s sketch, x Output) Output { return s.call(wave, x)[0] },
		"one value, two args": func(s sketch, x Output) Output { return s.call(wave, x, x)[0] },
		"nested calls": func(s sketch, x Output) Output {
			return s.call(func(s sketch, a []Output) []Output { return s.call(wave, s.op("Square", a[0]), x) }, x)[0]
		},
		"function as op": func(s sketch, x Output) Output {
			inner := newSketch(s.t)
			a := inner.placeholder("a", tensor.Float64, -1)
			f, err := inner.ToFunction(FunctionSpec{Name: "wave", Inputs: one(a), Outputs: wave(inner, one(a))})
			s.must(err)
			s.must(s.AddFunction(f, nil))
			return s.op("wave", x)
		},
		"if": func(s sketch, x Output) Output { return fork(s, x, s.op("Cos", x)) },
		"case": func(s sketch, x Output) Output {
			arm := func(op string) Trace {
				return s.trace(func(s sketch, _ []Output) []Output { return one(s.op("Square", s.op(op, x))) })
			}
			index := s.with("Cast", opdef.Values{"DstT": tensor.Int32}, positive(s, x))
			return s.built(func(b *Builder) []grad.Value { return Case(b, index, arm("Sin"), arm("Exp"), arm("Cos")) })[0]
		},
		"while with a capture": func(s sketch, x Output) Output {
			return s.times(3, func(s sketch, a []Output) []Output { return wave(s, []Output{a[0], x}) }, s.op("Cos", x))[0]
		},
		"no trips": func(s sketch, x Output) Output { return s.times(0, wave, s.op("Cos", x))[0] },
		"nothing to save": func(s sketch, x Output) Output {
			return s.times(3, func(s sketch, a []Output) []Output { return one(s.op("Neg", a[0])) }, s.op("Sin", x))[0]
		},
		"variables that swap": func(s sketch, x Output) Output {
			return s.times(4, func(s sketch, a []Output) []Output {
				return []Output{a[1], a[2], s.op("Sin", s.op("AddV2", a[0], a[1]))}
			}, s.op("OnesLike", x), s.op("OnesLike", x), x)[0]
		},
		"growing shape": func(s sketch, x Output) Output {
			return s.times(2, func(s sketch, a []Output) []Output {
				return one(s.op("ConcatV2", s.op("Sin", a[0]), x, s.int(0)))
			}, x)[0]
		},
		"while in while": func(s sketch, x Output) Output {
			return s.times(2, func(s sketch, a []Output) []Output {
				return s.times(3, func(s sketch, b []Output) []Output { return wave(s, []Output{b[0], s.op("AddV2", a[0], x)}) }, a[0])
			}, x)[0]
		},
		"if in while": func(s sketch, x Output) Output {
			return s.times(3, func(s sketch, a []Output) []Output { return one(s.op("Neg", fork(s, a[0], x))) }, x)[0]
		},
		"while in if": func(s sketch, x Output) Output {
			return s.either(positive(s, x),
				func(s sketch) Output { return s.times(2, wave, x)[0] },
				func(s sketch) Output { return s.call(wave, x)[0] })
		},
		"list in while": func(s sketch, x Output) Output {
			items := opdef.Values{"element_dtype": tensor.Float64}
			list := s.times(3, func(s sketch, a []Output) []Output {
				return []Output{s.op("TensorListPushBack", a[0], a[1]), wave(s, a[1:])[0]}
			}, s.with("EmptyTensorList", items, s.ints(3), s.int(-1)), x)[0]
			return s.op("Square", s.with("TensorListStack", items, list, s.ints(3)))
		},
		"switch and merge": func(s sketch, x Output) Output {
			routed := s.op("Switch", x, positive(s, x)).Node
			return s.op("Merge", s.op("Sin", routed.Output(0)), s.op("Exp", routed.Output(1)))
		},
		"enter and exit": func(s sketch, x Output) Output {
			return v1Loop(s, 2, func(s sketch, a []Output) []Output {
				return []Output{v1Loop(s, 2, wave, s.op("AddV2", a[0], a[1]))[0], a[1]}
			}, x, x)[0]
		},
	}
}

// differences returns the central differences of a scalar.
func differences(at []float64, f func([]float64) float64) []float64 {
	const step = 1e-5
	slopes := make([]float64, len(at))
	for i := range at {
		above, below := slices.Clone(at), slices.Clone(at)
		above[i], below[i] = at[i]+step, at[i]-step
		slopes[i] = (f(above) - f(below)) / (2 * step)
	}
	return slopes
}

func (s sketch) checkGradient(sess *Session, what string, y, x, dx Output) {
	s.t.Helper()
	for _, at := range [][]float64{{0.3, -0.2, 0.9}, {-0.7, 0.4, -0.5}} {
		want := differences(at, func(at []float64) float64 { return s.fetch(sess, feeds{x: tensor.Vector(at...)}, y)[0] })
		s.expect(what, s.fetch(sess, feeds{x: tensor.Vector(at...)}, dx), want...)
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, program := range programs() {
		t.Run(name, func(t *testing.T) {
			s := newSketch(t)
			sess := s.session() // which must follow the changes that each order makes
			x := s.placeholder("x", tensor.Float64, 3)
			y := s.sum(program(s, x))
			s.checkGradient(sess, "once", y, x, s.gradient(y, x))
			dx := s.gradient(y, x)
			s.checkGradient(sess, "again", y, x, dx)
			z := s.sum(s.op("Square", dx))
			s.checkGradient(sess, "second order", z, x, s.gradient(z, x))
		})
	}
}

func TestGradientsSurviveExport(t *testing.T) {
	for name, program := range programs() {
		t.Run(name, func(t *testing.T) {
			original := newSketch(t)
			y := original.sum(program(original, original.placeholder("x", tensor.Float64, -1)))
			s := newSketch(t)
			imported, err := s.Import(original.Def(), ImportOptions{ReturnOutputs: []Endpoint{{Node: "x"}, {Node: y.Node.Name()}}})
			s.must(err)
			x, y := imported.Outputs[0], imported.Outputs[1]
			if name == "enter and exit" {
				_, err := s.AddGradients("", one(y), one(x), nil)
				s.refuses(name, err, status.Unimplemented)
				return
			}
			s.checkGradient(s.session(), name, y, x, s.gradient(y, x))
		})
	}
}

// A tape records an operation before any gradient has given its node more outputs.
func TestNestedTapesSeeSavedValues(t *testing.T) {
	for name, program := range programs() {
		if name == "enter and exit" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s := newSketch(t)
			x := s.placeholder("x", tensor.Float64, 3)
			y := s.sum(program(s, x))
			forward, err := s.operations(one(y))
			s.must(err)
			outer := &grad.Recorder{Builder: s.Builder(), Operations: slices.Clone(forward)}
			inner, err := grad.Backprop(outer, forward, values(one(y)), nil, values(one(x)))
			s.must(err)
			squares := apply(outer, "Square", nil, inner[0].Values)
			second, err := grad.Backprop(s.Builder(), outer.Operations, squares, nil, values(one(x)))
			s.must(err)
			s.checkGradient(s.session(), name, s.sum(squares[0].(Output)), x, second[0].Values.(Output))
		})
	}
}

func TestGradientsDrawNoRandomNumberTwice(t *testing.T) {
	noisy := func(s sketch, a []Output) []Output {
		return one(s.op("Mul", a[0], s.with("RandomUniform", doubles(), s.ints(3))))
	}
	s := newSketch(t)
	x := s.constant(tensor.Vector(1.0, 1.0, 1.0))
	arm := func(s sketch) Output { return noisy(s, one(x))[0] }
	for name, y := range map[string]Output{
		"call": s.call(noisy, x)[0], "if": s.either(positive(s, x), arm, arm), "while": s.times(3, noisy, x)[0],
	} {
		both := s.fetch(s.session(), nil, y, s.gradient(y, x))
		s.expect(name, both[3:], both[:3]...)
	}
}

func TestGradientsOfCapturedVariables(t *testing.T) {
	s := newSketch(t)
	sess, v := s.session(), s.variable("v")
	cube := s.call(func(s sketch, _ []Output) []Output {
		product := s.times(3, func(s sketch, a []Output) []Output {
			return one(s.either(positive(s, a[0]), func(s sketch) Output { return s.op("Mul", a[0], s.read(v)) }, func(sketch) Output { return a[0] }))
		}, s.number(1))
		s.assign(v, s.number(100)) // the gradient must use the value that was read
		return product
	})[0]
	slope := s.gradient(cube, v)
	curvature := s.gradient(slope, v)
	s.run(sess, s.assign(v, s.number(2)))
	s.expect("v³ and its derivatives", s.fetch(sess, nil, cube, slope, curvature), 8, 12, 12)
}

func TestGradientThroughACallStaysSparse(t *testing.T) {
	s := newSketch(t)
	sess, table := s.session(), s.variable("table", 3, 2)
	s.run(sess, s.assign(table, s.constant(tensor.Of([]float64{1, 2, 3, 4, 5, 6}, 3, 2))))
	y := s.call(func(s sketch, _ []Output) []Output {
		return one(s.op("Square", s.with("ResourceGather", doubles(), table, s.ints(2))))
	})
	b := s.Builder()
	gradients, err := s.Gradients(b, y, one(table), nil)
	if s.must(err); !gradients[0].Sparse() {
		t.Fatal("the gradient is dense")
	}
	s.expect("rows", s.fetch(sess, nil, gradients[0].Dense(b).(Output)), 0, 0, 0, 0, 10, 12)
}

func TestCustomGradientInsideFunctions(t *testing.T) {
	s := newSketch(t)
	x := s.number(3)
	// The gradient is upstream times a value of the forward pass, in place of 2x.
	custom := func(s sketch, a []Output) []Output {
		factor := s.op("AddV2", a[0], s.number(10))
		return s.built(func(b *Builder) []grad.Value {
			return b.CustomGradient(values(a), values(one(s.op("Square", a[0]))),
				func(b grad.Builder, _ *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
					return []grad.Gradient{{Values: first(apply(b, "Mul", nil, upstream[0].Values, factor))}}
				}).Outputs
		})
	}
	nested := s.call(func(s sketch, a []Output) []Output { return s.times(2, custom, a[0]) }, x)[0]
	s.expect("gradients", s.fetch(s.session(), nil, s.gradient(custom(s, one(x))[0], x), s.gradient(nested, x), s.gradient(nested, x)), 13, 13*19, 13*19)
}

func TestGivenGradientFunction(t *testing.T) {
	inner := newSketch(t)
	a, up := inner.placeholder("a", tensor.Float64), inner.placeholder("up", tensor.Float64)
	square, sum := inner.op("Square", a), inner.op("AddV2", a, up)
	f, err := inner.ToFunction(FunctionSpec{Name: "f", Nodes: []*Node{square.Node}, Inputs: one(a), Outputs: one(square)})
	inner.must(err)
	df, err := inner.ToFunction(FunctionSpec{Name: "df", Nodes: []*Node{sum.Node}, Inputs: []Output{a, up}, Outputs: one(sum)})
	inner.must(err)
	s := newSketch(t)
	s.must(s.AddFunction(f, df))
	s.refuses("a second gradient", s.AddFunction(f, f), status.InvalidArgument)
	x := s.number(5)
	s.expect("x + 1", s.fetch(s.session(), nil, s.gradient(s.op("f", x), x)), 6)
}

func TestAddGradientsNamesAndRefusals(t *testing.T) {
	s := newSketch(t)
	x, other := s.number(3), s.number(4)
	y := s.op("Square", x)
	seeded, err := s.AddGradients("slope", one(y), one(x), one(other))
	s.must(err)
	gradients := []Output{s.gradient(y, x), s.gradient(s.op("StopGradient", y), x), seeded[0]}
	for i, scope := range []string{"gradients/", "gradients_1/", "slope/"} {
		if name := gradients[i].Node.Name(); !strings.HasPrefix(name, scope) {
			t.Errorf("%q is not in %q", name, scope)
		}
	}
	s.expect("gradients", s.fetch(s.session(), nil, gradients...), 6, 0, 24)
	_, err = s.AddGradients("slope", one(y), one(x), nil)
	s.refuses("prefix in use", err, status.InvalidArgument)
	_, err = s.AddGradients("", one(y), one(other), nil)
	s.refuses("unconnected", err, status.InvalidArgument)
	count := s.int(2)
	_, err = s.AddGradients("", one(s.with("Cast", opdef.Values{"DstT": tensor.Float64}, count)), one(count), nil)
	s.refuses("an integer behind a cast", err, status.InvalidArgument)
	opaque := s.call(func(s sketch, a []Output) []Output {
		return one(s.with("XlaOptimizationBarrier", nil, a[0]))
	}, x)
	if _, err = s.AddGradients("", opaque, one(x), nil); err == nil || !strings.Contains(err.Error(), "XlaOptimizationBarrier") {
		t.Errorf("an op without a gradient gave %v", err)
	}
}
