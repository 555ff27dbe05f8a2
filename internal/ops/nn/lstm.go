package nn

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func lstmOps() []kernel.Op {
	return []kernel.Op{
		{Name: "LSTMBlockCell", Shape: lstmShape, Run: lstmForward},
		{Name: "BlockLSTM", Shape: lstmShape, Run: lstmForward},
		{Name: "BlockLSTMV2", Shape: lstmShape, Run: lstmForward},
		{Name: "LSTMBlockCellGrad", Shape: lstmShape, Run: lstmCellGrad},
		{Name: "BlockLSTMGrad", Shape: lstmShape, Run: lstmBlockGrad},
		{Name: "BlockLSTMGradV2", Shape: lstmShape, Run: lstmBlockGrad},
	}
}

// The inputs that all LSTM ops share. Those over a sequence have its length before them.
const (
	lstmX = iota
	lstmCell
	lstmHidden
	lstmWeights
	lstmPeepInput
	lstmPeepForget
	lstmPeepOutput
	lstmBias
	lstmTrace // a gradient's further inputs: the forward outputs, then the gradients of cell and hidden
)

func overSequence(n *kernel.Node) bool { return strings.HasPrefix(n.Op, "Block") }

func lstmShape(s *kernel.Shapes) {
	first := bit(overSequence(s.Node))
	if first > 0 {
		s.Scalars(0)
	}
	x := s.Rank(first+lstmX, 2+first)
	state := s.Want(first+lstmHidden, s.Want(first+lstmCell, x[first], tensor.Unknown)...)
	units := state[1]
	weights := s.Want(first+lstmWeights, tensor.AddDims(x[first+1], units), tensor.MulDims(4, units))
	bias := s.Want(first+lstmBias, weights[1])
	for i := lstmPeepInput; i <= lstmPeepOutput; i++ {
		if s.Rank(first+i, 1); s.Attr.Bool("use_peephole") {
			s.Want(first+i, units)
		}
	}
	trace := slices.Concat(x[:first], state)
	for i := first + lstmTrace; i < s.NumInputs(); i++ {
		s.Want(i, trace...)
	}
	peeps := []tensor.Shape{s.Rank(first+lstmPeepInput, 1), s.Rank(first+lstmPeepForget, 1), s.Rank(first+lstmPeepOutput, 1)}
	outputs := []tensor.Shape{trace, trace, trace, trace, trace, trace, trace}
	if gradient := s.NumInputs() > first+lstmTrace; gradient && first > 0 {
		outputs = []tensor.Shape{x, state, state, weights, peeps[0], peeps[1], peeps[2], bias}
	} else if gradient {
		outputs = []tensor.Shape{state, {state[0], bias[0]}, peeps[0], peeps[1], peeps[2]}
	}
	for i, dims := range outputs {
		s.Set(i, dims...)
	}
}

// lstm is one run of an LSTM op.
type lstm struct {
	c                          *kernel.Context
	first                      int // the position of input lstmX
	steps, batch, depth, units int
	candidateGate, forgetGate  int // where they are among the four; input is 0 and output is 3
	peephole                   bool
}

func newLSTM(c *kernel.Context) (lstm, error) {
	l := lstm{c: c, first: bit(overSequence(c.Node)), steps: 1, candidateGate: 1, forgetGate: 2, peephole: c.Attr.Bool("use_peephole")}
	x := c.In(l.first + lstmX)
	l.batch, l.depth, l.units = x.Dim(-2), x.Dim(-1), c.In(l.first+lstmCell).Dim(1)
	if strings.HasSuffix(c.Op, "V2") {
		l.candidateGate, l.forgetGate = 2, 1
	}
	if l.first > 0 {
		if l.steps = c.Int(0); l.steps < 0 || l.steps > x.Dim(0) {
			return l, status.Invalidf("seq_len_max is %d, but the input has %d steps", l.steps, x.Dim(0))
		}
	}
	for i := range c.Outputs {
		c.Zeros(i)
	}
	if l.batch*l.units == 0 {
		l.steps = 0
	}
	return l, nil
}

