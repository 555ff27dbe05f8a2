package nn

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Connectionist temporal classification (Graves et al., 2006). Logits have the shape [time, batch, classes].
func ctcOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{
		{Name: "CTCLoss", Shape: ctcLossShape, Run: ctcLoss[T]},
		{Name: "CTCGreedyDecoder", Shape: ctcDecoderShape, Run: ctcDecoder[T](decodeGreedily)},
		{Name: "CTCBeamSearchDecoder", Shape: ctcDecoderShape, Run: ctcDecoder[T](searchBeam)},
	}
}

func logitsShape(s *kernel.Shapes) tensor.Shape {
	logits := s.Rank(0, 3)
	if logits[0] == 0 || logits[2] == 0 {
		s.Fail("there must be at least one step and one class, but the logits have shape %v", logits)
	}
	return logits
}

func ctcLossShape(s *kernel.Shapes) {
	logits := logitsShape(s)
	if logits[1] == 0 {
		s.Fail("the batch must not be empty")
	}
	s.Want(1, s.Rank(2, 1)[0], 2)
	batch := s.Want(3, logits[1])[0]
	s.Set(0, batch)
	s.Set(1, logits[0], batch, logits[2])
}

// sequenceOf returns the first steps of one example's logits.
func sequenceOf[T tensor.Float](logits *tensor.Tensor, example, steps int) [][]float64 {
	batch, classes := logits.Dim(1), logits.Dim(2)
	rows, values := make([][]float64, steps), make([]float64, steps*classes)
	for t := range rows {
		rows[t] = convert(values[t*classes:][:classes], tensor.Data[T](logits)[(t*batch+example)*classes:])
	}
	return rows
}

// toLogProbabilities applies the log-softmax to each row.
func toLogProbabilities(rows [][]float64) {
	var room []float64
	for _, row := range rows {
		room = append(room[:0], row...)
		peak, logSum := softmax(room, row)
		addScalar(row, row, -peak)
		addScalar(row, row, -logSum)
	}
}

func never() float64 { return math.Inf(-1) }

// logAdd adds probabilities that are given as logarithms.
func logAdd(a, b float64) float64 {
	if a < b {
		a, b = b, a
	}
	if b == never() {
		return a
	}
	return a + math.Log1p(math.Exp(b-a))
}

// labelsByExample splits the sparse labels.
func labelsByExample(indices, values []int, batch int) ([][]int, error) {
	labels := make([][]int, batch)
	for i, value := range values {
		index := indices[2*i : 2*i+2]
		if index[0] < 0 || index[0] >= batch || index[1] < 0 || i > 0 && slices.Compare(indices[2*i-2:2*i], index) >= 0 {
			return nil, status.Invalidf("label index %v is out of order, or outside a batch of %d", index, batch)
		}
		labels[index[0]] = append(labels[index[0]], value)
	}
	return labels, nil
}

// lattice is the states through which an alignment passes: the labels, with blanks round and between them.
type lattice struct {
	states []int
	merge  bool // a label may last several steps, so equal neighbours need a blank between them
}

func newLattice(n *kernel.Node, labels []int, classes int) (lattice, error) {
	blank, end := classes-1, classes-1
	if n.Op == "CTCLossV2" {
		blank, end = 0, classes
	}
	if len(labels) == 0 {
		return lattice{}, status.Invalidf("an example has no labels")
	}
	if n.Attr.Bool("preprocess_collapse_repeated") {
		labels = slices.Compact(slices.Clone(labels))
	}
	l := lattice{[]int{blank}, n.Attr.Bool("ctc_merge_repeated")}
	for i, label := range labels {
		if label >= end { // padding
			continue
		}
		if label < 0 || i > 0 && labels[i-1] >= end {
			return l, status.Invalidf("labels %v must lie in [0, %d), but for padding at their end", labels, end)
		}
		l.states = append(l.states, label, blank)
	}
	return l, nil
}

// moves reports whether an alignment may go forward by 0, 1 or 2 states into a state.
func (l lattice) moves(by, into int) bool {
	isLabel := into%2 == 1
	switch {
	case into < by || into >= len(l.states):
		return false
	case by == 0:
		return l.merge || !isLabel
	case by == 2:
		return isLabel && (!l.merge || l.states[into] != l.states[into-2])
	}
	return true
}

// align returns the negative log-likelihood of the labels, and replaces
// the log-probabilities by its gradient with respect to the logits.
func (l lattice) align(c *kernel.Context, rows [][]float64) (float64, error) {
	count := len(l.states)
	// forward is the probability of reaching a state at a step, and backward of finishing from there.
	forward, err := kernel.Make[float64](c, len(rows), count)
	if err != nil {
		return 0, err
	}
	fill(forward, never())
	for t, row := range rows {
		if c.Team.Cancelled() {
			return 0, c.Interrupted()
		}
		for state, class := range l.states {
			p := [2]float64{never(), 0}[bit(t == 0 && state < 2)]
			for by := 0; t > 0 && by <= 2; by++ {
				if l.moves(by, state) {
					p = logAdd(p, forward[(t-1)*count+state-by])
				}
			}
			forward[t*count+state] = p + row[class]
		}
	}
	backward, total := slices.Repeat([]float64{never()}, count), never()
	for state := max(count-2, 0); state < count; state++ {
		backward[state], total = 0, logAdd(total, forward[len(forward)-count+state])
	}
	onward := make([]float64, count)
	for t, row := range slices.Backward(rows) {
		if c.Team.Cancelled() {
			return 0, c.Interrupted()
		}
		for state, class := range l.states {
			onward[state] = backward[state] + row[class]
		}
		exp(row, row)
		for state, class := range l.states {
			if total != never() {
				row[class] -= math.Exp(forward[t*count+state] + backward[state] - total)
			}
			backward[state] = never()
			for by := range 3 {
				if l.moves(by, state+by) {
					backward[state] = logAdd(backward[state], onward[state+by])
				}
			}
		}
	}
	return -total, c.Interrupted()
}

func ctcLoss[T tensor.Float](c *kernel.Context) error {
	logits, loss, grad := c.In(0), kernel.Zeros[T](c, 0), kernel.Zeros[T](c, 1)
	batch, classes := logits.Dim(1), logits.Dim(2)
	labels, err := labelsByExample(c.Ints(1), c.Ints(2), batch)
	if err != nil {
		return err
	}
	for example, steps := range c.Ints(3) {
		l, err := newLattice(c.Node, labels[example], classes)
		switch short := steps < len(labels[example]); {
		case err != nil:
			return err
		case steps < 0 || steps > logits.Dim(0):
			return status.Invalidf("example %d has length %d, but the logits have %d steps", example, steps, logits.Dim(0))
		case short && c.Attr.Bool("ignore_longer_outputs_than_inputs"):
			continue
		case short:
			return status.Invalidf("example %d has %d labels, but only %d steps", example, len(labels[example]), steps)
		}
		rows := sequenceOf[T](logits, example, steps)
		toLogProbabilities(rows)
		value, err := l.align(c, rows)
		if err != nil {
			return err
		}
		loss[example] = T(value)
		for t, row := range rows {
			convert(grad[(t*batch+example)*classes:][:classes], row)
		}
	}
	return nil
}
