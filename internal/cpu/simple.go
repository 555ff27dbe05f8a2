package cpu

import (
	"math"
	"slices"
)

type scratch struct{}
type jobs struct{ ranges rangeJob }

func pause() {}

func (e *Epilogue) finish(out []float32, at, n int) {
	ep := e.orNone()
	if ep.Bias != nil {
		Add(out[:n], out, ep.Bias)
	}
	if ep.Residual != nil {
		Add(out[:n], out, ep.Residual[at:])
	}
	Activate(out[:n], out, ep.Act)
}

func scaled(w, scale []float32) []float32 {
	w = slices.Clone(w)
	if len(scale) > 0 {
		MulAddRows(w, w, len(scale), scale, nil, Activation{})
	}
	return w
}

// A Matrix is the right-hand side of a product, packed for Gemm. It is immutable.
type Matrix struct {
	k, n int
	data []float32
}

// PackMatrix packs the k×n matrix b, whose rows are ldb apart. If transposed, b is
// stored n×k. scale is nil, or multiplies each of the n columns. The result keeps
// no reference to b or scale.
func PackMatrix(t *Team, b []float32, k, n, ldb int, transposed bool, scale []float32) *Matrix {
	data := make([]float32, k*n)
	if transposed {
		Transpose(data, n, b, ldb, n, k)
	} else if n > 0 {
		for i := range k {
			copy(data[i*n:][:n], b[i*ldb:])
		}
	}
	return &Matrix{k, n, scaled(data, scale)}
}

// Size returns the rows and columns of the matrix.
func (b *Matrix) Size() (k, n int) { return b.k, b.n }

// Gemm sets the m×n matrix c to ep(a·b), where a is m×k. The rows of a are lda
// apart and those of c are ldc apart.
func Gemm(t *Team, m int, a []float32, lda int, b *Matrix, c []float32, ldc int, ep *Epilogue) {
	t.For(m, b.k*b.n, func(lo, hi int) {
		row := make([]float32, b.n)
		for i := lo; i < hi; i++ {
			clear(row)
			for p := range b.k {
				Axpy(row, a[i*lda+p], b.data[p*b.n:])
			}
			ep.finish(row, i*ldc, b.n)
			copy(c[i*ldc:], row)
		}
	})
}

// An Operand is a batch of unpacked matrices.
type Operand struct {
	Data        []float32
	Stride      int  // between rows as stored
	BatchStride int  // between matrices; zero repeats one matrix
	Transposed  bool // the matrices are stored transposed
}

// MatMul sets each of batch m×n matrices in c to ep(a·b), where a is m×k and b is
// k×n. The rows of c are ldc apart, and its matrices m*ldc apart.
func MatMul(t *Team, batch, m, n, k int, a, b Operand, c []float32, ldc int, ep *Epilogue) {
	for i := range batch {
		left := PackMatrix(t, a.Data[i*a.BatchStride:], m, k, a.Stride, a.Transposed, nil)
		right := PackMatrix(t, b.Data[i*b.BatchStride:], k, n, b.Stride, b.Transposed, nil)
		e := ep.orNone()
		if e.Residual != nil {
			e.Residual = e.Residual[i*m*ldc:]
		}
		Gemm(t, m, left.data, k, right, c[i*m*ldc:], ldc, &e)
	}
}

// A FilterSpec describes the filter of a convolution.
type FilterSpec struct {
	Window
	In, Out int // channels of the input and the output, over all groups
	Groups  int // divides In and Out; zero means one
	// HintN, HintH and HintW are the likely size of the input, or zero if unknown.
	// They choose the algorithm, and never limit the sizes that the filter accepts.
	HintN, HintH, HintW int
}

// A Filter is a convolution's weights, packed for Conv2D. It is immutable.
type Filter struct {
	spec FilterSpec
	data []float32
}

// PackFilter packs weights of shape [KH, KW, In/Groups, Out]. scale is nil, or
// multiplies each output channel. The result keeps no reference to either.
func PackFilter(t *Team, weights []float32, spec FilterSpec, scale []float32) *Filter {
	spec.Window, spec.Groups = spec.normal(), max(spec.Groups, 1)
	return &Filter{spec, scaled(weights, scale)}
}

// Spec returns the description that the filter was packed with.
func (f *Filter) Spec() FilterSpec { return f.spec }

