package compile

import (
	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const lstmCellOp = "_LSTMCell"

// The gates of an LSTM, in the order in which Keras and cuDNN put them side by side.
const (
	inputGate = iota
	forgetGate
	cellGate
	outputGate
	gateCount
)

// recognizeLSTMCells finds the gate arithmetic of an LSTM. Cells with other gates are left to fuseElementwise.
func (c *compiler) recognizeLSTMCells(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		switch {
		case !isFloat32(n):
		case isAdd(n):
			r.fuseCellState(n)
		case n.Op == "Mul":
			r.useCellOutput(n)
		}
	})
}

// gateOf returns the tensor of all gates if v is the given one of them under the given activation.
func gateOf(v ir.Value, activation string, gate int) (gates ir.Value, ok bool) {
	activated := v.From(activation)
	if activated == nil {
		return v, false
	}
	split := activated.Inputs[0].From("Split")
	if split == nil || len(split.OutTypes) != gateCount || activated.Inputs[0].Index != gate || split.Inputs[0].Constant() == nil {
		return v, false
	}
	dims, _ := split.Inputs[1].Dims()
	axis := intsOf(split.Inputs[0])
	return split.Inputs[1], len(dims) == 2 && len(axis) == 1 && (axis[0] == 1 || axis[0] == -1)
}

// gated returns the gates and the other factor if v is a product with the sigmoid of the given gate.
func gated(v ir.Value, gate int) (gates, factor ir.Value, ok bool) {
	if mul := v.From("Mul"); mul != nil {
		for opening, factor := range eitherWay(mul) {
			if gates, ok := gateOf(opening, "Sigmoid", gate); ok {
				return gates, factor, true
			}
		}
	}
	return v, v, false
}

func (r *rewriter) fuseCellState(n *ir.Node) {
	for kept, added := range eitherWay(n) {
		gates, cell, forgets := gated(kept, forgetGate)
		inputGates, candidate, admits := gated(added, inputGate)
		cellGates, isCandidate := gateOf(candidate, "Tanh", cellGate)
		if !forgets || !admits || !isCandidate || inputGates != gates || cellGates != gates {
			continue
		}
		dims, _ := gates.Dims()
		if cellDims, _ := cell.Dims(); dims[1] > 0 && dims[1]%gateCount == 0 && cellDims.Equal(tensor.Shape{dims[0], dims[1] / gateCount}) {
			r.become(r.fuse(lstmCellOp, fused.LSTMCell(cellDims[1]), 2, gates, cell))
			return
		}
	}
}

func (r *rewriter) useCellOutput(n *ir.Node) {
	gates, factor, ok := gated(n.Out(0), outputGate)
	if tanh := factor.From("Tanh"); ok && tanh != nil {
		if cell := tanh.Inputs[0].From(lstmCellOp); cell != nil && tanh.Inputs[0].Index == 0 && cell.Inputs[0] == gates {
			r.become(cell.Out(1))
		}
	}
}
