package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func gruOps() []kernel.Op {
	return []kernel.Op{{Name: "GRUBlockCell", Shape: gruShape, Run: gruForward}, {Name: "GRUBlockCellGrad", Shape: gruShape, Run: gruBackward}}
}

// The inputs of both ops. The gates are reset and update, side by side.
const (
	gruX = iota
	gruHidden
	gruGateWeights
	gruCandidateWeights
	gruGateBias
	gruCandidateBias
	gruTrace // the gradient's further inputs: reset, update, candidate, and the gradient of hidden
)

func gruShape(s *kernel.Shapes) {
	x := s.Rank(gruX, 2)
	state := s.Want(gruHidden, x[0], tensor.Unknown)
	rows, gates := tensor.AddDims(x[1], state[1]), tensor.MulDims(2, state[1])
	s.Want(gruGateWeights, rows, gates)
	s.Want(gruCandidateWeights, rows, state[1])
	s.Want(gruGateBias, gates)
	s.Want(gruCandidateBias, state[1])
	for i := range s.OutTypes {
		s.Set(i, state...)
	}
	if s.NumInputs() > gruTrace {
		for i := gruTrace; i < s.NumInputs(); i++ {
			s.Want(i, state...)
		}
		s.Set(0, x...)
		s.Set(3, state[0], gates)
	}
}

// gruWeights returns the rows of an input that multiply x, and those that multiply the state.
func gruWeights(c *kernel.Context, i int) (input, recurrent matrix[float32]) {
	all, width := kernel.In[float32](c, i), c.In(i).Dim(1)
	return rowsOf(all, width), rowsOf(all[c.In(gruX).Dim(1)*width:], width)
}

func gruForward(c *kernel.Context) error {
	reset, update, candidate, hidden := kernel.Out[float32](c, 0), kernel.Out[float32](c, 1), kernel.Out[float32](c, 2), kernel.Out[float32](c, 3)
	if len(hidden) == 0 {
		return nil
	}
	batch, depth, units, previous := c.In(gruX).Dim(0), c.In(gruX).Dim(1), c.In(gruHidden).Dim(1), kernel.In[float32](c, gruHidden)
	affine := func(dst, state []float32, weights, bias int) {
		input, recurrent := gruWeights(c, weights)
		multiply(c.Team, batch, input.stride, depth, rowsOf(kernel.In[float32](c, gruX), depth), input, rowsOf(dst, input.stride), false)
		multiply(c.Team, batch, input.stride, units, rowsOf(state, units), recurrent, rowsOf(dst, input.stride), true)
		mulAddRows(dst, dst, nil, kernel.In[float32](c, bias))
	}
	gates, memory := borrow[float32](2 * len(hidden))
	defer memory.release()
	affine(gates, previous, gruGateWeights, gruGateBias)
	for at := 0; at < len(hidden); at += units {
		cpu.Sigmoid(reset[at:at+units], gates[2*at:])
		cpu.Sigmoid(update[at:at+units], gates[2*at+units:])
	}
	mul(hidden, previous, reset)
	affine(candidate, hidden, gruCandidateWeights, gruCandidateBias)
	cpu.Tanh(candidate, candidate)
	cpu.Binary(cpu.OpSub, hidden, previous, candidate)
	mul(hidden, hidden, update)
	addTo(hidden, candidate)
	return nil
}

func gruBackward(c *kernel.Context) error {
	dx, dPrevious, dCandidate, dGates := kernel.Zeros[float32](c, 0), kernel.Zeros[float32](c, 1), kernel.Out[float32](c, 2), kernel.Out[float32](c, 3)
	batch, depth, units := c.In(gruX).Dim(0), c.In(gruX).Dim(1), c.In(gruHidden).Dim(1)
	in := func(i int) []float32 { return kernel.In[float32](c, i) }
	previous, reset, update, candidate, dHidden := in(gruHidden), in(gruTrace), in(gruTrace+1), in(gruTrace+2), in(gruTrace+3)
	propagate := func(grad []float32, weights int) {
		input, recurrent := gruWeights(c, weights)
		multiply(c.Team, batch, depth, input.stride, rowsOf(grad, input.stride), input.transpose(), rowsOf(dx, depth), true)
		multiply(c.Team, batch, units, input.stride, rowsOf(grad, input.stride), recurrent.transpose(), rowsOf(dPrevious, units), true)
	}
	for i, dh := range dHidden {
		dCandidate[i] = dh * (1 - update[i]) * (1 - candidate[i]*candidate[i])
	}
	propagate(dCandidate, gruCandidateWeights) // so far, dPrevious is the gradient of previous*reset
	for i, dh := range dHidden {
		at := i + i/units*units
		dGates[at] = dPrevious[i] * previous[i] * reset[i] * (1 - reset[i])
		dGates[at+units] = dh * (previous[i] - candidate[i]) * update[i] * (1 - update[i])
		dPrevious[i] = dPrevious[i]*reset[i] + dh*update[i]
	}
	propagate(dGates, gruGateWeights)
	return nil
}