func (w Window) each(g Geometry, pixel int, fn func(tap, at int)) {
	w = w.normal()
	oh, ow := w.OutSize(g)
	for tap := range w.KH * w.KW {
		y := pixel/ow%oh*w.StrideH - g.PadTop + tap/w.KW*w.DilationH
		x := pixel%ow*w.StrideW - g.PadLeft + tap%w.KW*w.DilationW
		if y >= 0 && y < g.H && x >= 0 && x < g.W {
			fn(tap, (pixel/ow/oh*g.H+y)*g.W+x)
		}
	}
}

func (w Window) pixels(g Geometry) int {
	oh, ow := w.OutSize(g)
	return g.N * oh * ow
}

// Conv2D convolves in, of shape [N, H, W, In], into out, of shape [N, OH, OW, Out],
// where OH and OW are the window's OutSize.
func Conv2D(t *Team, f *Filter, in []float32, g Geometry, out []float32, ep *Epilogue) {
	s := f.spec
	ci, co := s.In/s.Groups, s.Out/s.Groups
	t.For(s.pixels(g), len(f.data), func(lo, hi int) {
		row := make([]float32, s.Out)
		for p := lo; p < hi; p++ {
			clear(row)
			s.each(g, p, func(tap, at int) {
				for c, x := range in[at*s.In:][:s.In] {
					Axpy(row[c/ci*co:][:co], x, f.data[(tap*ci+c%ci)*s.Out+c/ci*co:])
				}
			})
			ep.finish(row, p*s.Out, s.Out)
			copy(out[p*s.Out:], row)
		}
	})
}

// Conv2DScaled is Conv2D of in multiplied by scale, of shape [N, In], as after a
// squeeze-and-excite. The filter must be 1×1 with stride 1 and one group, and g
// must have no padding.
func Conv2DScaled(t *Team, f *Filter, in, scale []float32, g Geometry, out []float32, ep *Epilogue) {
	size := g.H * g.W * f.spec.In
	x := make([]float32, g.N*size)
	for n := range g.N {
		MulAddRows(x[n*size:][:size], in[n*size:], f.spec.In, scale[n*f.spec.In:], nil, Activation{})
	}
	Conv2D(t, f, x, g, out, ep)
}

// A DepthwiseFilter is the weights of a depthwise convolution, packed. It is immutable.
type DepthwiseFilter struct {
	window               Window
	channels, multiplier int
	data                 []float32
}

// PackDepthwise packs weights of shape [KH, KW, channels, multiplier]. scale is
// nil, or multiplies each of the channels*multiplier output channels.
func PackDepthwise(weights []float32, w Window, channels, multiplier int, scale []float32) *DepthwiseFilter {
	return &DepthwiseFilter{w.normal(), channels, multiplier, scaled(weights, scale)}
}

// Depthwise convolves each channel of in, of shape [N, H, W, channels], into out,
// of shape [N, OH, OW, channels*multiplier]. Unless sums is nil it is set to the
// sum of out over each image, of shape [N, channels*multiplier].
func Depthwise(t *Team, f *DepthwiseFilter, in []float32, g Geometry, out []float32, ep *Epilogue, sums []float32) {
	co, pixels := f.channels*f.multiplier, f.window.pixels(g)
	row := make([]float32, co)
	for p := range pixels {
		clear(row)
		f.window.each(g, p, func(tap, at int) {
			for c := range row {
				row[c] += in[at*f.channels+c/f.multiplier] * f.data[tap*co+c]
			}
		})
		ep.finish(row, p*co, co)
		copy(out[p*co:], row)
	}
	for n := 0; sums != nil && n < g.N; n++ {
		ColumnSums(sums[n*co:][:co], out[n*pixels/g.N*co:], pixels/g.N, co)
	}
}

// A Block is a depthwise convolution with an optional convolution before it and
// another after it, both 1×1 with stride 1 and one group. Only the epilogue of
// Project may have a residual.
type Block struct {
	Expand      *Filter // may be nil
	ExpandEp    Epilogue
	Depthwise   *DepthwiseFilter
	DepthwiseEp Epilogue
	Project     *Filter // may be nil
	ProjectEp   Epilogue
}

