// Package graphtest writes small GraphDefs for tests.
package graphtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Attrs is a node's attributes. Those that follow from the input types may be left out.
type Attrs = opdef.Values

// Value is a tensor of the graph or function being written.
type Value struct {
	Name  string
	DType tensor.DType
	// Def is the node that makes it, which a test may change to add a control or back edge.
	Def *pb.NodeDef
}

// Builder adds nodes to a graph, or to one of its functions.
type Builder struct {
	Def *pb.GraphDef

	tb       testing.TB
	function *pb.FunctionDef
	count    *int
	random   *rand.Rand
}

// New returns a builder for an empty graph.
func New(tb testing.TB) *Builder {
	def := &pb.GraphDef{Library: new(pb.FunctionDefLibrary), Versions: &pb.VersionDef{Producer: 2129}}
	return &Builder{Def: def, tb: tb, count: new(int), random: rand.New(rand.NewPCG(1, 2))}
}

func (b *Builder) name(base string) string {
	*b.count++
	return fmt.Sprintf("%s_%d", base, *b.count)
}

// Multi adds a node, and returns its outputs. For a node with none it returns one Value that only names it.
func (b *Builder) Multi(op string, attrs Attrs, inputs ...Value) []Value {
	b.tb.Helper()
	def := &pb.NodeDef{Name: b.name(op), Op: op}
	var types []tensor.DType
	for _, input := range inputs {
		def.Input, types = append(def.Input, input.Name), append(types, input.DType)
	}
	n, err := opdef.New(op, def.Name, attrs, types...)
	if err != nil {
		b.tb.Fatal(err)
	}
	def.Attr = n.Attr.Given()
	var outputs []Value
	for _, arg := range n.Def.OutputArg {
		start, end := n.OutputRange(arg.Name)
		for i := start; i < end; i++ {
			name := fmt.Sprintf("%s:%d", def.Name, i)
			if b.function != nil {
				name = fmt.Sprintf("%s:%s:%d", def.Name, arg.Name, i-start)
			}
			outputs = append(outputs, Value{name, n.OutTypes[i], def})
		}
	}
	if b.function != nil {
		b.function.NodeDef = append(b.function.NodeDef, def)
	} else {
		b.Def.Node = append(b.Def.Node, def)
	}
	if outputs == nil {
		return []Value{{Name: def.Name, Def: def}}
	}
	return outputs
}

// With adds a node that has attributes, and returns its first output.
func (b *Builder) With(op string, attrs Attrs, inputs ...Value) Value {
	b.tb.Helper()
	return b.Multi(op, attrs, inputs...)[0]
}

// Op adds a node, and returns its first output.
func (b *Builder) Op(op string, inputs ...Value) Value {
	b.tb.Helper()
	return b.With(op, nil, inputs...)
}

// After makes v's node wait for others, and returns v.
func (v Value) After(others ...Value) Value {
	for _, other := range others {
		v.Def.Input = append(v.Def.Input, "^"+other.Def.Name)
	}
	return v
}

// Input adds a placeholder.
func (b *Builder) Input(dtype tensor.DType, dims ...int) Value {
	return b.With("Placeholder", Attrs{"dtype": dtype, "shape": tensor.Ranked(dims...)})
}

// Const adds a constant.
func (b *Builder) Const(t *tensor.Tensor) Value {
	return b.With("Const", Attrs{"dtype": t.DType(), "value": t})
}

// Float adds a float32 scalar.
func (b *Builder) Float(value float32) Value { return b.Const(tensor.Scalar(value)) }

// Int adds an int32 scalar.
func (b *Builder) Int(value int32) Value { return b.Const(tensor.Scalar(value)) }

// Ints adds an int32 vector.
func (b *Builder) Ints(values ...int32) Value { return b.Const(tensor.Vector(values...)) }

// Weights adds a constant of random numbers.
func (b *Builder) Weights(dims ...int) Value { return b.Const(b.Random(dims...)) }

// Random returns float32 numbers between -1 and 1, the same ones in every run of a test.
func (b *Builder) Random(dims ...int) *tensor.Tensor {
	values := make([]float32, tensor.Shape(dims).Len())
	for i := range values {
		values[i] = 2*b.random.Float32() - 1
	}
	return tensor.Of(values, dims...)
}

// Function adds a function that takes values of the same types as like.
func (b *Builder) Function(like []Value, body func(b *Builder, args []Value) []Value) *pb.NameAttrList {
	inner := *b
	inner.function = &pb.FunctionDef{Signature: &pb.OpDef{Name: b.name("function")}, Ret: map[string]string{}}
	signature := inner.function.Signature
	args := make([]Value, len(like))
	for i, value := range like {
		args[i] = Value{Name: b.name("arg"), DType: value.DType}
		signature.InputArg = append(signature.InputArg, &pb.OpDef_ArgDef{Name: args[i].Name, Type: pb.DataType(value.DType)})
	}
	for _, result := range body(&inner, args) {
		name := b.name("result")
		signature.OutputArg = append(signature.OutputArg, &pb.OpDef_ArgDef{Name: name, Type: pb.DataType(result.DType)})
		inner.function.Ret[name] = result.Name
	}
	b.Def.Library.Function = append(b.Def.Library.Function, inner.function)
	return &pb.NameAttrList{Name: signature.Name}
}

// Repeat adds a While that runs body count times. It passes the trip's number first, which body does not return.
func (b *Builder) Repeat(count Value, start []Value, body func(b *Builder, trip Value, carried []Value) []Value) []Value {
	inputs := append([]Value{b.Int(0), count}, start...)
	return b.Multi("While", Attrs{
		"cond": b.Function(inputs, func(b *Builder, args []Value) []Value { return []Value{b.Op("Less", args[0], args[1])} }),
		"body": b.Function(inputs, func(b *Builder, args []Value) []Value {
			return append([]Value{b.Op("AddV2", args[0], b.Int(1)), args[1]}, body(b, args[0], args[2:])...)
		}),
	}, inputs...)[2:]
}

// Names returns the names of values, to feed or fetch them.
func Names(values ...Value) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = value.Name
	}
	return names
}
