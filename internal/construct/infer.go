package construct

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const recordedShapesAttr = "_output_shapes"

// settle infers what is known of the node's outputs, unless that is done. The graph is locked.
// Outputs whose shapes do not fit stay unknown: the error belongs to a run, if one gets there.
func (n *Node) settle() {
	if n.inferred {
		return
	}
	_ = walk([]*Node{n}, (*Node).producers, func(n *Node) bool { return !n.inferred }, func(n *Node) { _ = n.infer() })
}

// infer works out the facts of the node's outputs from those of its inputs.
func (n *Node) infer() (err error) {
	defer status.Recover(&err)
	n.inferred = true
	in := mapSlice(n.inputs, func(o Output) fact { return o.outlet().fact })
	out := make([]fact, len(n.outlets))
	defer func() {
		for i := range out {
			n.outlets[i].fact = out[i]
		}
	}()
	if n.kind() != plainOp {
		n.inferCall(in, out)
	} else if !n.inferStructural(in, out) {
		if err := n.applyRule(in, out); err != nil {
			return err
		}
		n.inferContent(in, out)
		n.inferValues(in, out)
	}
	return n.applyRecordedShapes(out)
}

// inferStructural deals with the ops that only bring in or route values, and reports whether n is one.
func (n *Node) inferStructural(in, out []fact) bool {
	attr := n.bound.Attr
	switch strings.TrimPrefix(n.op, "Ref") {
	case "Placeholder", "PlaceholderV2":
		if shape := attr.Shape("shape"); len(shape.Dims) > 0 || !n.legacy || n.op != "Placeholder" {
			out[0].Shape = shape
		}
		if types, shapes := attr.Types("_handle_dtypes"), attr.Shapes("_handle_shapes"); len(types) == 1 && len(shapes) == 1 {
			out[0].held = content{types[0], shapes[0]}
		}
	case "Identity", "IdentityN":
		for i := range out {
			if out[i] = n.inputs[i].forwarded(); n.backward != nil {
				out[i].same = Output{}
			}
		}
	case "Switch", "_SwitchN", "Enter", "Exit", "NextIteration":
		for i := range out {
			out[i] = in[0].outline()
		}
	case "Merge":
		out[1].Shape = tensor.Ranked()
		if !slices.ContainsFunc(n.inputs, func(o Output) bool { return graph.IsBackEdge(o.Node.op, n.op) }) {
			out[0] = in[0]
			for _, other := range in {
				out[0] = out[0].union(other)
			}
		}
	default:
		return false
	}
	return true
}

func (n *Node) applyRule(in, out []fact) error {
	if n.op == "Const" || n.op == "HostConst" {
		return n.bound.Blame(n.inferLiteral(&out[0]))
	}
	op := ops.Builtin().Lookup(n.op)
	if op == nil || op.Shape == nil {
		return nil
	}
	rule := op.Shape
	if op.Sketch != nil {
		rule = op.Sketch
	}
	shapes, err := kernel.Infer(n.bound, rule, mapSlice(in, func(f fact) kernel.Fact { return f.Fact }))
	if err != nil {
		return err
	}
	for i, shape := range shapes {
		if len(shape.Dims) <= tensor.MaxRank {
			out[i].Shape = shape
		}
	}
	return nil
}

func (n *Node) inferLiteral(out *fact) (err error) {
	value := n.bound.Attr.Value("value").GetTensor()
	dtype, shape := tensor.DType(value.GetDtype()), tensor.PartialFromProto(value.GetTensorShape())
	if dtype != n.bound.OutTypes[0] || !shape.Known() {
		return status.Invalidf("the value, %v%v, is not a tensor of type %v", dtype, shape, n.bound.OutTypes[0])
	}
	if out.Shape = shape; worthKnowing(dtype, shape) {
		out.Value, err = tensor.FromProto(value)
	}
	return err
}

func (n *Node) applyRecordedShapes(out []fact) error {
	if n.def.Attr[recordedShapesAttr] == nil {
		return nil
	}
	recorded := n.bound.Attr.Shapes(recordedShapesAttr)
	for i := range min(len(out), len(recorded)) {
		merged, ok := out[i].Shape.Merge(recorded[i])
		if !ok {
			return n.bound.Blame(status.Invalidf("output %d has shape %v, but %s says %v", i, merged, recordedShapesAttr, recorded[i]))
		}
		out[i].Shape = merged
	}
	return nil
}

// inferContent follows the types and shapes behind handles and in lists, which rules cannot see.
func (n *Node) inferContent(in, out []fact) {
	attr := n.bound.Attr
	refine := func(i int, shape tensor.Partial) { out[i].Shape, _ = out[i].Shape.Merge(shape) }
	items := func(shape tensor.Partial) content { return content{attr.Type("element_dtype"), shape} }
	switch n.op {
	case "VarHandleOp":
		out[0].held = content{attr.Type("dtype"), attr.Shape("shape")}
	case "ReadVariableOp", "TensorListGetItem":
		refine(0, in[0].held.shape)
	case "ResourceGather":
		refine(0, joinShapes(in[1].Shape, dropDims(in[0].held.shape, attr.Int("batch_dims")+1)))
	case "VariableShape":
		if shape := in[0].held.shape; shape.Ranked {
			refine(0, tensor.Ranked(len(shape.Dims)))
			out[0].setSizes(n.bound.OutTypes[0], shape.Dims)
		}
	case "EmptyTensorList", "TensorListReserve":
		out[0].held = items(in[0].asShape())
	case "TensorListFromTensor", "TensorListScatter", "TensorListScatterV2":
		out[0].held = items(dropDims(in[0].Shape, 1))
	case "TensorListPopBack":
		out[0].held = in[0].held
		refine(1, in[0].held.shape)
	case "TensorListStack":
		refine(0, joinShapes(tensor.Ranked(tensor.Unknown), in[0].held.shape))
	case "TensorListGather":
		refine(0, joinShapes(in[1].Shape, in[0].held.shape))
	case "TensorListPushBack", "TensorListSetItem", "TensorListResize", "TensorListScatterIntoExistingList",
		"ZerosLike", "AddN", "StopGradient", "Snapshot":
		out[0].held = in[0].held
	}
}

func dropDims(shape tensor.Partial, count int) tensor.Partial {
	if !shape.Ranked || count < 0 || count > len(shape.Dims) {
		return tensor.Partial{}
	}
	return tensor.Ranked(shape.Dims[count:]...)
}

func joinShapes(outer, inner tensor.Partial) tensor.Partial {
	if !outer.Ranked || !inner.Ranked || len(outer.Dims)+len(inner.Dims) > tensor.MaxRank {
		return tensor.Partial{}
	}
	return tensor.Ranked(slices.Concat(outer.Dims, inner.Dims)...)
}