// ConvBlock runs the block from in to out in bands that stay in cache. The padding
// of g is that of the depthwise convolution. sums is as for Depthwise, and must be
// nil if the block has a Project.
func ConvBlock(t *Team, b *Block, in []float32, g Geometry, out, sums []float32) {
	if b.Expand != nil {
		wide := make([]float32, g.N*g.H*g.W*b.Expand.spec.Out)
		Conv2D(t, b.Expand, in, Geometry{N: g.N, H: g.H, W: g.W}, wide, &b.ExpandEp)
		in = wide
	}
	if b.Project == nil {
		Depthwise(t, b.Depthwise, in, g, out, &b.DepthwiseEp, sums)
		return
	}
	oh, ow := b.Depthwise.window.OutSize(g)
	mid := make([]float32, g.N*oh*ow*b.Project.spec.In)
	Depthwise(t, b.Depthwise, in, g, mid, &b.DepthwiseEp, nil)
	Conv2D(t, b.Project, mid, Geometry{N: g.N, H: oh, W: ow}, out, &b.ProjectEp)
}

// A TransposedFilter is the weights of a transposed convolution, packed. It is immutable.
type TransposedFilter struct {
	window  Window
	in, out int
	data    []float32
}

// PackTransposed packs weights of shape [KH, KW, out, in], as Conv2DBackpropInput
// takes them, where in and out are the channels that ConvTranspose reads and
// writes. scale is nil, or multiplies each of the out channels.
func PackTransposed(t *Team, weights []float32, w Window, in, out int, scale []float32) *TransposedFilter {
	data := make([]float32, w.KH*w.KW*in*out)
	for tap := range w.KH * w.KW {
		Transpose(data[tap*in*out:], out, weights[tap*in*out:], in, out, in)
	}
	return &TransposedFilter{w.normal(), in, out, scaled(data, scale)}
}

// ConvTranspose is the gradient of a convolution with respect to its input. g is
// the geometry of that forward convolution, so out has shape [N, H, W, out channels]
// and in has shape [N, OH, OW, in channels], where OH and OW are the window's OutSize.
func ConvTranspose(t *Team, f *TransposedFilter, in []float32, g Geometry, out []float32, ep *Epilogue) {
	sum := make([]float32, g.N*g.H*g.W*f.out)
	for p := range f.window.pixels(g) {
		f.window.each(g, p, func(tap, at int) {
			for c, x := range in[p*f.in:][:f.in] {
				Axpy(sum[at*f.out:][:f.out], x, f.data[(tap*f.in+c)*f.out:])
			}
		})
	}
	for at := 0; at < len(sum); at += f.out {
		ep.finish(sum[at:], at, f.out)
	}
	copy(out, sum)
}

// MaxPool sets out, of shape [N, OH, OW, channels], to the maximum of each window
// of in. NaN propagates. A window wholly in the padding gives the lowest finite value.
func MaxPool(t *Team, w Window, channels int, in []float32, g Geometry, out []float32) {
	for p := range w.pixels(g) {
		row := out[p*channels:][:channels]
		for c := range row {
			row[c] = -math.MaxFloat32
		}
		w.each(g, p, func(_, at int) { Max(row, row, in[at*channels:]) })
	}
}

// AvgPool is like MaxPool but takes the mean, in which padding does not count.
func AvgPool(t *Team, w Window, channels int, in []float32, g Geometry, out []float32) {
	for p := range w.pixels(g) {
		row, count := out[p*channels:][:channels], float32(0)
		clear(row)
		w.each(g, p, func(_, at int) { Add(row, row, in[at*channels:]); count++ })
		BinaryScalar(OpDiv, row, row, count)
	}
}

// Heads is a matrix for each batch entry and attention head. A row's elements are
// adjacent, and a stride of zero repeats the data along its axis.
type Heads struct {
	Data                               []float32
	BatchStride, HeadStride, RowStride int
}

// AttentionSpec gives the sizes of an attention.
type AttentionSpec struct {
	Batch, Heads      int
	Queries, Keys     int // rows of q and out; rows of k and v
	Depth, ValueDepth int // columns of q and k; columns of v and out
	Scale             float32
}

// Attention sets out to softmax(Scale·q·kᵀ + mask)·v for each batch entry and head.
// The mask is Queries×Keys, or has nil Data.
func Attention(t *Team, s AttentionSpec, q, k, v, mask, out Heads) {
	p := make([]float32, s.Keys)
	for i := range s.Batch * s.Heads {
		row := func(h Heads, r int) []float32 {
			return h.Data[i/s.Heads*h.BatchStride+i%s.Heads*h.HeadStride+r*h.RowStride:]
		}
		for r := range s.Queries {
			for c := range p {
				p[c] = s.Scale * Dot(row(q, r)[:s.Depth], row(k, c))
			}
			if mask.Data != nil {
				Add(p, p, row(mask, r))
			}
			Softmax(p, p, s.Keys)
			o := row(out, r)[:s.ValueDepth]
			clear(o)
			for c := range p {
				Axpy(o, p[c], row(v, c))
			}
		}
	}
}

