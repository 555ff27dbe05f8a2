package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// largeLen is the size from which a constant counts as a weight: what is made of it is shared between plans.
	largeLen = 4096
	// A fold may make this many bytes, plus foldGrowth times those of its inputs. More would trade memory for little.
	foldAllowance = 1 << 20
	foldGrowth    = 8
)

// evaluate runs a node now.
func (c *compiler) evaluate(n *ir.Node, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	impl, err := c.resolve(n)
	if err != nil {
		return nil, err
	}
	limit := foldAllowance
	for _, input := range inputs {
		limit += foldGrowth * len(input.Bytes())
	}
	run := c.newRun()
	run.Team = cpu.NewTeam(1) // through which long kernels see that the compilation is cancelled
	run.Team.Begin(c.ctx.Done())
	defer run.Team.End()
	run.Env = &kernel.Env{Limits: c.Env.Limits}
	// All folds together stay within the memory limit too. Past it, only shapes and the like still fold.
	run.Limits[limits.Memory] = max(min(limit, c.Env.MaxBytes()-c.foldedBytes), min(largeLen, c.Env.MaxBytes()))
	outputs, err := kernel.Invoke(run, n.Node, impl, inputs...)
	if stopped := run.Interrupted(); stopped != nil {
		return nil, stopped // the outputs may hold anything
	}
	for _, output := range outputs {
		c.foldedBytes += output.Footprint()
	}
	return outputs, err
}

func (c *compiler) resolve(n *ir.Node) (kernel.Impl, error) {
	if n.Fused == nil {
		return c.Registry.Resolve(n.Node)
	}
	impl, err := n.Fused.Prepare()
	impl.Shape = n.Fused.Shape
	return impl, n.Blame(err)
}

// fold returns the outputs of a node whose inputs are all constants, or nil. A node that fails is left to the run.
func (c *compiler) fold(n *ir.Node) []*kernel.Constant {
	opaque := func(dtype tensor.DType) bool { return dtype.IsRef() || dtype.Storage() == tensor.Variant }
	if c.ctx.Err() != nil || n.Kind != ir.Op || n.Impure || len(n.OutTypes) == 0 || slices.ContainsFunc(n.OutTypes, opaque) {
		return nil
	}
	var weight *kernel.Constant
	for _, input := range n.Inputs {
		if input.Constant() == nil {
			return nil
		}
		if weight == nil && input.Constant().Shape.Len() >= largeLen {
			weight = input.Constant()
		}
	}
	compute := func() ([]*kernel.Constant, error) { return c.computeConstants(n) }
	var outputs []*kernel.Constant
	switch shape := n.Facts[0].Shape; {
	case c.isView(n) && shape.Known():
		outputs = []*kernel.Constant{n.Inputs[0].Constant().Reshape(shape.Dims)}
	case weight != nil:
		outputs, _ = kernel.Derive(weight, foldKeyOf(n), compute)
	default:
		outputs, _ = compute()
	}
	return outputs
}

func (c *compiler) isView(n *ir.Node) bool {
	if n.Fused != nil {
		return n.Op == setRowOp
	}
	op := c.Registry.Lookup(n.Op)
	return n.Kind == ir.Op && op != nil && op.View
}

func (c *compiler) computeConstants(n *ir.Node) ([]*kernel.Constant, error) {
	inputs := make([]*tensor.Tensor, len(n.Inputs))
	for i, input := range n.Inputs {
		var err error
		if inputs[i], err = input.Constant().Peek(); err != nil {
			return nil, err
		}
	}
	outputs, err := c.evaluate(n, inputs)
	var constants []*kernel.Constant
	for _, output := range outputs {
		constants = append(constants, kernel.NewConstant(output))
	}
	return constants, err
}

// foldKey identifies a computation on constants.
type foldKey string

// foldKeyOf names small inputs by their contents, as each plan folds its own, and large ones by identity.
func foldKeyOf(n *ir.Node) foldKey {
	var key strings.Builder
	// No op that folds calls a function, and calls can nest such attributes so that they unfold without end.
	given := maps.Clone(n.Attr.Given())
	maps.DeleteFunc(given, func(_ string, value *pb.AttrValue) bool { return value.GetFunc() != nil })
	attrs, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.NameAttrList{Name: n.Op, Attr: given})
	key.Write(attrs)
	for _, input := range n.Inputs {
		constant := input.Constant()
		if constant.Shape.Len() < largeLen && constant.DType.Size() > 0 && key.Len() < foldAllowance {
			if value, err := constant.Peek(); err == nil {
				fmt.Fprintf(&key, "|%v%v%s", value.DType(), value.Shape(), value.Bytes())
				continue
			}
		}
		fmt.Fprintf(&key, "|#%d", constant.ID())
	}
	return foldKey(key.String())
}
