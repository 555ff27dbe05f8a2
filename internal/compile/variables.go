package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const readRefOp = "_ReadRef"

func newReadRef(ref ir.Value) *ir.Node {
	read := ir.Synthetic(readRefOp, ref.Node.Name, []tensor.DType{ref.DType().Base()}, ref)
	read.Fused, read.Impure = fused.ReadRef(), true
	return read
}

// resolveVariables turns each variable's handle into a constant, in every body
// that is passed it, so that later passes can see which variable an op touches.
func (c *compiler) resolveVariables(main *ir.Graph) {
	main.Walk(func(g *ir.Graph) {
		for _, n := range g.Nodes {
			sinkConstants(n)
			if n.Op != "VarHandleOp" && n.Op != "VariableV2" && n.Op != "Variable" || kernel.SharedKey(n.Node, "").Anonymous() {
				continue
			}
			if variable, err := c.Env.Resources.Variable(n.Node); err == nil {
				n.Kind, n.Impure, n.Constant = ir.Const, false, kernel.NewConstant(tensor.Handle(variable))
			}
		}
	})
}

// variableOf returns the variable that a value is known to be a handle to, or nil.
func variableOf(v ir.Value) *kernel.Variable {
	constant := v.Node.Constant
	if constant == nil || constant.DType != tensor.Resource || len(constant.Shape) > 0 {
		return nil
	}
	handle, err := constant.Value()
	if err != nil {
		return nil
	}
	variable, _ := tensor.Data[tensor.Object](handle)[0].(*kernel.Variable)
	return variable
}

// bindVariables replaces the reads of each variable that the plan never writes by its present value.
func (c *compiler) bindVariables(main *ir.Graph) {
	if slices.ContainsFunc(main.Params, func(param *ir.Node) bool { return param.OutTypes[0] == tensor.Resource }) {
		return // a fed handle could be to any variable
	}
	written, mayBind := writtenVariables(main), c.mayBind(main)
	main.Walk(func(g *ir.Graph) {
		g.Rewrite(func(e *ir.Editor, n *ir.Node) {
			if !readOnlyOps[n.Op] || len(n.Inputs) == 0 || len(n.OutTypes) != 1 || n.Anchored() || n.Inputs[0].Constant() == nil {
				return
			}
			if variable := variableOf(n.Inputs[0]); variable != nil && !written[variable] && mayBind(g, n) {
				bindRead(e, n, variable)
			}
		})
	})
}

// writtenVariables returns the variables that may be written, or whose handles go where this cannot follow.
func writtenVariables(main *ir.Graph) map[*kernel.Variable]bool {
	written := map[*kernel.Variable]bool{}
	main.Walk(func(g *ir.Graph) {
		for _, n := range g.Nodes {
			for i, input := range n.Inputs {
				sunk := n.Bodies != nil && input.Constant() != nil && (n.Kind != ir.While || n.Invariant(i) && n.Out(i).Uses() == 0)
				if !sunk && !readOnlyOps[n.Op] {
					written[variableOf(input)] = true
				}
			}
		}
		for _, result := range g.Results {
			written[variableOf(result)] = true
		}
	})
	return written
}

func bindRead(e *ir.Editor, read *ir.Node, variable *kernel.Variable) {
	isWhole, isGather := read.Op == "ReadVariableOp" || read.Op == readRefOp, read.Op == "ResourceGather"
	if !isWhole && !isGather {
		return
	}
	constant := variable.Bind()
	if constant == nil || constant.DType != read.OutTypes[0] {
		return
	}
	value := e.Add(ir.NewConst(variable.Name, constant))
	if isGather {
		batchDims := read.Attr.Int("batch_dims")
		if batchDims < 0 {
			return
		}
		axis := e.Add(ir.NewConst(read.Name, kernel.NewConstant(tensor.Scalar(int64(batchDims)))))
		value = e.Add(newOp("GatherV2", read.Name, opdef.Values{"batch_dims": batchDims}, value.Out(0), read.Inputs[1], axis.Out(0)))
		value.Conditional = read.Conditional
	}
	e.Supersede(read, value.Out(0))
}

// handle identifies a variable, or if that is not known the value that refers to it.
type handle struct {
	variable *kernel.Variable
	value    ir.Value
}

func handleOf(v ir.Value) handle {
	if variable := variableOf(v); variable != nil {
		return handle{variable: variable}
	}
	return handle{value: v}
}

// copyReads has a read copy its variable into the plan's memory if an update in place follows, as in
// a training step. The update would otherwise have to leave the reader's snapshot, and allocate a new value.
func (c *compiler) copyReads(main *ir.Graph) {
	main.Walk(func(g *ir.Graph) {
		updated := map[handle]bool{}
		for _, n := range slices.Backward(g.Nodes) {
			switch {
			case g.Dataflow || n.Kind != ir.Op:
			case n.Op == "ReadVariableOp" && updated[handleOf(n.Inputs[0])]:
				n.Fused = fused.CopyVariable()
			case !readOnlyOps[n.Op] && n.Op != "AssignVariableOp":
				for _, input := range n.Inputs {
					if input.DType() == tensor.Resource {
						updated[handleOf(input)] = true
					}
				}
			}
		}
	})
}

// deferRestores makes a restore give each variable a promise in place of its value, so that
// a weight is read only if a plan needs it, and then straight into the form that the plan uses.
func (c *compiler) deferRestores(main *ir.Graph) {
	main.Walk(func(g *ir.Graph) {
		if g.Dataflow || !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == "RestoreV2" }) {
			return
		}
		g.Rewrite(func(e *ir.Editor, n *ir.Node) {
			switch n.Op {
			case "RestoreV2":
				deferRestore(e, n)
			case "AssignVariableOp", "Assign":
				if load := n.Inputs[1].From("_Load"); load != nil {
					assign := ir.Synthetic("_AssignLazily", n.Name, n.OutTypes, n.Inputs[0], load.Inputs[0])
					assign.Fused, assign.Pinned, assign.Impure = fused.AssignLazily(), true, true
					e.Supersede(n, e.Add(assign).Outs()...)
				}
			}
		})
	})
}

func deferRestore(e *ir.Editor, restore *ir.Node) {
	op := *restore.Node
	op.Op, op.OutTypes = "_RestoreLazily", slices.Repeat([]tensor.DType{tensor.Variant}, len(restore.OutTypes))
	promises := ir.NewNode(&op, slices.Clone(restore.Inputs)...)
	promises.Fused, promises.Pinned, promises.Impure = fused.RestoreLazily(restore.Node), true, true
	e.Add(promises)
	values := make([]ir.Value, len(restore.OutTypes))
	for i := range values {
		load := ir.Synthetic("_Load", restore.Name, restore.OutTypes[i:i+1], promises.Out(i))
		load.Fused, load.Impure = fused.Load(), true
		values[i] = e.Add(load).Out(0)
	}
	e.Supersede(restore, values...)
}