// BinaryOp names an element-wise function of two arguments.
type BinaryOp uint8

// The binary functions. OpMin and OpMax give NaN if either argument is NaN.
const (
	OpAdd BinaryOp = iota
	OpSub
	OpMul
	OpDiv
	OpMin
	OpMax
	OpSquaredDiff
)

func (op BinaryOp) of(a, b float32) float32 {
	switch op {
	case OpAdd:
		return a + b
	case OpSub:
		return a - b
	case OpMul:
		return a * b
	case OpDiv:
		return a / b
	case OpMin:
		return min(a, b)
	case OpMax:
		return max(a, b)
	}
	return (a - b) * (a - b)
}

// Binary sets dst[i] = op(a[i], b[i]). Here and in the other vector routines, dst
// gives the length, sources may be longer, and dst may be one of the sources.
func Binary(op BinaryOp, dst, a, b []float32) {
	for i := range dst {
		dst[i] = op.of(a[i], b[i])
	}
}

// BinaryScalar sets dst[i] = op(a[i], b).
func BinaryScalar(op BinaryOp, dst, a []float32, b float32) {
	for i := range dst {
		dst[i] = op.of(a[i], b)
	}
}

// ScalarBinary sets dst[i] = op(a, b[i]).
func ScalarBinary(op BinaryOp, dst []float32, a float32, b []float32) {
	for i := range dst {
		dst[i] = op.of(a, b[i])
	}
}

// Add sets dst[i] = a[i] + b[i].
func Add(dst, a, b []float32) { Binary(OpAdd, dst, a, b) }

// Mul sets dst[i] = a[i] * b[i].
func Mul(dst, a, b []float32) { Binary(OpMul, dst, a, b) }

// Max sets dst[i] = max(a[i], b[i]).
func Max(dst, a, b []float32) { Binary(OpMax, dst, a, b) }

// MulAddRows sets each row of dst to act(src*scale + bias). Rows have cols
// elements, as do scale and bias, either of which may be nil.
func MulAddRows(dst, src []float32, cols int, scale, bias []float32, act Activation) {
	for i := range dst {
		x := src[i]
		if scale != nil {
			x *= scale[i%cols]
		}
		if bias != nil {
			x += bias[i%cols]
		}
		dst[i] = x
	}
	Activate(dst, dst, act)
}

func apply(dst, src []float32, f func(float64) float64) {
	for i := range dst {
		dst[i] = float32(f(float64(src[i])))
	}
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// Activate sets dst[i] = act(src[i]).
func Activate(dst, src []float32, act Activation) {
	apply(dst, src, func(x float64) float64 {
		switch act.Kind {
		case ActClamp:
			return min(max(x, float64(act.Lo)), float64(act.Hi))
		case ActLeakyRelu:
			if x < 0 {
				return x * float64(act.Alpha)
			}
		case ActSigmoid:
			return logistic(x)
		case ActTanh:
			return math.Tanh(x)
		case ActSwish:
			return x * logistic(x)
		case ActHardSwish:
			return x * min(max(x+3, 0), 6) / 6
		case ActGeluErf:
			return x / 2 * math.Erfc(-x/math.Sqrt2)
		case ActGeluTanh:
			return x * logistic(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))
		}
		return x
	})
}

// Exp sets dst[i] to e to the power src[i].
func Exp(dst, src []float32) { apply(dst, src, math.Exp) }

// Log sets dst[i] to the natural logarithm of src[i].
func Log(dst, src []float32) { apply(dst, src, math.Log) }

// Erf sets dst[i] to the error function of src[i].
func Erf(dst, src []float32) { apply(dst, src, math.Erf) }

// Tanh sets dst[i] to the hyperbolic tangent of src[i].
func Tanh(dst, src []float32) { apply(dst, src, math.Tanh) }

// Sigmoid sets dst[i] = 1 / (1 + exp(-src[i])).
func Sigmoid(dst, src []float32) { apply(dst, src, logistic) }