func (l *lstm) in(i int) []float32 { return kernel.In[float32](l.c, l.first+i) }

func (l *lstm) out(i int) []float32 { return tensor.Data[float32](l.c.Outputs[i]) }

// weights returns the rows that multiply the input, and those that multiply the hidden state.
func (l *lstm) weights(all []float32) (input, recurrent matrix[float32]) {
	return rowsOf(all, 4*l.units), rowsOf(all[l.depth*4*l.units:], 4*l.units)
}

// lstmValues is what a cell computes for one example at one step.
type lstmValues struct{ input, cell, forget, output, candidate, squashed []float32 }

// values picks a row, counted over steps and examples, from the forward outputs.
func (l *lstm) values(trace []*tensor.Tensor, row int) lstmValues {
	at := func(i int) []float32 { return l.row(tensor.Data[float32](trace[i]), row) }
	return lstmValues{at(0), at(1), at(2), at(3), at(4), at(5)}
}

func (l *lstm) row(x []float32, row int) []float32 { return x[row*l.units:][:l.units] }

// before returns the state from which a step starts.
func (l *lstm) before(step, initial int, trace []float32) []float32 {
	if step == 0 {
		return l.in(initial)
	}
	return trace[(step-1)*l.batch*l.units:]
}

// peep adds x*y to dst if the cell has peepholes.
func (l *lstm) peep(dst, x, y []float32) {
	for i := 0; l.peephole && i < l.units; i++ {
		dst[i] += x[i] * y[i]
	}
}

func lstmForward(c *kernel.Context) error {
	l, err := newLSTM(c)
	if err != nil || l.steps == 0 {
		return err
	}
	width, cells, hidden := 4*l.units, l.out(1), l.out(6)
	forgetBias, clip := c.Attr.Float("forget_bias"), c.Attr.Float("cell_clip")
	gates, memory := borrow[float32](l.steps * l.batch * width)
	defer memory.release()
	input, recurrent := l.weights(l.in(lstmWeights))
	multiply(c.Team, l.steps*l.batch, width, l.depth, rowsOf(l.in(lstmX), l.depth), input, rowsOf(gates, width), false)
	mulAddRows(gates, gates, nil, l.in(lstmBias))
	for step := 0; step < l.steps && !c.Team.Cancelled(); step++ {
		first := step * l.batch
		multiply(c.Team, l.batch, width, l.units,
			rowsOf(l.before(step, lstmHidden, hidden), l.units), recurrent, rowsOf(gates[first*width:], width), true)
		for example := range l.batch {
			v := l.values(c.Outputs, first+example)
			l.advance(v, gates[(first+example)*width:], l.row(l.before(step, lstmCell, cells), example), forgetBias, clip)
			mul(l.row(hidden, first+example), v.output, v.squashed)
		}
	}
	return c.Interrupted()
}

// advance computes a cell's values from the products for its gates, which it spoils.
func (l *lstm) advance(v lstmValues, gates, previous []float32, forgetBias, clip float32) {
	input, forget, output := l.row(gates, 0), l.row(gates, l.forgetGate), l.row(gates, 3)
	addScalar(forget, forget, forgetBias)
	l.peep(input, previous, l.in(lstmPeepInput))
	l.peep(forget, previous, l.in(lstmPeepForget))
	cpu.Sigmoid(v.input, input)
	cpu.Sigmoid(v.forget, forget)
	cpu.Tanh(v.candidate, l.row(gates, l.candidateGate))
	mul(v.cell, v.input, v.candidate)
	mul(forget, v.forget, previous)
	if addTo(v.cell, forget); clip > 0 {
		cpu.Activate(v.cell, v.cell, cpu.Activation{Kind: cpu.ActClamp, Lo: -clip, Hi: clip})
	}
	l.peep(output, v.cell, l.in(lstmPeepOutput))
	cpu.Sigmoid(v.output, output)
	cpu.Tanh(v.squashed, v.cell)
}

