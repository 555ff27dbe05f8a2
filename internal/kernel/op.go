// Package kernel is the contract between ops and the code that runs them.
//
// An op is a shape rule and a kernel. The rule checks attributes and shapes and
// gives the shapes of the outputs. It runs on partial knowledge when a graph is
// built or compiled, and with full knowledge before the kernel, so a kernel
// trusts what its rule checked and validates only element values.
package kernel

import (
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Node is one use of an op: its name, attributes and types.
type Node = opdef.Node

// Rule checks a node's attributes and input shapes and infers its output shapes.
// Its result may depend only on the node and on what it asks of s.
type Rule func(s *Shapes)

// Kernel computes a node's outputs. It never writes to an input, and stores one
// only through Keep. Runs in flight share a kernel, so it holds no mutable state.
type Kernel func(c *Context) error

// Op defines an op, for all element types or for one.
type Op struct {
	Name  string
	Shape Rule
	// Sketch, if set, takes the place of Shape while a graph is being built. It is for a
	// rule that may be wrong: no plan is compiled on its word.
	Sketch Rule
	Run    Kernel
	// New, in place of Run, makes a kernel for one node, to parse its attributes once.
	// It is called before the rule has checked anything.
	New func(n *Node) (Kernel, error)
	// By names the type attribute that chooses among the kernels given to AddFor. The default is T.
	By string
	// View says that the kernel is View, so that output 0 is the memory of input 0.
	View bool
	// Blocks says that the kernel may wait for another node or run, as a queue's does.
	Blocks bool
	// Checks says that the op must run when something depends on it, even if only
	// by a control edge, because its purpose is to fail. Stateful ops always do.
	Checks bool
}

// Impl is an op made ready for one node.
type Impl struct {
	Shape   Rule
	Run     Kernel
	View    bool
	Working Working
}

// Registry maps op names to their definitions. Once it is in use, only Extend may add to it.
type Registry struct {
	// Working, if set, says how much memory a node's kernel needs beside its outputs.
	Working func(n *Node) Working

	ops        map[string][]typedOp
	extensions sync.Map // from name to *Op
}

// typedOp is an op for one type, or for every type if dtype is Invalid.
type typedOp struct {
	dtype tensor.DType
	op    *Op
}

// NewRegistry returns a registry with the ops of some families.
func NewRegistry(families ...func(*Registry)) *Registry {
	r := &Registry{ops: make(map[string][]typedOp, 1024)}
	for _, register := range families {
		register(r)
	}
	return r
}

// Add registers ops whose kernels take every type that their signatures allow.
// A kernel given to AddFor takes precedence.
func (r *Registry) Add(ops ...Op) { r.AddFor(tensor.Invalid, ops...) }

// AddFor registers ops for one type. A stateless op's Float32 kernel also
// serves Float16 and BFloat16, through conversion, unless they have their own.
func (r *Registry) AddFor(dtype tensor.DType, ops ...Op) {
	for i := range ops {
		r.ops[ops[i].Name] = append(r.ops[ops[i].Name], typedOp{dtype, &ops[i]})
	}
}

// Table lists ops instantiated for the element type T. Its argument only carries the type.
type Table[T any] func(T) []Op

// AddFloats registers a table for float32 and float64.
func (r *Registry) AddFloats(f32 Table[float32], f64 Table[float64]) {
	addTable(r, f32)
	addTable(r, f64)
}

// AddComplexes registers a table for the complex types.
func (r *Registry) AddComplexes(c64 Table[complex64], c128 Table[complex128]) {
	addTable(r, c64)
	addTable(r, c128)
}

// AddSigned registers a table for the signed integers.
func (r *Registry) AddSigned(i8 Table[int8], i16 Table[int16], i32 Table[int32], i64 Table[int64]) {
	addTable(r, i8)
	addTable(r, i16)
	addTable(r, i32)
	addTable(r, i64)
}

// AddUnsigned registers a table for the unsigned integers.
func (r *Registry) AddUnsigned(u8 Table[uint8], u16 Table[uint16], u32 Table[uint32], u64 Table[uint64]) {
	addTable(r, u8)
	addTable(r, u16)
	addTable(r, u32)
	addTable(r, u64)
}

// AddMovers registers, for every type, a table of ops that only move or compare elements.
// One instance serves all types of its size, so its kernels use tensor.Raw, not tensor.Data.
func (r *Registry) AddMovers(b1 Table[uint8], b2 Table[uint16], b4 Table[uint32], b8 Table[uint64],
	b16 Table[complex128], text Table[string], objects Table[tensor.Object],
) {
	bySize := map[int][]Op{0: objects(nil), 1: b1(0), 2: b2(0), 4: b4(0), 8: b8(0), 16: b16(0)}
	for _, dtype := range tensor.DTypes() {
		if dtype == tensor.String {
			addTable(r, text)
		} else {
			r.AddFor(dtype, bySize[dtype.Size()]...)
		}
	}
}

func addTable[T any](r *Registry, table Table[T]) {
	var zero T
	r.AddFor(tensor.TypeOf[T](), table(zero)...)
}

// Names returns the registered ops, sorted.
func (r *Registry) Names() []string {
	names := slices.Collect(maps.Keys(r.ops))
	r.extensions.Range(func(name, _ any) bool {
		names = append(names, name.(string))
		return true
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// Lookup returns an op's definition for any one of its types, or nil.
// The rule and the flags are the same for all types.
func (r *Registry) Lookup(name string) *Op {
	if typed := r.ops[name]; len(typed) > 0 {
		return typed[0].op
	}
	return r.extension(name)
}

// Supports reports whether an op has a kernel for this value of its type attribute.
func (r *Registry) Supports(name string, dtype tensor.DType) bool {
	op, _ := r.find(name, dtype)
	return op != nil
}

// TypeAttr returns the attribute that chooses among the op's kernels.
func (o *Op) TypeAttr() string {
	if o.By == "" {
		return "T"
	}
	return o.By
}

func (r *Registry) find(name string, dtype tensor.DType) (op *Op, widened bool) {
	var general, float *Op
	for _, typed := range r.ops[name] {
		switch typed.dtype {
		case dtype:
			return typed.op, false
		case tensor.Invalid:
			general = typed.op
		case tensor.Float32:
			float = typed.op
		}
	}
	if general == nil && float != nil && dtype.IsHalf() && !opdef.Lookup(name).GetIsStateful() {
		return float, true
	}
	return general, false
}

// Resolve returns the rule and kernel for a node.
func (r *Registry) Resolve(n *Node) (Impl, error) {
	op := r.Lookup(n.Op)
	if op == nil {
		return Impl{}, n.Blame(status.Errorf(status.Unimplemented, "Runnel has no kernel for op %s", n.Op))
	}
	if extension := r.extension(n.Op); extension != nil {
		if run, err := extension.New(n); run != nil || err != nil {
			return Impl{Shape: op.Shape, Run: run}, n.Blame(err)
		}
	}
	attr := op.TypeAttr()
	op, widened := r.find(n.Op, n.Attr.Type(attr))
	if op == nil {
		return Impl{}, n.Blame(status.Invalidf("op %s has no kernel for %s=%v", n.Op, attr, n.Attr.Type(attr)))
	}
	impl := Impl{Shape: op.Shape, Run: op.Run, View: op.View}
	if r.Working != nil {
		impl.Working = r.Working(n)
	}
	target := n
	if widened {
		target = widenNode(n)
	}
	if op.New != nil {
		var err error
		if impl.Run, err = op.New(target); err != nil {
			return Impl{}, n.Blame(err)
		}
	}
	if widened {
		impl.Run, impl.View = viaFloat32(target, impl.Run), false
	}
	return impl, nil
}