// Sqrt sets dst[i] to the square root of src[i].
func Sqrt(dst, src []float32) { apply(dst, src, math.Sqrt) }

// Rsqrt sets dst[i] = 1 / sqrt(src[i]).
func Rsqrt(dst, src []float32) { apply(dst, src, func(x float64) float64 { return 1 / math.Sqrt(x) }) }

// Neg sets dst[i] = -src[i].
func Neg(dst, src []float32) { apply(dst, src, func(x float64) float64 { return -x }) }

// Abs sets dst[i] to the magnitude of src[i].
func Abs(dst, src []float32) { apply(dst, src, math.Abs) }

func fold(op BinaryOp, x []float32, result float32) float32 {
	for _, v := range x {
		result = op.of(result, v)
	}
	return result
}

// Sum returns the sum of x.
func Sum(x []float32) float32 { return fold(OpAdd, x, 0) }

// MaxOf returns the greatest element of x: NaN if there is one, -Inf if x is empty.
func MaxOf(x []float32) float32 { return fold(OpMax, x, float32(math.Inf(-1))) }

// MinOf returns the least element of x: NaN if there is one, +Inf if x is empty.
func MinOf(x []float32) float32 { return fold(OpMin, x, float32(math.Inf(1))) }

// Dot returns the sum of a[i]*b[i] over the length of a.
func Dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// Axpy adds alpha*x[i] to dst[i].
func Axpy(dst []float32, alpha float32, x []float32) {
	x = x[:len(dst)]
	for i := range dst {
		dst[i] += alpha * x[i]
	}
}

// ColumnSums sets dst to the sums of the first len(dst) columns of src, which has
// rows rows that are stride apart. dst must not overlap src.
func ColumnSums(dst, src []float32, rows, stride int) {
	clear(dst)
	for r := range rows {
		Add(dst, dst, src[r*stride:])
	}
}

// Softmax sets each row of dst to the softmax of that row of src. Rows have cols elements.
func Softmax(dst, src []float32, cols int) {
	for at := 0; at < len(dst); at += cols {
		d, s := dst[at:at+cols], src[at:at+cols]
		BinaryScalar(OpSub, d, s, MaxOf(s))
		Exp(d, d)
		BinaryScalar(OpDiv, d, d, Sum(d))
	}
}

// LayerNorm sets each row of dst to (x-mean(x)) / sqrt(variance(x)+epsilon) * gamma
// + beta, where x is that row of src plus that row of residual. Rows have cols
// elements, as do gamma and beta. Any of residual, gamma and beta may be nil.
func LayerNorm(dst, src, residual []float32, cols int, gamma, beta []float32, epsilon float32) {
	if residual != nil {
		Add(dst, src, residual)
		src = dst
	}
	for at := 0; at < len(dst); at += cols {
		d, s := dst[at:at+cols], src[at:at+cols]
		BinaryScalar(OpSub, d, s, Sum(s)/float32(cols))
		BinaryScalar(OpDiv, d, d, float32(math.Sqrt(float64(Dot(d, d)/float32(cols)+epsilon))))
		MulAddRows(d, d, cols, gamma, beta, Activation{})
	}
}

// Transpose writes the transpose of the rows×cols matrix src to dst. The rows of src
// are srcStride apart and those of dst are dstStride apart. They must not overlap.
func Transpose[T ~float32 | ~int32 | ~uint32](dst []T, dstStride int, src []T, srcStride, rows, cols int) {
	for r := range rows {
		for c := range cols {
			dst[c*dstStride+r] = src[r*srcStride+c]
		}
	}
}

// LSTMGates advances LSTM cells by one step. Each row of gates holds the
// pre-activations i, f, c and o, units of each, and the other slices have rows of
// units elements:
//
//	newCell = sigmoid(f)*cell + sigmoid(i)*tanh(c)
//	hidden  = sigmoid(o)*tanh(newCell)
//
// hidden gives the number of rows. newCell may be cell.
func LSTMGates(hidden, newCell, gates, cell []float32, units int) {
	for i := range hidden {
		gate := func(n int) float64 { return float64(gates[(i/units*4+n)*units+i%units]) }
		c := logistic(gate(1))*float64(cell[i]) + logistic(gate(0))*math.Tanh(gate(2))
		newCell[i], hidden[i] = float32(c), float32(logistic(gate(3))*math.Tanh(c))
	}
}
