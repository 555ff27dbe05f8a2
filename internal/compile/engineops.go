package compile

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// engineOps are the ops that have no kernel, because the executor runs them itself.
var engineOps = map[string]ir.Kind{
	"PartitionedCall": ir.Call, "StatefulPartitionedCall": ir.Call, "BatchFunction": ir.Call,
	"If": ir.If, "StatelessIf": ir.If,
	"Case": ir.Case, "StatelessCase": ir.Case,
	"While": ir.While, "StatelessWhile": ir.While,
	"Switch": ir.Switch, "RefSwitch": ir.Switch, "_SwitchN": ir.Switch,
	"Merge": ir.Merge, "RefMerge": ir.Merge,
	"Enter": ir.Enter, "RefEnter": ir.Enter,
	"Exit": ir.Exit, "RefExit": ir.Exit,
	"NextIteration": ir.NextIteration, "RefNextIteration": ir.NextIteration,
	"ControlTrigger": ir.ControlTrigger,
	"_Send":          ir.Send, "_HostSend": ir.Send,
	"_Recv": ir.Recv, "_HostRecv": ir.Recv,
}

// EngineOps returns the call and control-flow ops, sorted. They work on every type.
func EngineOps() []string { return slices.Sorted(maps.Keys(engineOps)) }

// callees returns the functions that a node runs, in the order of ir.Node.Bodies.
func callees(n *ir.Node) []*pb.NameAttrList {
	switch n.Kind {
	case ir.Call:
		if engineOps[n.Op] != ir.Call { // the op is itself a function
			return []*pb.NameAttrList{{Name: n.Op, Attr: n.Attr.Given()}}
		}
		return []*pb.NameAttrList{n.Attr.Func("f")}
	case ir.If:
		return []*pb.NameAttrList{n.Attr.Func("then_branch"), n.Attr.Func("else_branch")}
	case ir.Case:
		return n.Attr.Funcs("branches")
	case ir.While:
		return []*pb.NameAttrList{n.Attr.Func("cond"), n.Attr.Func("body")}
	}
	return nil
}

// readOnlyOps touch state without changing it, so they need not run if nothing uses their outputs.
var readOnlyOps = map[string]bool{
	"VarHandleOp": true, "VariableV2": true, "Variable": true,
	"ReadVariableOp": true, readRefOp: true, "ResourceGather": true, "ResourceGatherNd": true,
	"VariableShape": true, "VarIsInitializedOp": true, "IsVariableInitialized": true, "DisableCopyOnRead": true,
	"LookupTableFind": true, "LookupTableFindV2": true, "LookupTableSize": true, "LookupTableSizeV2": true,
}

// outsideOps are not marked stateful, yet their outputs do not follow from their inputs.
var outsideOps = map[string]bool{"ReadFile": true, "MatchingFiles": true, "Placeholder": true, "PlaceholderV2": true}

// classify says whether a node may be dropped when unused, and whether it may be folded or moved.
func (c *compiler) classify(n *ir.Node) {
	if n.Kind != ir.Op {
		transfers := n.Kind == ir.Send || n.Kind == ir.Recv
		n.Pinned, n.Impure = transfers, transfers
		for _, body := range n.Bodies {
			for _, inner := range body.Nodes {
				n.Pinned, n.Impure = n.Pinned || inner.Pinned, n.Impure || inner.Impure
			}
		}
		return
	}
	// DeviceIndex is stateful only to keep TensorFlow from folding it before placement.
	stateful := n.Stateful() && n.Op != "DeviceIndex" || slices.ContainsFunc(n.InTypes, tensor.DType.IsRef)
	op := c.Registry.Lookup(n.Op)
	n.Impure = stateful || outsideOps[n.Op]
	n.Pinned = stateful && !readOnlyOps[n.Op] || op != nil && op.Checks
}

// blocks reports whether a node may wait for another.
func (c *compiler) blocks(n *ir.Node) bool {
	op := c.Registry.Lookup(n.Op)
	return n.Kind == ir.Op && op != nil && op.Blocks
}

// Truth is the value of a tensor used as a condition: a scalar is true unless
// it is zero or an empty string, and any other tensor unless it has no elements.
func Truth(t *tensor.Tensor) bool {
	switch {
	case t.Rank() > 0:
		return t.Len() > 0
	case t.DType() == tensor.Bool:
		return tensor.Data[bool](t)[0]
	case t.DType() == tensor.String:
		return tensor.Data[string](t)[0] != ""
	case t.DType() == tensor.Float64:
		return tensor.Data[float64](t)[0] != 0
	case t.DType().IsFloat():
		return tensor.Data[float32](tensor.Widen(t))[0] != 0
	}
	return slices.ContainsFunc(t.Bytes(), func(b byte) bool { return b != 0 })
}

// Branch returns which of count branches an index selects: the last, if it is out of range.
func Branch(index int32, count int) int {
	if index < 0 || int(index) >= count {
		return count - 1
	}
	return int(index)
}
