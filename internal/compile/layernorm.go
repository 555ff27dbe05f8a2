package compile

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const layerNormOp = "_LayerNorm"

// recognizeLayerNorms finds layer normalisation in whatever order an exporter multiplied
// it out, by expanding a value into a polynomial of its input and that input's statistics.
func (c *compiler) recognizeLayerNorms(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if !isFloat32(n) {
			return
		}
		if n.Op == "Reshape" {
			r.layerNormFromBatchNorm(n)
		}
		if !isAdd(n) && n.Op != "Sub" && n.Op != "Mul" && !slices.Contains(divOps, n.Op) {
			return
		}
		x, found := findNormalized(n.Out(0), maxAlgebraDepth)
		if !found || !sameShape(x, n.Out(0)) {
			return
		}
		dims, _ := x.Dims()
		a := algebra{x: x, channels: dims[len(dims)-1]}
		if a.channels <= 0 || a.channels > maxAlgebraChannels {
			return
		}
		p := a.expand(n.Out(0), 2*maxAlgebraDepth)
		scale, bias := p[monomial{x: 1, rsqrt: 1}], p[monomial{}]
		delete(p, monomial{})
		if len(p) == 2 && scale != nil && slices.Equal(a.times(scale, a.uniform(-1)), p[monomial{mean: 1, rsqrt: 1}]) {
			norm := &fused.LayerNorm{Finish: fused.Finish{Scale: scale, Bias: bias}, Channels: a.channels, Epsilon: a.epsilon}
			r.become(r.fuse(layerNormOp, norm, 1, x))
		}
	})
}

const (
	maxAlgebraDepth = 6
	// maxAlgebraChannels bounds the memory of the polynomials, since the channels may be only a number in the file.
	maxAlgebraChannels = 1 << 17
)

func isRowMean(n *ir.Node) bool {
	if n.Op != "Mean" || n.Anchored() || !n.Attr.Bool("keep_dims") {
		return false
	}
	dims, _ := n.Inputs[0].Dims()
	return slices.Equal(reducedAxes(n), []int{len(dims) - 1})
}

// findNormalized looks back from v for the mean of rows that is subtracted, and returns what it is the mean of.
func findNormalized(v ir.Value, depth int) (ir.Value, bool) {
	n := v.Node
	if isRowMean(n) {
		return n.Inputs[0], true
	}
	if depth == 0 || !slices.Contains([]string{"Add", "AddV2", "Sub", "Mul", "Neg", "RealDiv", "Div"}, n.Op) {
		return v, false
	}
	for _, input := range n.Inputs {
		if x, found := findNormalized(input, depth-1); found {
			return x, true
		}
	}
	return v, false
}

// monomial is the powers of x, its mean, the mean of its squares, and 1/sqrt(variance + epsilon).
type monomial struct{ x, mean, meanSquare, rsqrt int }

// polynomial has a coefficient per channel for each monomial. Nil means that a value is no such thing.
type polynomial map[monomial][]float32

type algebra struct {
	x          ir.Value
	channels   int
	epsilon    float32
	hasEpsilon bool
	steps      int
}

func (a *algebra) uniform(value float32) []float32 {
	return slices.Repeat([]float32{value}, a.channels)
}

func (a *algebra) term(m monomial, coefficient float32) polynomial {
	return polynomial{m: a.uniform(coefficient)}
}

func (a *algebra) expand(v ir.Value, depth int) polynomial {
	const maxSteps = 200
	n := v.Node
	switch a.steps++; {
	case v == a.x:
		return a.term(monomial{x: 1}, 1)
	case v.Constant() != nil:
		if values := channelsOf(v, a.x, tensor.Shape{a.channels}); values != nil {
			return polynomial{{}: values}
		}
		return nil
	case depth == 0 || a.steps > maxSteps || n.Anchored() || len(n.Inputs) == 0:
		return nil
	}
	operand := func(i int) polynomial { return a.expand(n.Inputs[i], depth-1) }
	negative := a.term(monomial{}, -1)
	switch {
	case isAdd(n):
		return a.sum(operand(0), operand(1))
	case isRowMean(n):
		return a.mean(operand(0))
	}
	switch n.Op {
	case "Sub":
		return a.sum(operand(0), a.product(operand(1), negative))
	case "Neg":
		return a.product(operand(0), negative)
	case "Mul":
		return a.product(operand(0), operand(1))
	case "Square":
		return a.square(operand(0))
	case "SquaredDifference":
		return a.square(a.sum(operand(0), a.product(operand(1), negative)))
	case "Rsqrt":
		return a.rsqrt(operand(0))
	case "Pow":
		if power, _ := scalarOf(n.Inputs[1]); power == 2 {
			return a.square(operand(0))
		} else if power == -0.5 {
			return a.rsqrt(operand(0))
		}
	case "RealDiv", "Div":
		if root := n.Inputs[1].From("Sqrt"); root != nil {
			return a.product(operand(0), a.rsqrt(a.expand(root.Inputs[0], depth-1)))
		}
	case "Maximum": // a guard against a variance that rounding made negative
		if floor, known := scalarOf(n.Inputs[1]); known && floor == 0 {
			if p := operand(0); a.isVariance(p) {
				return p
			}
		}
	}
	return nil
}