// retreat takes one step's gradients back through the cells. It replaces dCell by the
// gradient of the state before, sets dGates, and adds to the peepholes' gradients.
func (l *lstm) retreat(step int, dCells, dHiddens, dGates []float32, dPeeps []*tensor.Tensor) {
	trace := l.c.Inputs[l.first+lstmTrace:]
	for example := range l.batch {
		v, previous := l.values(trace, step*l.batch+example), l.row(l.before(step, lstmCell, l.in(lstmTrace+1)), example)
		dCell, dHidden, gates := l.row(dCells, example), l.row(dHiddens, example), dGates[example*4*l.units:]
		dInput, dCandidate, dForget, dOutput := l.row(gates, 0), l.row(gates, l.candidateGate), l.row(gates, l.forgetGate), l.row(gates, 3)
		for i, dh := range dHidden {
			dOutput[i] = dh * v.squashed[i] * v.output[i] * (1 - v.output[i])
			dCell[i] += dh * v.output[i] * (1 - v.squashed[i]*v.squashed[i])
		}
		l.peep(dCell, dOutput, l.in(lstmPeepOutput))
		for i, dc := range dCell {
			dInput[i] = dc * v.candidate[i] * v.input[i] * (1 - v.input[i])
			dCandidate[i] = dc * v.input[i] * (1 - v.candidate[i]*v.candidate[i])
			dForget[i] = dc * previous[i] * v.forget[i] * (1 - v.forget[i])
			dCell[i] = dc * v.forget[i]
		}
		l.peep(dCell, dInput, l.in(lstmPeepInput))
		l.peep(dCell, dForget, l.in(lstmPeepForget))
		l.peep(tensor.Data[float32](dPeeps[0]), dInput, previous)
		l.peep(tensor.Data[float32](dPeeps[1]), dForget, previous)
		l.peep(tensor.Data[float32](dPeeps[2]), dOutput, v.cell)
	}
}

func lstmCellGrad(c *kernel.Context) error {
	l, err := newLSTM(c)
	if err == nil && l.steps > 0 {
		copy(l.out(0), l.in(lstmTrace+6))
		l.retreat(0, l.out(0), l.in(lstmTrace+7), l.out(1), c.Outputs[2:])
	}
	return err
}

func lstmBlockGrad(c *kernel.Context) error {
	l, err := newLSTM(c)
	if err != nil || l.steps == 0 {
		return err
	}
	width, rows, dCell, dHidden := 4*l.units, l.steps*l.batch, l.out(1), l.out(2)
	dGates, memory := borrow[float32](rows * width)
	defer memory.release()
	input, recurrent := l.weights(l.in(lstmWeights))
	for step := l.steps - 1; step >= 0 && !c.Team.Cancelled(); step-- {
		addTo(dCell, l.in(lstmTrace + 7)[step*len(dCell):])
		addTo(dHidden, l.in(lstmTrace + 8)[step*len(dCell):])
		gates := dGates[step*l.batch*width:]
		l.retreat(step, dCell, dHidden, gates, c.Outputs[4:])
		multiply(c.Team, l.batch, l.units, width, rowsOf(gates, width), recurrent.transpose(), rowsOf(dHidden, l.units), false)
	}
	all, later := rowsOf(dGates, width), rowsOf(dGates[l.batch*width:], width)
	dInput, dRecurrent := l.weights(l.out(3))
	multiply(c.Team, rows, l.depth, width, all, input.transpose(), rowsOf(l.out(0), l.depth), false)
	multiply(c.Team, l.depth, width, rows, rowsOf(l.in(lstmX), l.depth).transpose(), all, dInput, false)
	multiply(c.Team, l.units, width, l.batch, rowsOf(l.in(lstmHidden), l.units).transpose(), all, dRecurrent, false)
	multiply(c.Team, l.units, width, rows-l.batch, rowsOf(l.in(lstmTrace+6), l.units).transpose(), later, dRecurrent, true)
	columnSums(l.out(7), dGates)
	return c.Interrupted()
}
