package construct

import (
	"math"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// sketch builds a graph, and fails the test at the first error.
type sketch struct {
	t testing.TB
	*Graph
}

func newSketch(t testing.TB) sketch { return sketch{t, NewGraph()} }

func (s sketch) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s sketch) refuses(what string, err error, code status.Code) {
	s.t.Helper()
	if status.CodeOf(err) != code {
		s.t.Errorf("%s: got %v (%v), want %v", what, status.CodeOf(err), err, code)
	}
}

func (s sketch) add(spec Spec) Output {
	s.t.Helper()
	spec.Unique = spec.Name == ""
	n, err := s.Add(spec)
	s.must(err)
	return n.Output(0)
}

func (s sketch) with(op string, attrs opdef.Values, inputs ...Output) Output {
	s.t.Helper()
	return s.add(Spec{Op: op, Attrs: attrs, Inputs: inputs})
}

func (s sketch) op(op string, inputs ...Output) Output {
	s.t.Helper()
	return s.with(op, nil, inputs...)
}

func (s sketch) constant(t *tensor.Tensor) Output {
	return s.with("Const", opdef.Values{"dtype": t.DType(), "value": t})
}

func (s sketch) int(n int32) Output         { return s.constant(tensor.Scalar(n)) }
func (s sketch) ints(n ...int32) Output     { return s.constant(tensor.Vector(n...)) }
func (s sketch) number(x float64) Output    { return s.constant(tensor.Scalar(x)) }
func (s sketch) sum(x Output) Output        { return s.op("Sum", s.op("Reshape", x, s.ints(-1)), s.int(0)) }
func (s sketch) read(handle Output) Output  { return s.with("ReadVariableOp", doubles(), handle) }
func (s sketch) assign(v, to Output) Output { return s.op("AssignVariableOp", v, to) }

func doubles() opdef.Values { return opdef.Values{"dtype": tensor.Float64} }

func (s sketch) placeholder(name string, dtype tensor.DType, dims ...int) Output {
	return s.add(Spec{Op: "Placeholder", Name: name, Attrs: opdef.Values{"dtype": dtype, "shape": tensor.Ranked(dims...)}})
}

func (s sketch) variable(name string, dims ...int) Output {
	return s.with("VarHandleOp", opdef.Values{"dtype": tensor.Float64, "shape": tensor.Ranked(dims...), "shared_name": name})
}

// block is a Trace in the notation of a sketch.
type block func(s sketch, args []Output) []Output

func (s sketch) trace(build block) Trace {
	return func(body *Body, args []grad.Value) ([]grad.Value, error) {
		return values(build(sketch{s.t, body.Graph}, outputsOf(args))), nil
	}
}

func (s sketch) built(build func(b *Builder) []grad.Value) []Output {
	s.t.Helper()
	b := s.Builder()
	outputs := build(b)
	s.must(b.Err())
	return outputsOf(outputs)
}

// call traces a function and calls it.
func (s sketch) call(build block, args ...Output) []Output {
	s.t.Helper()
	body, err := trace(s.trace(build), values(args), mapSlice(values(args), outline))
	s.must(err)
	f, err := body.Finish("f", values(body.results)...)
	s.must(err)
	return s.built(func(b *Builder) []grad.Value { return Call(b, f, append(values(args), body.Captures()...)...) })
}

// either is an If with one result.
func (s sketch) either(condition Output, then, otherwise func(sketch) Output) Output {
	s.t.Helper()
	one := func(build func(sketch) Output) Trace {
		return s.trace(func(s sketch, _ []Output) []Output { return []Output{build(s)} })
	}
	return s.built(func(b *Builder) []grad.Value { return If(b, condition, one(then), one(otherwise)) })[0]
}

// times is a While that makes a number of trips.
func (s sketch) times(trips int32, build block, vars ...Output) []Output {
	s.t.Helper()
	condition := func(s sketch, args []Output) []Output { return []Output{s.op("Less", args[0], s.int(trips))} }
	body := func(s sketch, args []Output) []Output {
		return append([]Output{s.op("AddV2", args[0], s.int(1))}, build(s, args[1:])...)
	}
	return s.built(func(b *Builder) []grad.Value {
		return While(b, values(append([]Output{s.int(0)}, vars...)), s.trace(condition), s.trace(body))
	})[1:]
}

func (s sketch) gradient(y, x Output) Output {
	s.t.Helper()
	gradients, err := s.AddGradients("", []Output{y}, []Output{x}, nil)
	s.must(err)
	return gradients[0]
}

func (s sketch) session() *Session {
	sess, err := NewSession(s.Graph, session.Options{})
	s.must(err)
	s.t.Cleanup(func() { s.must(sess.Close()) })
	return sess
}

type feeds map[Output]*tensor.Tensor

func (f feeds) request(fetches []Output) (request Request, fed, results []*tensor.Tensor) {
	for o, value := range f {
		request.Feeds, fed = append(request.Feeds, o), append(fed, value)
	}
	request.Fetches = fetches
	return request, fed, make([]*tensor.Tensor, len(fetches))
}

func (s sketch) try(sess *Session, given feeds, fetches ...Output) ([]*tensor.Tensor, error) {
	request, fed, results := given.request(fetches)
	return results, sess.Run(s.t.Context(), request, fed, results)
}

// fetch returns the elements of float64 outputs, joined.
func (s sketch) fetch(sess *Session, given feeds, fetches ...Output) []float64 {
	s.t.Helper()
	results, err := s.try(sess, given, fetches...)
	s.must(err)
	return slices.Concat(mapSlice(results, tensor.Data[float64])...)
}

func (s sketch) run(sess *Session, target Output) {
	s.t.Helper()
	s.must(sess.Run(s.t.Context(), Request{Targets: []*Node{target.Node}}, nil, nil))
}

func (s sketch) expect(what string, got []float64, want ...float64) {
	s.t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-6*(1+math.Abs(b)) }) {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (s sketch) expectShape(o Output, want string) {
	s.t.Helper()
	if got := o.Shape().String(); got != want {
		s.t.Errorf("%v has shape %s, want %s", o, got, want)
	}
}
