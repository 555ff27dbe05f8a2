package nn

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The constants of SELU: its slope above zero, and the magnitude of its limit below.
const (
	seluScale = 1.0507009873554804934193349852946
	seluLimit = 1.7580993408473768599402175208123
)

// Rough costs of one element, in the units of Team.For.
const (
	plainCost = 1
	expCost   = 4
	scalarLog = 40
)

// pointwise is an activation or its gradient on slices of one length. For an
// activation x is the input; for a gradient x is the upstream gradient, and y the second input.
type pointwise[T tensor.Real] struct {
	dst, x, y []T
	alpha     T
	apply     func(pointwise[T])
}

func (p pointwise[T]) run(lo, hi int) {
	p.apply(pointwise[T]{dst: p.dst[lo:hi], x: p.x[lo:hi], y: p.y[lo:hi], alpha: p.alpha})
}

func pointwiseOp[T tensor.Real](name string, cost int, apply func(pointwise[T])) kernel.Op {
	return kernel.Op{Name: name, Shape: pointwiseShape, New: func(n *kernel.Node) (kernel.Kernel, error) {
		alpha := T(n.Attr.Float("alpha"))
		return func(c *kernel.Context) error {
			out := kernel.Out[T](c, 0)
			spread(c.Team, len(out), cost, pointwise[T]{out, kernel.In[T](c, 0), kernel.In[T](c, len(c.Inputs)-1), alpha, apply})
			return nil
		}, nil
	}}
}

func pointwiseShape(s *kernel.Shapes) { s.SetPartial(0, s.Same(0, s.NumInputs()-1)) }

func rectifierOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		pointwiseOp("Relu", plainCost, relu[T]),
		pointwiseOp("Relu6", plainCost, relu6[T]),
		pointwiseOp("ReluGrad", plainCost, reluGrad[T]),
		pointwiseOp("Relu6Grad", plainCost, relu6Grad[T]),
	}
}

func smoothOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{
		pointwiseOp("LeakyRelu", plainCost, leakyRelu[T]),
		pointwiseOp("LeakyReluGrad", plainCost, leakyReluGrad[T]),
		pointwiseOp("Elu", expCost, func(p pointwise[T]) { exponentialUnit(p, 1, 1) }),
		pointwiseOp("EluGrad", plainCost, func(p pointwise[T]) { exponentialUnitGrad(p, 1, 1) }),
		pointwiseOp("Selu", expCost, func(p pointwise[T]) { exponentialUnit(p, seluScale, seluLimit) }),
		pointwiseOp("SeluGrad", plainCost, func(p pointwise[T]) { exponentialUnitGrad(p, seluScale, seluLimit) }),
		pointwiseOp("Softplus", scalarLog, softplus[T]),
		pointwiseOp("SoftplusGrad", expCost, softplusGrad[T]),
		pointwiseOp("Softsign", expCost, softsign[T]),
		pointwiseOp("SoftsignGrad", expCost, softsignGrad[T]),
	}
}

// activate applies act if the elements are float32, and reports whether it did.
func (p pointwise[T]) activate(act cpu.Activation) bool {
	dst, ok := asFloat32(p.dst)
	if ok {
		cpu.Activate(dst, floats(p.x), act)
	}
	return ok
}

func relu[T tensor.Real](p pointwise[T]) {
	if !p.activate(cpu.Relu()) {
		for i, x := range p.x {
			p.dst[i] = max(x, 0)
		}
	}
}

func relu6[T tensor.Real](p pointwise[T]) {
	if !p.activate(cpu.Relu6()) {
		for i, x := range p.x {
			p.dst[i] = min(max(x, 0), 6)
		}
	}
}

func leakyRelu[T tensor.Float](p pointwise[T]) {
	if !p.activate(cpu.Activation{Kind: cpu.ActLeakyRelu, Alpha: float32(p.alpha)}) {
		leakyReluGrad(p) // x times the slope at x
	}
}

// bit compiles to no branch. The signs of activations are as good as random, so
// the loops below index a pair of values with it, and run several times faster.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func reluGrad[T tensor.Real](p pointwise[T]) { slopeGrad(p, 0) }

func leakyReluGrad[T tensor.Float](p pointwise[T]) { slopeGrad(p, p.alpha) }

func slopeGrad[T tensor.Real](p pointwise[T], below T) {
	if dst, ok := asFloat32(p.dst); ok {
		cpu.SlopeGradient(dst, floats(p.x), floats(p.y), float32(below))
		return
	}
	slopes, dst, y := [2]T{below, 1}, p.dst[:len(p.x)], p.y[:len(p.x)]
	for i, grad := range p.x {
		dst[i] = grad * slopes[bit(y[i] > 0)&1]
	}
}

func relu6Grad[T tensor.Real](p pointwise[T]) {
	slopes, dst, y := [2]T{0, 1}, p.dst[:len(p.x)], p.y[:len(p.x)]
	for i, grad := range p.x {
		dst[i] = grad * slopes[bit(y[i] > 0)&bit(y[i] < 6)&1]
	}
}

func exponentialUnit[T tensor.Float](p pointwise[T], scale, limit T) {
	exp(p.dst, p.x)
	for i, x := range p.x {
		p.dst[i] = [2]T{scale * x, limit * (p.dst[i] - 1)}[bit(x < 0)&1]
	}
}

func exponentialUnitGrad[T tensor.Float](p pointwise[T], scale, limit T) {
	for i, y := range p.y {
		p.dst[i] = p.x[i] * [2]T{scale, y + limit}[bit(y < 0)&1]
	}
}

func softplus[T tensor.Float](p pointwise[T]) {
	for i, x := range p.x {
		p.dst[i] = -abs(x)
	}
	exp(p.dst, p.dst)
	for i, x := range p.x {
		p.dst[i] = max(x, 0) + T(math.Log1p(float64(p.dst[i])))
	}
}

func softplusGrad[T tensor.Float](p pointwise[T]) {
	for i, y := range p.y {
		p.dst[i] = -y
	}
	exp(p.dst, p.dst)
	for i, grad := range p.x {
		p.dst[i] = grad / (1 + p.dst[i])
	}
}

func softsign[T tensor.Float](p pointwise[T]) {
	for i, x := range p.x {
		p.dst[i] = x / (1 + abs(x))
	}
}

func softsignGrad[T tensor.Float](p pointwise[T]) {
	for i, y := range p.y {
		p.dst[i] = p.x[i] / ((1 + abs(y)) * (1 + abs(y)))
	}
}

func abs[T tensor.Float](x T) T { return T(math.Abs(float64(x))) }
