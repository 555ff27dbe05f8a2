package autodiff

import (
	"fmt"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxPrograms bounds the function bodies that an interpreter keeps ready.
const maxPrograms = 1024

// Library finds functions by name, as an eager context does.
type Library interface {
	// Function returns nil if there is none.
	Function(name string) *pb.FunctionDef
}

// Interpreter runs functions op by op, so that recorders see inside them. It reads conditions as
// they come, so it serves only builders whose values are computed. It is safe for concurrent use.
type Interpreter struct {
	library Library

	mu       sync.Mutex
	programs map[*pb.FunctionDef]*program
}

// NewInterpreter returns an interpreter for a library's functions. Keep it: it caches their bodies.
func NewInterpreter(library Library) *Interpreter {
	return &Interpreter{library: library, programs: map[*pb.FunctionDef]*program{}}
}

func (in *Interpreter) expands(op string) bool {
	switch op {
	case "PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile":
		return true
	}
	return in.library.Function(op) != nil
}

// expand applies a call, branch or loop through b.
func (in *Interpreter) expand(b Builder, op string, attrs opdef.Values, inputs []grad.Value, within expansion) *grad.Operation {
	node, err := in.bind(op, attrs, inputs)
	if err != nil {
		b.Fail(err)
		return nil
	}
	c := caller{in, b, within.deeper()}
	var outputs []grad.Value
	switch op {
	case "PartitionedCall", "StatefulPartitionedCall":
		outputs = c.call(node.Attr.Func("f"), inputs)
	case "If", "StatelessIf":
		branch := "else_branch"
		if c.truth(inputs[:1]) {
			branch = "then_branch"
		}
		outputs = c.call(node.Attr.Func(branch), inputs[1:])
	case "Case", "StatelessCase":
		outputs = c.choose(node.Attr.Funcs("branches"), inputs[0], inputs[1:])
	case "While", "StatelessWhile":
		outputs = c.loop(node.Attr.Func("cond"), node.Attr.Func("body"), inputs)
	default:
		outputs = c.call(&pb.NameAttrList{Name: op, Attr: node.Attr.Given()}, inputs)
	}
	if b.Err() == nil && !slices.Equal(typesOf(outputs), node.OutTypes) {
		b.Fail(node.Blame(status.Invalidf("the function gave %v, expected %v", typesOf(outputs), node.OutTypes)))
	}
	if b.Err() != nil {
		return nil
	}
	return &grad.Operation{Node: node, Inputs: inputs, Outputs: slices.Clone(outputs)}
}

func (in *Interpreter) bind(op string, attrs opdef.Values, inputs []grad.Value) (*opdef.Node, error) {
	encoded, err := attrs.Encode()
	if err != nil {
		return nil, status.AtNode(err, op, op)
	}
	return opdef.Infer(signatureOf(in.library, op), op, encoded, typesOf(inputs))
}

func signatureOf(library Library, op string) *pb.OpDef {
	if function := library.Function(op); function != nil {
		return function.Signature
	}
	return opdef.Lookup(op)
}

func typesOf(values []grad.Value) []tensor.DType {
	types := make([]tensor.DType, len(values))
	for i, v := range values {
		types[i] = v.DType()
	}
	return types
}

// programOf returns a function's body. One that takes attributes from its call is made anew each time.
func (in *Interpreter) programOf(callee *pb.NameAttrList) (*program, error) {
	function := in.library.Function(callee.GetName())
	if function.GetSignature() == nil {
		return nil, status.Errorf(status.NotFound, "there is no function %q", callee.GetName())
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if p := in.programs[function]; p != nil {
		return p, nil
	}
	p, err := functionProgram(in.library, function, callee.Attr)
	if err == nil && len(function.Signature.Attr) == 0 {
		if len(in.programs) == maxPrograms {
			clear(in.programs)
		}
		in.programs[function] = p
	}
	return p, err
}

// caller runs the functions of one op. Once its builder has failed its methods do nothing.
type caller struct {
	*Interpreter
	b      Builder
	within expansion
}

func (c caller) call(callee *pb.NameAttrList, args []grad.Value) []grad.Value {
	if c.b.Err() != nil {
		return nil
	}
	p, err := c.programOf(callee)
	if err != nil {
		c.b.Fail(err)
		return nil
	}
	if err := c.within.admit(p); err != nil {
		c.b.Fail(fmt.Errorf("%s: %w", p.name, err))
		return nil
	}
	return p.run(c.b, args, c.within)
}

func (c caller) loop(condition, body *pb.NameAttrList, values []grad.Value) []grad.Value {
	before := *c.within.nodes
	most := before
	for c.truth(c.call(condition, values)) {
		values = c.call(body, values)
		most, *c.within.nodes = max(most, *c.within.nodes), before
	}
	*c.within.nodes = max(most, *c.within.nodes)
	return values
}

func (c caller) choose(branches []*pb.NameAttrList, index grad.Value, args []grad.Value) []grad.Value {
	value := c.resolve(index)
	if value != nil && value.Len() != 1 {
		c.b.Fail(status.Invalidf("the branch index must be a scalar, but has shape %v", value.Shape()))
	}
	if c.b.Err() != nil {
		return nil
	}
	return c.call(branches[compile.Branch(tensor.Data[int32](value)[0], len(branches))], args)
}

func (c caller) truth(condition []grad.Value) bool {
	if c.b.Err() == nil && len(condition) != 1 {
		c.b.Fail(status.Invalidf("a condition must be one value, not %d", len(condition)))
	}
	if c.b.Err() != nil {
		return false
	}
	value := c.resolve(condition[0])
	return value != nil && compile.Truth(value)
}

// resolver is a value that can say why it has no contents, as an eager handle can.
type resolver interface {
	Resolve() (*tensor.Tensor, error)
}

// resolve reads a value through an op, so that even a loop with no ops of its own notices cancellation.
func (c caller) resolve(v grad.Value) *tensor.Tensor {
	read := c.b.Builder.Apply("Identity", nil, v)
	if read == nil {
		return nil
	}
	r, ok := read.Outputs[0].(resolver)
	if !ok {
		c.b.Fail(status.Invalidf("a branch or loop cannot run op by op, since its condition is not computed"))
		return nil
	}
	value, err := r.Resolve()
	if err != nil {
		c.b.Fail(err)
	}
	return value
}
