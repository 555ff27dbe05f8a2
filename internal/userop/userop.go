// Package userop adds users' ops to the engine, from Go and from C alike, and keeps their mistakes
// out of it: a panic, a missing output, or a wrong type or shape becomes an error of the node.
package userop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Kernel is one way to run an op.
type Kernel struct {
	// Def names the op, and says which of its nodes the kernel serves. Only those for the CPU ever run.
	Def *pb.KernelDef
	// Blocks says that Compute may wait for another node.
	Blocks bool
	// Prepare is called for a node each time that it is compiled.
	Prepare func(n *kernel.Node) (Compute, error)
}

// Compute gives each of a node's outputs to Emit. Runs in flight call it at the same time.
type Compute func(c *kernel.Context) error

// ErrNoKernel is the cause when none of an op's kernels serves a node.
var ErrNoKernel = errors.New("no kernel fits")

// entry is what users have added under one name. A kernel may come before its op.
type entry struct {
	shape   Shape
	kernels []Kernel
}

var table struct {
	sync.Mutex
	entries map[string]entry
}

// Define adds an op that has no kernels yet.
func Define(def *pb.OpDef, shape Shape) error {
	if err := opdef.Register(def); err != nil {
		return err
	}
	update(def.Name, func(e *entry) { e.shape = shape })
	return nil
}

// Supply gives the shape rule and the only kernel to one of TensorFlow's ops that has none.
func Supply(shape Shape, k Kernel) (err error) {
	update(k.Def.Op, func(e *entry) {
		if len(e.kernels) > 0 || ops.Builtin().Builtin(k.Def.Op) {
			err = status.Errorf(status.AlreadyExists, "op %s already has a kernel", k.Def.Op)
		} else {
			*e = entry{shape, []Kernel{k}}
		}
	})
	return err
}

// Add adds a kernel. Of those that fit a node the highest priority wins, and then the first.
// A built-in kernel comes first, with priority zero.
func Add(k Kernel) {
	update(k.Def.Op, func(e *entry) { e.kernels = append(slices.Clip(e.kernels), k) })
}

func update(name string, change func(*entry)) {
	table.Lock()
	defer table.Unlock()
	if table.entries == nil {
		table.entries = map[string]entry{}
	}
	e := table.entries[name]
	change(&e)
	table.entries[name] = e
	ops.Builtin().Extend(kernel.Op{
		Name: name, Shape: e.shape.trusted, Sketch: e.shape.sketch, New: e.choose,
		Blocks: slices.ContainsFunc(e.kernels, func(k Kernel) bool { return k.Blocks }),
	})
}

// Kernels describes the kernels that were added for an op.
func Kernels(op string) []*pb.KernelDef {
	table.Lock()
	defer table.Unlock()
	var defs []*pb.KernelDef
	for _, k := range table.entries[op].kernels {
		defs = append(defs, k.Def)
	}
	return defs
}

// choose returns a node's kernel, or nil if that is the built-in one.
func (e entry) choose(n *kernel.Node) (kernel.Kernel, error) {
	var best *Kernel
	for i, k := range e.kernels {
		if fits(k.Def, n) && (best == nil || k.Def.Priority > best.Def.Priority) {
			best = &e.kernels[i]
		}
	}
	registry := ops.Builtin()
	switch {
	case best == nil && registry.Builtin(n.Op):
		return nil, nil
	case best == nil:
		return nil, status.Invalidf("%w op %s %s", ErrNoKernel, n.Op, describeTypes(n))
	case best.Def.Priority <= 0 && best.Def.Label == "" && registry.Supports(n.Op, n.Attr.Type(registry.Lookup(n.Op).TypeAttr())):
		return nil, nil
	}
	compute, err := best.Prepare(n)
	if err != nil {
		return nil, err
	}
	return checked(compute), nil
}

func fits(def *pb.KernelDef, n *kernel.Node) bool {
	if def.DeviceType != "CPU" || def.Label != n.Attr.String("_kernel") {
		return false
	}
	for _, constraint := range def.Constraint {
		value := n.Attr.Value(constraint.Name)
		types := value.GetList().GetType()
		if value.GetList() == nil {
			types = []pb.DataType{value.GetType()}
		}
		if slices.ContainsFunc(types, func(t pb.DataType) bool { return !slices.Contains(constraint.AllowedValues.GetList().GetType(), t) }) {
			return false
		}
	}
	return true
}

func describeTypes(n *kernel.Node) string {
	var text strings.Builder
	for _, attr := range n.Def.Attr {
		if attr.Type == "type" {
			fmt.Fprintf(&text, ", %s=%v", attr.Name, n.Attr.Type(attr.Name))
		}
	}
	return "on the CPU" + text.String()
}

func checked(compute Compute) kernel.Kernel {
	return func(c *kernel.Context) (err error) {
		defer recoverIn("kernel", &err)
		if err := compute(c); err != nil {
			return err
		}
		if missing := slices.Index(c.Outputs, nil); missing >= 0 {
			return status.Errorf(status.Internal, "the kernel did not give output %d", missing)
		}
		return nil
	}
}

// recoverIn, when deferred, turns a panic in a user's code into an error that blames that code.
func recoverIn(part string, err *error) {
	if cause := recover(); cause != nil {
		*err = status.Errorf(status.Internal, "the op's %s panicked: %v", part, cause)
	}
}

// Emit makes an output a copy of value, whose memory the user may go on to reuse.
// The value of a reference is its variable's handle.
func Emit(c *kernel.Context, i int, value *tensor.Tensor) error {
	switch want := c.OutTypes[i]; {
	case want.IsRef() && value.DType() == tensor.Resource:
		c.Set(i, value.Clone())
		return nil
	case value.DType() != want:
		return status.Errorf(status.Internal, "the kernel gave %v for output %d, which is %v", value.DType(), i, want)
	}
	output, err := Allocate(c, i, value.Shape())
	if err == nil {
		tensor.Copy(output, 0, value, 0, value.Len())
	}
	return err
}

// Allocate makes an output for a kernel to fill, of which the numbers are unspecified, if the shape rule allows that shape.
func Allocate(c *kernel.Context, i int, shape tensor.Shape) (*tensor.Tensor, error) {
	if !c.Promised(i).Admits(shape) {
		return nil, status.Errorf(status.Internal, "the kernel gave shape %v for output %d, but the shape rule said %v", shape, i, c.Promised(i))
	}
	return c.AllocDirty(i, shape...)
}
