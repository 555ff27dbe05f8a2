package compile

import (
	"math"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
)

const attentionOp = "_Attention"

// operand is a value with a letter for each of its axes.
type operand struct {
	value  ir.Value
	labels string
}

// contraction is a product of two tensors, in Einsum's notation.
type contraction struct {
	in  [2]operand
	out string
}

// contractionOf describes an Einsum or a batched product whose ranks are known.
func contractionOf(n *ir.Node) (c contraction, ok bool) {
	if !isFloat32(n) || len(n.Inputs) != 2 || n.Anchored() || n.InTypes[0] != n.InTypes[1] {
		return c, false
	}
	out, ranked := n.Out(0).Dims()
	switch n.Op {
	case "Einsum":
		var inputs string
		inputs, c.out, _ = strings.Cut(strings.ReplaceAll(n.Attr.String("equation"), " ", ""), "->")
		c.in[0].labels, c.in[1].labels, _ = strings.Cut(inputs, ",")
	case "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3":
		const batchLabels = "abcdef"
		batch := batchLabels[:min(max(len(out)-2, 0), len(batchLabels))]
		c.in[0].labels, c.in[1].labels, c.out = batch+"mk", batch+"kn", batch+"mn"
		if n.Attr.Bool("adj_x") {
			c.in[0].labels = batch + "km"
		}
		if n.Attr.Bool("adj_y") {
			c.in[1].labels = batch + "nk"
		}
	default:
		return c, false
	}
	for i := range c.in {
		dims, known := n.Inputs[i].Dims()
		c.in[i].value, ranked = n.Inputs[i], ranked && known && len(dims) == len(c.in[i].labels) && distinctLetters(c.in[i].labels)
	}
	return c, ranked && len(out) == len(c.out) && distinctLetters(c.out)
}

func distinctLetters(labels string) bool {
	letters := []byte(labels)
	slices.Sort(letters)
	return len(slices.Compact(letters)) == len(labels) && !strings.Contains(labels, ".")
}

// untransposed returns the operand as it lies before any transposes.
func (o operand) untransposed() operand {
	for {
		source, perm := permutationOf(o.value)
		if perm == nil {
			return o
		}
		labels := make([]byte, len(perm))
		for i, p := range perm {
			labels[p] = o.labels[i]
		}
		o = operand{source, string(labels)}
	}
}

// unscaled also looks through constant factors, and multiplies scale by them.
func (o operand) unscaled(scale *float32) operand {
	for {
		o = o.untransposed()
		source, factor := scaledBy(o.value)
		if source == o.value {
			return o
		}
		o.value, *scale = source, *scale*factor
	}
}

func (o operand) last() byte { return o.labels[len(o.labels)-1] }

// layout finds the axes that have these labels: a batch, perhaps heads, and rows. The last must be left over.
func (o operand) layout(batch string, row byte) (layout fused.Layout, ok bool) {
	layout = fused.Layout{-1, -1, strings.IndexByte(o.labels, row)}
	for i := range len(batch) {
		layout[i] = strings.IndexByte(o.labels, batch[i])
	}
	used := append(slices.Clone(layout[:len(batch)]), layout[fused.RowAxis])
	return layout, len(o.labels) == len(batch)+2 && !slices.Contains(used, -1) && !slices.Contains(used, len(o.labels)-1)
}

// sizes returns the sizes of the axes that have these labels.
func (o operand) sizes(labels string) []int {
	dims, _ := o.value.Dims()
	sizes := make([]int, len(labels))
	for i := range sizes {
		sizes[i] = dims[strings.IndexByte(o.labels, labels[i])]
	}
	return sizes
}

// recognizeAttention finds softmax(q·kᵀ·scale + mask)·v, written with Einsums or with products and transposes.
func (c *compiler) recognizeAttention(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if n.Op == "Transpose" {
			r.transposeAttention(n)
		}
		mix, ok := contractionOf(n)
		for i := 0; ok && i < 2; i++ {
			if softmax := mix.in[i].value.OnlyFrom("Softmax"); softmax != nil {
				ok = !r.fuseAttention(softmax.Inputs[0], mix.in[i].labels, mix.in[1-i].untransposed(), mix.out)
			}
		}
	})
}