func (a *algebra) times(p, q []float32) []float32 {
	product := make([]float32, len(p))
	for i := range p {
		product[i] = p[i] * q[i]
	}
	return product
}

func (p polynomial) accumulate(m monomial, coefficients []float32) {
	total := slices.Clone(coefficients)
	for i, earlier := range p[m] {
		total[i] += earlier
	}
	if p[m] = total; !slices.ContainsFunc(total, func(c float32) bool { return c != 0 }) {
		delete(p, m)
	}
}

func (a *algebra) sum(p, q polynomial) polynomial {
	if p == nil || q == nil {
		return nil
	}
	total := maps.Clone(p)
	for m, coefficients := range q {
		total.accumulate(m, coefficients)
	}
	return total
}

func (a *algebra) square(p polynomial) polynomial { return a.product(p, p) }

func (a *algebra) product(p, q polynomial) polynomial {
	const maxTerms = 9
	if p == nil || q == nil || len(p)*len(q) > maxTerms {
		return nil
	}
	product := polynomial{}
	for m, left := range p {
		for n, right := range q {
			product.accumulate(monomial{m.x + n.x, m.mean + n.mean, m.meanSquare + n.meanSquare, m.rsqrt + n.rsqrt}, a.times(left, right))
		}
	}
	return product
}

// mean averages over the channels, along which only x varies.
func (a *algebra) mean(p polynomial) polynomial {
	if p == nil {
		return nil
	}
	mean := polynomial{}
	for m, coefficients := range p {
		if m.x > 2 || !slices.Equal(coefficients, a.uniform(coefficients[0])) {
			return nil
		}
		mean.accumulate(monomial{mean: m.mean + m.x%2, meanSquare: m.meanSquare + m.x/2, rsqrt: m.rsqrt}, coefficients)
	}
	return mean
}

func (a *algebra) isVariance(p polynomial) bool {
	return maps.EqualFunc(p, polynomial{{meanSquare: 1}: a.uniform(1), {mean: 2}: a.uniform(-1)}, slices.Equal)
}

func (a *algebra) rsqrt(p polynomial) polynomial {
	var epsilon float32
	if offset := p[monomial{}]; offset != nil {
		epsilon = offset[0]
	}
	if !a.isVariance(a.sum(p, a.term(monomial{}, -epsilon))) || a.hasEpsilon && epsilon != a.epsilon {
		return nil
	}
	a.epsilon, a.hasEpsilon = epsilon, true
	return a.term(monomial{rsqrt: 1}, 1)
}

// layerNormFromBatchNorm finds Keras 2's spelling: a training batch norm
// over [1, rows, channels, 1] with the rows as its channels, between two reshapes.
func (r *rewriter) layerNormFromBatchNorm(n *ir.Node) {
	norm := n.Inputs[0].From(batchNormOps...)
	if norm == nil || n.Inputs[0].Index != 0 || !norm.Attr.Bool("is_training") || !channelsFirst(norm) {
		return
	}
	inward := norm.Inputs[0].From("Reshape")
	if inward == nil || !r.provenReshape(inward) || !sameShape(inward.Inputs[0], n.Out(0)) {
		return
	}
	x := inward.Inputs[0]
	dims, _ := x.Dims()
	folded, _ := norm.Inputs[0].Dims()
	if len(dims) == 0 || len(folded) != 4 || folded[0] != 1 || folded[2] != dims[len(dims)-1] || folded[2] <= 0 || folded[3] != 1 {
		return
	}
	if isFilledWith(norm.Inputs[1], 1) && isFilledWith(norm.Inputs[2], 0) {
		r.become(r.fuse(layerNormOp, &fused.LayerNorm{Channels: folded[2], Epsilon: norm.Attr.Float("epsilon")}, 1, x))
	}
}

func isFilledWith(v ir.Value, want float32) bool {
	if fill := v.From("Fill"); fill != nil {
		v = fill.Inputs[1]
	}
	values := floatsOf(v)
	return values != nil && !slices.ContainsFunc(values, func(value float32) bool { return value != want })
}
