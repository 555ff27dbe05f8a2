package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Trace builds a branch, or a loop's condition or body, from its arguments.
type Trace func(body *Body, args []grad.Value) ([]grad.Value, error)

// Call calls a function, and returns its results, or nil if b fails. As with If, Case and While,
// b is a Builder, a wrapper round one, or another that accepts functions as attributes.
func Call(b grad.Builder, f *Function, args ...grad.Value) []grad.Value {
	signature := f.def.GetSignature()
	if want := argTypes(signature.GetInputArg()); slices.Contains(args, nil) || !slices.Equal(typesOf(args), want) {
		b.Fail(status.Invalidf("function %q takes %v, but was given %v", f.Name(), want, typesOf(args)))
		return nil
	}
	return apply(b, callOpFor(f.Stateful()), opdef.Values{"f": f, "Tout": argTypes(signature.GetOutputArg())}, args...)
}

func callOpFor(stateful bool) string {
	if stateful {
		return "StatefulPartitionedCall"
	}
	return "PartitionedCall"
}

func argTypes(args []*pb.OpDef_ArgDef) []tensor.DType {
	return mapSlice(args, func(arg *pb.OpDef_ArgDef) tensor.DType { return tensor.DType(arg.GetType()) })
}

func typesOf(values []grad.Value) []tensor.DType {
	return mapSlice(values, func(v grad.Value) tensor.DType {
		if v == nil {
			return tensor.Invalid
		}
		return v.DType().Base()
	})
}

// If returns the results of one of two branches, which take no arguments and capture what they use.
func If(b grad.Builder, condition grad.Value, then, otherwise Trace) []grad.Value {
	return branch(b, ifOp, condition, []Trace{then, otherwise})
}

// Case is If for any number of branches. An index out of range selects the last.
func Case(b grad.Builder, index grad.Value, branches ...Trace) []grad.Value {
	return branch(b, caseOp, index, branches)
}

// traced is a body with its results.
type traced struct {
	*Body
	results []Output
}

// trace builds a body whose arguments have the types of args and fit known.
func trace(build Trace, args []grad.Value, known []fact) (t traced, err error) {
	t.Body = NewBody()
	for i, arg := range args {
		if _, err := t.param("arg", arg.DType(), known[i]); err != nil {
			return t, err
		}
	}
	results, err := build(t.Body, values(t.params))
	if err != nil {
		return t, err
	}
	t.results, err = t.captureAll(results)
	return t, err
}

// allCaptures returns each value that any of the bodies has captured, once.
func allCaptures(bodies ...traced) (captures []grad.Value) {
	seen := map[grad.ID]bool{}
	for _, body := range bodies {
		for _, v := range body.Captures() {
			if !seen[v.ID()] {
				captures, seen[v.ID()] = append(captures, v), true
			}
		}
	}
	return captures
}

func branch(b grad.Builder, kind opKind, selector grad.Value, traces []Trace) []grad.Value {
	if len(traces) == 0 {
		b.Fail(status.Invalidf("there must be at least one branch"))
	}
	bodies := make([]traced, len(traces))
	for i := 0; i < len(traces) && b.Err() == nil; i++ {
		var err error
		if bodies[i], err = trace(traces[i], nil, nil); err != nil {
			b.Fail(err)
		}
	}
	if b.Err() != nil {
		return nil
	}
	captures := allCaptures(bodies...)
	return applyBranches(b, kind, selector, bodies, captures, captures)
}

// applyBranches adds an If or a Case whose bodies get args for what they captured.
func applyBranches(b grad.Builder, kind opKind, selector grad.Value, bodies []traced, captures, args []grad.Value) []grad.Value {
	types := typesOf(values(bodies[0].results))
	functions := make([]*Function, len(bodies))
	for i, body := range bodies {
		var err error
		if own := typesOf(values(body.results)); !slices.Equal(own, types) {
			err = status.Invalidf("the branches must return the same types, but return %v and %v", types, own)
		} else {
			functions[i], err = body.finish("branch", captures, body.results)
		}
		if err != nil {
			b.Fail(err)
			return nil
		}
	}
	attrs := functionAttrs(kind, functions)
	attrs["Tout"] = types
	return apply(b, opFor(kind, functions), attrs, append([]grad.Value{selector}, args...)...)
}

func functionAttrs(kind opKind, functions []*Function) opdef.Values {
	switch kind {
	case ifOp:
		return opdef.Values{"then_branch": functions[0], "else_branch": functions[1]}
	case caseOp:
		return opdef.Values{"branches": functions}
	case whileOp:
		return opdef.Values{"cond": functions[0], "body": functions[1]}
	}
	return opdef.Values{"f": functions[0]}
}

func opFor(kind opKind, functions []*Function) string {
	op := [...]string{ifOp: "If", caseOp: "Case", whileOp: "While"}[kind]
	if slices.ContainsFunc(functions, (*Function).Stateful) {
		return op
	}
	return "Stateless" + op
}

// While replaces vars by body's results for as long as condition's one result is true, and returns
// them. If a trip changes the shape of a variable, the body is traced again with that size unknown.
func While(b grad.Builder, vars []grad.Value, condition, body Trace) []grad.Value {
	if slices.Contains(vars, nil) {
		b.Fail(errNoValue())
	}
	if b.Err() != nil {
		return nil
	}
	test, step, err := traceLoop(vars, condition, body)
	if err != nil {
		b.Fail(err)
		return nil
	}
	captures := allCaptures(test, step)
	if outputs := applyLoop(b, test, step, captures, slices.Concat(vars, captures)); outputs != nil {
		return outputs[:len(vars):len(vars)]
	}
	return nil
}

func traceLoop(vars []grad.Value, condition, body Trace) (test, step traced, err error) {
	known := mapSlice(vars, outline)
	for settled := false; !settled; {
		if step, err = trace(body, vars, known); err != nil {
			return test, step, err
		}
		if got, want := typesOf(values(step.results)), typesOf(vars); !slices.Equal(got, want) {
			return test, step, status.Invalidf("the loop's body must return %v, but returns %v", want, got)
		}
		settled = relax(known, mapSlice(values(step.results), outline))
	}
	if test, err = trace(condition, vars, known); err == nil && len(test.results) != 1 {
		err = errCondition(len(test.results))
	}
	return test, step, err
}

func errCondition(results int) error {
	return status.Invalidf("the loop's condition must return one value, but returns %d", results)
}

// applyLoop adds a While whose inputs are the loop's variables, and then values for what it captured.
func applyLoop(b grad.Builder, test, step traced, captures, inputs []grad.Value) []grad.Value {
	functions := make([]*Function, 2)
	passed, err := step.standInsFor(captures)
	if err == nil {
		functions[0], err = test.finish("while_cond", captures, test.results)
	}
	if err == nil {
		functions[1], err = step.finish("while_body", captures, slices.Concat(step.results, passed))
	}
	if err != nil {
		b.Fail(err)
		return nil
	}
	attrs := functionAttrs(whileOp, functions)
	attrs["output_shapes"] = mapSlice(slices.Concat(step.params, passed), Output.Shape)
	return apply(b, opFor(whileOp, functions), attrs, inputs...)
}
