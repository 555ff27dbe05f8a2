package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These ops take two operands and then the bounds of each, and give 32-bit codes.
func arithmeticOps() []kernel.Op {
	op := func(name string, rule kernel.Rule, run kernel.Kernel) kernel.Op {
		return kernel.Op{Name: name, Run: run, Shape: withBounds(2, func(s *kernel.Shapes) {
			if s.InTypes[0].Size() != 1 || s.InTypes[1].Size() != 1 || s.OutTypes[0] != tensor.QInt32 {
				s.Fail("the operands must have 8 bits and the result 32, but they are %v and %v", s.InTypes[:2], s.OutTypes[0])
			}
			rule(s)
		})}
	}
	return []kernel.Op{
		op("QuantizedAdd", broadcastShape, add),
		op("QuantizedBiasAdd", biasAddShape, biasAdd),
		op("QuantizedMul", broadcastShape, productOf(mul)),
		op("QuantizedMatMul", matMulShape, productOf(matMul)),
		op("QuantizedConv2D", convShape, productOf(conv)),
	}
}

func broadcastShape(s *kernel.Shapes) {
	x, ranked := s.In(0)
	if y, alsoRanked := s.In(1); ranked && alsoRanked {
		s.Set(0, s.Broadcast(x, y)...)
	}
}

// expand broadcasts the codes of an input to the shape of output 0.
func expand(c *kernel.Context, input int, codes []int32) []int32 {
	full := make([]int32, c.OutShape(0).Len())
	broadcast.Expand(full, c.OutShape(0), codes, c.In(input).Shape())
	return full
}

func operandGrids(c *kernel.Context) (x, y grid, err error) {
	x, y = gridOf(c, 0, 2), gridOf(c, 1, 4)
	if !(x.min < x.max && y.min < y.max) && c.Op != "QuantizedConv2D" {
		err = status.Invalidf("each maximum must be above its minimum, but the ranges are [%v, %v] and [%v, %v]", x.min, x.max, y.min, y.max)
	}
	return x, y, err
}

// sumGrid is symmetric, so that codes add, and wider than both operands by a factor.
func sumGrid(x, y grid, headroom float32) grid {
	bound := max(-x.min, x.max, -y.min, y.max) * headroom
	return grid{-bound, bound, tensor.QInt32}
}

// widened returns the codes of an 8-bit input on a grid of sums. Unless the
// input is a lone value, they follow the line through the first two codes.
func widened(c *kernel.Context, input int, from, to grid, lone bool) []int32 {
	codes := codesOf(c.In(input))
	start := to.offset(from.value(0))
	slope := to.offset(from.value(1)) - start
	for i, code := range codes {
		if codes[i] = int32(min(max(start+int64(code)*slope, math.MinInt32), math.MaxInt32)); lone {
			codes[i] = to.code(from.value(code))
		}
	}
	return expand(c, input, codes)
}

func add(c *kernel.Context) error {
	x, y, err := operandGrids(c)
	if err != nil {
		return err
	}
	to, out, loneX := sumGrid(x, y, 1<<14), kernel.Out[int32](c, 0), c.In(0).Len() == 1
	copy(out, widened(c, 0, x, to, loneX))
	for i, code := range widened(c, 1, y, to, !loneX && c.In(1).Len() == 1) {
		out[i] += code
	}
	to.publish(c)
	return nil
}

func biasAddShape(s *kernel.Shapes) {
	bias := s.Rank(1, 1)
	if dims, ok := s.MinRank(0, 2); ok {
		last := len(dims) - 1
		s.Set(0, append(dims[:last:last], s.Merge("the numbers of channels and of biases", dims[last], bias[0]))...)
	}
}

func biasAdd(c *kernel.Context) error {
	x, y, out := gridOf(c, 0, 2), gridOf(c, 1, 4), kernel.Out[int32](c, 0)
	to := sumGrid(x, y, 1<<17)
	biases, zero := y.recode(codesOf(c.In(1)), to), to.code(0)
	for i, code := range x.recode(codesOf(c.In(0)), to) {
		out[i] = code + biases[i%len(biases)] + zero
	}
	to.publish(c)
	return nil
}

// productOf makes a kernel of a bilinear function of the operands' codes, counted from their zeros.
func productOf(compute func(c *kernel.Context, out, x, y []int32) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		x, y, err := operandGrids(c)
		if err != nil {
			return err
		}
		step := (x.max - x.min) / float32(x.steps()) * ((y.max - y.min) / float32(y.steps()))
		grid{min: step * math.MinInt32, max: step * math.MaxInt32}.publish(c)
		if out := kernel.Zeros[int32](c, 0); len(out) > 0 {
			return compute(c, out, centred(c.In(0), x), centred(c.In(1), y))
		}
		return nil
	}
}

func centred(t *tensor.Tensor, g grid) []int32 {
	codes, zero := codesOf(t), int32(g.offset(0))
	for i := range codes {
		codes[i] -= zero
	}
	return codes
}

func mul(c *kernel.Context, out, x, y []int32) error {
	x, y = expand(c, 0, x), expand(c, 1, y)
	for i := range out {
		out[i] = x[i] * y[i]
	}
	return nil
}

func oriented(n *kernel.Node, attr string, dims tensor.Shape) (rows, cols int) {
	if n.Attr.Bool(attr) {
		return dims[1], dims[0]
	}
	return dims[0], dims[1]
}

func matMulShape(s *kernel.Shapes) {
	m, inner := oriented(s.Node, "transpose_a", s.Rank(0, 2))
	k, n := oriented(s.Node, "transpose_b", s.Rank(1, 2))
	s.Merge("the inner sizes of the product", inner, k)
	s.Set(0, m, n)
}

func matMul(c *kernel.Context, out, a, b []int32) error {
	m, k := oriented(c.Node, "transpose_a", c.In(0).Shape())
	n := len(out) / m
	product.Multiply(c.Team, 1, m, n, k,
		product.Dense(a, m, k, c.Attr.Bool("transpose_a")), product.Dense(b, k, n, c.Attr.Bool("transpose_b")), out)
	return nil
}

func convShape(s *kernel.Shapes) {
	input, filter := s.Rank(0, 4), s.Rank(1, 4)
	s.Merge("the channels of the input and the filter", input[3], filter[2])
	if f, err := window.Place(s.Node, input, filter); s.Check(err) {
		s.Set(0, f.OutShape(filter[3])...)
	}
}

func conv(c *kernel.Context, out, x, filter []int32) error {
	const bandLen = 1 << 18
	f, err := window.Place(c.Node, c.In(0).Shape(), c.In(1).Shape())
	if err != nil || len(x) == 0 {
		return err
	}
	filters := c.In(1).Dim(3)
	pixels, patch := len(out)/filters, len(filter)/filters
	step := min(max(bandLen/patch, 1), pixels)
	patches := make([]int32, step*patch)
	for lo := 0; lo < pixels && !c.Team.Cancelled(); lo += step {
		rows := min(step, pixels-lo)
		window.Patches(&f, patches, x, lo, lo+rows, f.Channels, f.Channels)
		product.Multiply(c.Team, 1, rows, filters, patch,
			product.Dense(patches, rows, patch, false), product.Dense(filter, patch, filters, false), out[lo*filters:][:rows*filters])
	}
	return c.Interrupted()
}
