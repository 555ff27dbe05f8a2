package binding

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Spec describes an input or a result of a function.
type Spec struct {
	Name  string
	DType tensor.DType
	Shape tensor.Partial
}

// Check returns an error unless v may fit the spec.
func (s Spec) Check(v grad.Value) error {
	if _, fits := s.Shape.Merge(v.Shape()); !fits || v.DType().Base() != s.DType {
		return status.Invalidf("input %q must be %v%v, but is %v%v", s.Name, s.DType, s.Shape, v.DType(), v.Shape())
	}
	return nil
}

// Source is the Go code of a function.
type Source interface {
	// Build adds the code's ops to body, and reports whether a custom gradient is among them.
	Build(body *construct.Body, args []grad.Value) (results []grad.Value, custom bool, err error)
}

// Function is behind op.Function.
type Function struct {
	name     string
	source   Source
	declared []Spec

	mu      sync.Mutex // held while tracing, so that the source runs once for each key
	traces  map[string]*Trace
	results int
}

// Trace is a function's graph for some types and shapes of inputs.
type Trace struct {
	Function *construct.Function
	// Captures are passed after the inputs.
	Captures []grad.Value
	Outputs  []Spec
	// Custom says that the function has gradients which its definition does not show.
	Custom bool
}

// NewFunction returns a function that has not been traced. Without declared inputs it takes any.
func NewFunction(name string, source Source, declared []Spec) *Function {
	return &Function{name: name, source: source, declared: declared, traces: map[string]*Trace{}, results: -1}
}

// Name returns the name that the function was given.
func (f *Function) Name() string { return f.name }

// Source returns what the function was made of.
func (f *Function) Source() Source { return f.source }

// NumResults returns how many results the source last gave, and whether it has run.
func (f *Function) NumResults() (int, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.results, f.results >= 0
}

// TraceFor returns the trace that serves args, which source builds if there is none yet.
func (f *Function) TraceFor(args []grad.Value, source Source) (*Trace, error) {
	if f.declared == nil {
		return f.trace(keyOf(args), source, func(body *construct.Body) ([]grad.Value, error) {
			return params(args, func(arg grad.Value) (construct.Output, error) { return body.ParamLike("input", arg) })
		})
	}
	if len(args) != len(f.declared) {
		return nil, status.Invalidf("function %q takes %d inputs, but was given %d", f.name, len(f.declared), len(args))
	}
	for i, spec := range f.declared {
		if err := spec.Check(args[i]); err != nil {
			return nil, fmt.Errorf("function %q: %w", f.name, err)
		}
	}
	return f.trace(nil, source, f.declare)
}

func (f *Function) declare(body *construct.Body) ([]grad.Value, error) {
	return declare(body, f.declared)
}

func declare(body *construct.Body, specs []Spec) ([]grad.Value, error) {
	return params(specs, func(spec Spec) (construct.Output, error) { return body.Param(spec.Name, spec.DType, spec.Shape) })
}

