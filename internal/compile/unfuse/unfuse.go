// Package unfuse spells TensorFlow's internal ops in ordinary ones.
//
// A graph that Grappler has optimised holds _Fused ops, and with oneDNN on, _Mkl ops too. Real peers
// send such graphs. Taken apart, they need no kernels, and the compiler fuses them in its own way.
package unfuse

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Has reports whether op is one that Expand takes apart.
func Has(op string) bool { return len(op) > 0 && op[0] == '_' && rules[op] != nil }

// Ops returns the ops that Expand takes apart, sorted.
func Ops() []string { return slices.Sorted(maps.Keys(rules)) }

// Expand returns ordinary nodes, in order, that do the work of n, and makes n pass on their results.
// It returns none if n is ordinary already.
func Expand(n *ir.Node) ([]*ir.Node, error) {
	if n.Kind != ir.Op || !Has(n.Op) {
		return nil, nil
	}
	e := &expansion{fused: n, control: n.Control}
	results := rules[n.Op](e, n.Inputs)
	if e.err != nil {
		return nil, e.err
	}
	if !slices.Equal(ir.Types(results), n.OutTypes) {
		return nil, status.Invalidf("the inputs give results of types %v, not %v", ir.Types(results), n.OutTypes)
	}
	// The signature stays, since a function's body names outputs by it.
	identity := *n.Node
	if identity.Op, identity.InTypes = "IdentityN", n.OutTypes; len(results) == 1 {
		identity.Op = "Identity"
	}
	n.Node, n.Inputs, n.Control = &identity, results, e.control
	return e.nodes, nil
}

// expansion gathers the nodes for one fused node. After an error it makes no more, and its values mean nothing.
type expansion struct {
	fused   *ir.Node
	control []*ir.Node // goes to the first op, on which the rest depend
	nodes   []*ir.Node
	err     error
}

func (e *expansion) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// apply adds an op, and returns its outputs.
func (e *expansion) apply(op string, attrs opdef.Values, inputs ...ir.Value) []ir.Value {
	const nodeBytes = 4 << 10 // an attribute may list any number of ops
	if e.fail(limits.Reserve(nodeBytes)); e.err != nil {
		return e.fused.Outs()
	}
	bound, err := opdef.New(op, e.fused.Name, attrs, ir.Types(inputs)...)
	if err != nil {
		e.fail(err)
		return e.fused.Outs()
	}
	n := ir.NewNode(bound, slices.Clone(inputs)...)
	n.Control, e.control = e.control, nil
	e.nodes = append(e.nodes, n)
	return n.Outs()
}

// op is apply for one output and no attributes.
func (e *expansion) op(op string, inputs ...ir.Value) ir.Value { return e.apply(op, nil, inputs...)[0] }

// inherited returns those of the fused node's attributes that op has too.
func (e *expansion) inherited(op string) opdef.Values {
	attrs := opdef.Values{}
	for _, attr := range opdef.Lookup(op).GetAttr() {
		if value := e.fused.Attr.Value(attr.Name); value != nil {
			attrs[attr.Name] = value
		}
	}
	return attrs
}

// like is apply with the fused node's attributes.
func (e *expansion) like(op string, inputs ...ir.Value) []ir.Value {
	return e.apply(op, e.inherited(op), inputs...)
}

func (e *expansion) constant(t *tensor.Tensor) ir.Value {
	n := ir.NewConst(e.fused.Name, kernel.NewConstant(t))
	if e.err == nil {
		e.nodes = append(e.nodes, n)
	}
	return n.Out(0)
}

// ints returns a constant of type int32. With no dims it is a vector.
func (e *expansion) ints(values []int, dims ...int) ir.Value {
	narrow := make([]int32, len(values))
	for i, v := range values {
		narrow[i] = int32(v)
	}
	if dims == nil {
		dims = []int{len(values)}
	}
	return e.constant(tensor.Of(narrow, dims...))
}

// number returns a scalar constant of the type of x.
func (e *expansion) number(value float64, x ir.Value) ir.Value {
	if x.DType() == tensor.Float64 {
		return e.constant(tensor.Of([]float64{value}))
	}
	return e.cast(e.constant(tensor.Of([]float32{float32(value)})), x.DType())
}

func (e *expansion) cast(x ir.Value, dtype tensor.DType) ir.Value {
	if x.DType() == dtype {
		return x
	}
	return e.apply("Cast", opdef.Values{"DstT": dtype}, x)[0]
}
