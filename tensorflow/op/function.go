package op

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Body computes outputs from inputs, with the scope that it is given and no other.
type Body func(s *Scope, inputs []tf.Output) []tf.Output

// Function is a [Body] that runs as a compiled graph. It is safe for concurrent use.
//
// The body runs only to be traced, so its Go effects happen then and not at each call.
// The trace captures the variables and other values from outside that it uses. Its ops on
// one variable keep their order, and those with effects run even if no output needs them.
//
// A context keeps the plans of the functions that it has run, so make a Function once and call it often.
type Function binding.Function

// NewFunction returns a function that is traced when it is first called. With inputs declared, that
// trace serves every call that fits them. Without, each new set of types and shapes gets its own.
func NewFunction(name string, body Body, inputs ...tf.TensorInfo) *Function {
	declared := binding.Map(inputs, func(info tf.TensorInfo) binding.Spec {
		return binding.Spec{Name: info.Name, DType: tensor.DType(info.DType), Shape: binding.Partial(info.Shape)}
	})
	for i := range declared {
		declared[i].Name = cmp.Or(declared[i].Name, "input_"+strconv.Itoa(i))
	}
	src := &source{body: body}
	src.function = (*Function)(binding.NewFunction(identifier(name), src, declared))
	return src.function
}

// identifier turns any name into one that a FunctionDef may have.
func identifier(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return cmp.Or(strings.TrimLeft(strings.Join(words, "_"), "_0123456789"), "function")
}

// source is a function's body, with the scope that it is called from, if any.
type source struct {
	function *Function
	body     Body
	caller   *Scope
}

func (src *source) Build(graph *construct.Body, args []grad.Value) (results []grad.Value, custom bool, err error) {
	if src.body == nil {
		return nil, false, status.Invalidf("the function's body is nil")
	}
	s := cmp.Or(src.caller, &Scope{root: &root{tracing: []*Function{src.function}}})
	before := s.root.customs
	results, err = s.trace(src.body)(graph, args)
	return results, s.root.customs > before, err
}

// trace returns body as the graph builders take it.
func (s *Scope) trace(body Body) construct.Trace {
	return func(graph *construct.Body, args []grad.Value) ([]grad.Value, error) {
		inner := s.within(graph)
		return inner.values("the results", body(inner, outputsOf(args))), inner.Err()
	}
}

// Call applies the function in any kind of scope. If that fails it returns zero Outputs:
// as many as the body returns, which it may run once more to learn.
func (f *Function) Call(s *Scope, inputs ...tf.Output) []tf.Output {
	function := (*binding.Function)(f)
	if f == nil || function.Source() == nil || function.Source().(*source).body == nil {
		s.failf("there is no function: it or its body is nil")
		return nil
	}
	if slices.Contains(s.root.tracing, f) {
		s.failf("function %q calls itself; use While for that", function.Name())
		return nil
	}
	s.root.tracing = append(s.root.tracing, f)
	defer func() { s.root.tracing = s.root.tracing[:len(s.root.tracing)-1] }()

	body := function.Source().(*source).body
	args := s.values(function.Name(), inputs)
	var trace *binding.Trace
	if s.Err() == nil {
		var err error
		trace, err = function.TraceFor(args, &source{f, body, s})
		s.fail(err)
	}
	if trace == nil {
		return make([]tf.Output, f.countResults(s, body, inputs))
	}
	if trace.Custom {
		s.root.customs++
		// An eager tape steps through the definition, from which custom gradients are absent.
		if s.isEager() && s.builder().Follows(slices.Concat(args, trace.Captures)...) {
			return body(s, inputs)
		}
	}
	return s.results(trace.Call(s.caller(), args), len(trace.Outputs))
}

// countResults runs body in a scope that has failed, where no op does anything.
func (f *Function) countResults(failed *Scope, body Body, inputs []tf.Output) (count int) {
	if known, ok := (*binding.Function)(f).NumResults(); ok {
		return known
	}
	defer func() { _ = recover() }() // the body may index inputs that it was not given, or ask a zero Output's shape
	return len(body(failed, inputs))
}