func params[T any](inputs []T, add func(T) (construct.Output, error)) (args []grad.Value, err error) {
	args = make([]grad.Value, len(inputs))
	for i, input := range inputs {
		if args[i], err = add(input); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// keyOf spells all that a trace may learn of its inputs.
func keyOf(args []grad.Value) (key []byte) {
	spell := func(dtype tensor.DType, shape tensor.Partial) {
		key = strconv.AppendBool(strconv.AppendInt(append(key, ';'), int64(dtype), 10), shape.Ranked)
		for _, size := range shape.Dims {
			key = strconv.AppendInt(append(key, ','), int64(max(size, tensor.Unknown)), 10)
		}
	}
	for _, arg := range args {
		spell(arg.DType(), arg.Shape())
		if handle, ok := arg.(grad.Handle); ok {
			spell(handle.Content())
		} else {
			spell(tensor.Invalid, tensor.Partial{})
		}
	}
	return key
}

func (f *Function) trace(key []byte, source Source, addParams func(*construct.Body) ([]grad.Value, error)) (*Trace, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t := f.traces[string(key)]; t != nil {
		return t, nil
	}
	body := construct.NewBody()
	args, err := addParams(body)
	if err != nil {
		return nil, err
	}
	results, custom, err := source.Build(body, args)
	if f.results = len(results); err != nil {
		return nil, err
	}
	t, err := finish(body, f.name, results)
	if err != nil {
		return nil, err
	}
	// A trace that captured from an enclosing graph is of no use outside it.
	if t.Custom = custom; !slices.ContainsFunc(t.Captures, func(v grad.Value) bool { return Eager(v) == nil }) {
		f.traces[string(key)] = t
	}
	return t, nil
}

func finish(body *construct.Body, name string, results []grad.Value) (*Trace, error) {
	function, err := body.Finish(name, results...)
	if err != nil {
		return nil, err
	}
	t := &Trace{Function: function, Captures: body.Captures()}
	for i, arg := range function.Def().Signature.OutputArg {
		t.Outputs = append(t.Outputs, Spec{arg.Name, results[i].DType(), Unnamed(results[i].Shape())})
	}
	return t, nil
}

// Unnamed returns a shape with Unknown in place of each symbol.
func Unnamed(shape tensor.Partial) tensor.Partial {
	return tensor.Partial{Dims: Dims(Sizes(shape.Dims)), Ranked: shape.Ranked}
}

// Call applies the trace to args, and returns nil if b fails.
func (t *Trace) Call(b grad.Builder, args []grad.Value) []grad.Value {
	return construct.Call(b, t.Function, slices.Concat(args, t.Captures)...)
}

// Exported is one trace of a function.
type Exported struct {
	// Def takes the inputs, then a resource handle for each of Variables. Other captured values are constants in it.
	Def *pb.FunctionDef
	// Library is every other function that Def needs.
	Library         []*pb.FunctionDef
	Inputs, Outputs []Spec
	Variables       []*Variable
}

// Export traces a function that was made with declared inputs, if it has not been yet.
func (f *Function) Export() (*Exported, error) {
	if f == nil || f.source == nil {
		return nil, status.Invalidf("there is no function: it is nil or was never made")
	}
	if f.declared == nil {
		return nil, status.Invalidf("function %q cannot be exported, because its inputs were not declared", f.name)
	}
	inner, err := f.trace(nil, f.source, f.declare)
	if err != nil {
		return nil, err
	}
	body := construct.NewBody()
	args, err := f.declare(body)
	if err != nil {
		return nil, err
	}
	b := body.Builder()
	for _, captured := range inner.Captures {
		if _, isVariable := captured.(variableHandle); !isVariable {
			captured = Literal(b, captured)
		}
		args = append(args, captured)
	}
	var results []grad.Value
	if b.Err() == nil {
		results = construct.Call(b, inner.Function, args...)
	}
	if err := b.Err(); err != nil {
		return nil, fmt.Errorf("function %q cannot be exported: %w", f.name, err)
	}
	outer, err := finish(body, f.name, results)
	if err != nil {
		return nil, err
	}
	library := outer.Function.Library()
	return &Exported{
		Def: library[0], Library: library[1:], Inputs: f.declared, Outputs: inner.Outputs,
		Variables: Map(outer.Captures, func(v grad.Value) *Variable { return v.(variableHandle).variable }),
	}, nil
}

// Literal returns a constant of b's that equals an eager value, or nil if b fails.
func Literal(b grad.Builder, v grad.Value) grad.Value {
	handle := Eager(v)
	if handle == nil {
		b.Fail(status.Invalidf("a value belongs to another graph or trace"))
		return nil
	}
	value, err := handle.Resolve()
	if err == nil && value.DType().Storage() == tensor.Variant {
		err = status.Errorf(status.Unimplemented, "an eager %v cannot become a constant of a graph", value.DType())
	}
	if err != nil {
		b.Fail(err)
		return nil
	}
	return b.Const(value)
}
