package nn

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func softmaxOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{
		{Name: "Softmax", Shape: softmaxShape, Run: softmaxKernel[T](false)},
		{Name: "LogSoftmax", Shape: softmaxShape, Run: softmaxKernel[T](true)},
		{Name: "SoftmaxCrossEntropyWithLogits", Shape: crossEntropyShape, Run: denseCrossEntropy[T]},
		{Name: "SparseSoftmaxCrossEntropyWithLogits", Shape: sparseCrossEntropyShape, Run: sparseCrossEntropy[T]},
		{Name: "L2Loss", Shape: kernel.ScalarOutputs, Run: l2Loss[T]},
	}
}

func softmaxShape(s *kernel.Shapes) {
	s.MinRank(0, 1)
	kernel.Unchanged(s)
}

func softmaxKernel[T tensor.Float](log bool) kernel.Kernel {
	return func(c *kernel.Context) error {
		if out, cols := kernel.Out[T](c, 0), c.In(0).Dim(-1); len(out) > 0 {
			spread(c.Team, len(out)/cols, cols*expCost, softmaxRows[T]{out, kernel.In[T](c, 0), cols, log})
		}
		return nil
	}
}

type softmaxRows[T tensor.Float] struct {
	dst, logits []T
	cols        int
	log         bool
}

func (s softmaxRows[T]) run(lo, hi int) {
	if dst, ok := asFloat32(s.dst); ok && !s.log {
		cpu.Softmax(dst[lo*s.cols:hi*s.cols], floats(s.logits)[lo*s.cols:hi*s.cols], s.cols)
		return
	}
	for at := lo * s.cols; at < hi*s.cols; at += s.cols {
		row, logits := s.dst[at:at+s.cols], s.logits[at:at+s.cols]
		if peak, logSum := softmax(row, logits); s.log {
			addScalar(row, logits, -peak)
			addScalar(row, row, -logSum)
		}
	}
}

// softmax sets dst to the softmax of logits. The logarithm of an element is logit - peak - logSum.
func softmax[T tensor.Float](dst, logits []T) (peak, logSum T) {
	peak = maxOf(logits)
	addScalar(dst, logits, -peak)
	exp(dst, dst)
	total := sum(dst)
	divideBy(dst, dst, total)
	return peak, T(math.Log(float64(total)))
}

func crossEntropyShape(s *kernel.Shapes) {
	dims := tensor.UnknownDims(2)
	logits, ranked := s.In(0)
	if labels, alsoRanked := s.In(1); ranked && alsoRanked {
		if dims = s.Broadcast(logits, labels); len(dims) != 2 {
			s.Fail("logits and labels must broadcast to a matrix, but have shapes %v and %v", logits, labels)
			return
		}
	}
	s.Set(0, dims[0])
	s.Set(1, dims...)
}

func sparseCrossEntropyShape(s *kernel.Shapes) {
	logits := s.Rank(0, 2)
	if logits[1] == 0 {
		s.Fail("there must be at least one class, but the logits have shape %v", logits)
	}
	batch := s.Merge("the batch sizes of the logits and the labels", logits[0], s.Rank(1, 1)[0])
	s.Set(0, batch)
	s.Set(1, batch, logits[1])
}

// crossEntropy has either a distribution or a class for each row.
type crossEntropy[T tensor.Float] struct {
	loss, grad, logits, labels []T
	classes                    []int
}

func (e crossEntropy[T]) run(lo, hi int) {
	cols := len(e.logits) / len(e.loss)
	for row := lo; row < hi; row++ {
		grad, logits := e.grad[row*cols:][:cols], e.logits[row*cols:][:cols]
		peak, logSum := softmax(grad, logits)
		if e.classes != nil {
			e.loss[row] = logSum - (logits[e.classes[row]] - peak)
			grad[e.classes[row]]--
			continue
		}
		var loss T
		for i, label := range e.labels[row*cols:][:cols] {
			loss += label * (logSum - (logits[i] - peak))
			grad[i] -= label
		}
		e.loss[row] = loss
	}
}

func (e crossEntropy[T]) compute(c *kernel.Context) {
	if e.loss, e.grad = kernel.Zeros[T](c, 0), kernel.Out[T](c, 1); len(e.grad) > 0 {
		spread(c.Team, len(e.loss), len(e.grad)/len(e.loss)*expCost+scalarLog, e)
	}
}

func denseCrossEntropy[T tensor.Float](c *kernel.Context) error {
	shape := c.OutShape(1)
	if c.In(0).Len() != shape.Len() || c.In(1).Len() != shape.Len() {
		if err := c.Admit(tensor.MulDims(2, shape.Len(), c.OutTypes[0].Size())); err != nil {
			return err
		}
	}
	crossEntropy[T]{logits: expanded[T](c.In(0), shape), labels: expanded[T](c.In(1), shape)}.compute(c)
	return nil
}

func expanded[T tensor.Float](t *tensor.Tensor, shape tensor.Shape) []T {
	if t.Len() == shape.Len() {
		return tensor.Data[T](t)
	}
	full := make([]T, shape.Len())
	broadcast.Expand(full, shape, tensor.Data[T](t), t.Shape())
	return full
}

func sparseCrossEntropy[T tensor.Float](c *kernel.Context) error {
	classes, count := c.Ints(1), c.In(0).Dim(1)
	for _, class := range classes {
		if class < 0 || class >= count {
			return status.Invalidf("label %d is outside the range [0, %d)", class, count)
		}
	}
	crossEntropy[T]{logits: kernel.In[T](c, 0), classes: classes}.compute(c)
	return nil
}

func l2Loss[T tensor.Float](c *kernel.Context) error {
	x := kernel.In[T](c, 0)
	squares, memory := borrow[T](blockLen)
	defer memory.release()
	total := 0.0
	for at := 0; at < len(x); at += blockLen {
		block := squares[:min(blockLen, len(x)-at)]
		mul(block, x[at:], x[at:])
		total += float64(sum(block))
	}
	kernel.Out[T](c, 0)[0] = T(total / 2)
	return nil
}