// scoresOf splits a softmax's input into a product, a constant factor and, if there is one, a mask.
func scoresOf(logits ir.Value) (product contraction, scale float32, mask []ir.Value, ok bool) {
	scaledProduct := func(v ir.Value) bool {
		source, factor := scaledBy(v)
		product, ok = contractionOf(source.Node)
		scale, ok = factor, ok && source.Uses() == 1 && v.Uses() == 1 && sameShape(v, logits)
		return ok
	}
	for add := logits.OnlyFrom("Add", "AddV2"); add != nil; add = logits.OnlyFrom("Add", "AddV2") {
		// A softmax ignores a small shift, which some exporters add for the sake of other compilers.
		if shift, ok := scalarOf(add.Inputs[1]); ok && math.Abs(float64(shift)) <= 1 && sameShape(add.Inputs[0], logits) {
			logits = add.Inputs[0]
			continue
		}
		for scores, other := range eitherWay(add) {
			if scaledProduct(scores) {
				return product, scale, []ir.Value{other}, true
			}
		}
		break
	}
	scaledProduct(logits)
	return product, scale, nil, ok
}

// fuseAttention takes the softmax's input, and the labels that the second product gives its output, the values and the result.
func (r *rewriter) fuseAttention(logits ir.Value, weights string, v operand, out string) bool {
	scores, scale, mask, ok := scoresOf(logits)
	rank := len(weights)
	if !ok || rank != 3 && rank != 4 {
		return false
	}
	q, k, key := scores.in[0].unscaled(&scale), scores.in[1].unscaled(&scale), scores.out[rank-1]
	if strings.IndexByte(q.labels, key) >= 0 {
		q, k = k, q
	}
	rowAxis := strings.IndexFunc(scores.out, func(label rune) bool { return !strings.ContainsRune(k.labels, label) })
	if rowAxis < 0 || rowAxis == rank-1 {
		return false
	}
	withoutRows := func(labels string) string { return labels[:rowAxis] + labels[rowAxis+1:rank-1] }
	batch, mixBatch := withoutRows(scores.out), withoutRows(weights)
	a := &fused.Attention{Rank: rank, Scale: scale}
	var fits [4]bool
	a.Q, fits[0] = q.layout(batch, scores.out[rowAxis])
	a.K, fits[1] = k.layout(batch, key)
	a.V, fits[2] = v.layout(mixBatch, weights[rank-1])
	a.Out, fits[3] = operand{labels: out}.layout(mixBatch, weights[rowAxis])
	if slices.Contains(fits[:], false) || q.last() != k.last() || v.last() != out[rank-1] || strings.IndexByte(weights, v.last()) >= 0 ||
		!slices.Equal(q.sizes(batch), k.sizes(batch)) || !slices.Equal(k.sizes(batch+string(key)), v.sizes(mixBatch+weights[rank-1:])) {
		return false
	}
	if mask != nil {
		dims, _ := mask[0].Dims()
		if len(dims) == 0 || dims[len(dims)-1] != k.sizes(string(key))[0] {
			return false
		}
		a.Mask, _ = operand{labels: scores.out[rank-len(dims):]}.layout(batch, scores.out[rowAxis])
	}
	r.become(r.fuse(attentionOp, a, 1, append([]ir.Value{q.value, k.value, v.value}, mask...)...))
	return true
}

// transposeAttention has an attention write its output in the order that a transpose wants.
func (r *rewriter) transposeAttention(n *ir.Node) {
	source, perm := permutationOf(n.Out(0))
	attention := source.OnlyFrom(attentionOp)
	if attention == nil || perm == nil || perm[len(perm)-1] != len(perm)-1 {
		return
	}
	a := *attention.Fused.(*fused.Attention)
	for i, axis := range a.Out {
		a.Out[i] = slices.Index(perm, axis)
	}
	r.become(r.fuse(attentionOp, &a, 1, attention.Inputs...))
}
