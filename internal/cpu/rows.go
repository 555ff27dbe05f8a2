package cpu

import (
	"math"
	"unsafe"
)

// The row kernels.
const (
	rowSum        = iota // dst has one float for each row of a
	rowMax               // likewise
	rowMin               // likewise
	rowDot               // likewise, of a and b
	rowColumnSums        // adds all the rows of a to dst
	rowUnpool            // a row of a is the top left of a window whose lines are cStride apart, and b its gradient
	rowSoftmax
	rowLayerNorm // b and c are optional gamma and beta, p is epsilon, q is cols
	rowLSTM      // a is the gates, b the cell and c the new cell
	rowTranspose // of a vector's length of rows, by 4*cols columns
	rowKernels
)

// eachRow runs a kernel that treats rows separately, a few rows per call.
func (k *isa) eachRow(kernel int, args *mapArgs) {
	if args.rows*args.cols <= maxMapFloats {
		k.rowKernel(kernel, args)
		return
	}
	rows := max(1, maxMapFloats/args.cols)
	for row := 0; row < args.rows; row += rows {
		part := args.part(row, 0, rows, args.cols)
		k.rowKernel(kernel, &part)
	}
}

func (k *isa) rowKernel(kernel int, args *mapArgs) {
	if k.rowCode == nil {
		rowGo(kernel, k.lanes, args)
		return
	}
	call(k.rowCode[kernel], unsafe.Pointer(args), kernel == rowDot || kernel >= rowSoftmax && kernel != rowTranspose)
}

// rowGo is the twin of the row kernels.
func rowGo(kernel, lanes int, m *mapArgs) {
	if kernel == rowTranspose {
		transposeGo(m.dst, m.dstStride, m.a, m.aStride, lanes, 4*m.cols)
		return
	}
	if kernel == rowUnpool {
		unpoolGo(m)
		return
	}
	if kernel == rowColumnSums {
		columnSumsGo(m)
		return
	}
	for row := range m.rows {
		dst, a := offset(m.dst, row*m.dstStride), view(m.a, row*m.aStride, m.cols)
		b, c := view(m.b, row*m.bStride, m.cols), view(m.c, row*m.cStride, m.cols)
		switch kernel {
		case rowSum:
			*dst = float32(sumGo(a))
		case rowMax:
			*dst = foldGo(OpMax, a, float32(math.Inf(-1)))
		case rowMin:
			*dst = foldGo(OpMin, a, float32(math.Inf(1)))
		case rowDot:
			sum := 0.0
			for i, x := range a {
				sum += float64(x) * float64(b[i])
			}
			*dst = float32(sum)
		case rowSoftmax:
			softmaxGo(view(dst, 0, m.cols), a)
		case rowLayerNorm:
			layerNormGo(view(dst, 0, m.cols), a, b, c, m.p)
		case rowLSTM:
			lstmGo(view(dst, 0, m.cols), c, view(m.a, row*m.aStride, 4*m.cols), b)
		}
	}
}

func sumGo(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v)
	}
	return sum
}

func columnSumsGo(m *mapArgs) {
	for col := 0; col < m.cols; col += maxLanes {
		var sums [maxLanes]float32
		n := min(maxLanes, m.cols-col)
		for row := range m.rows {
			addScaled(sums[:], 1, view(m.a, row*m.aStride+col, n))
		}
		addScaled(view(m.dst, col, n), 1, sums[:n])
	}
}

func foldGo(op BinaryOp, x []float32, result float32) float32 {
	for _, v := range x {
		result = op.of(result, v)
	}
	return result
}

func softmaxGo(dst, src []float32) {
	shift := foldGo(OpMax, src, src[0])
	for i, x := range src {
		dst[i] = float32(math.Exp(float64(x - shift)))
	}
	scale := float32(1 / sumGo(dst))
	for i := range dst {
		dst[i] *= scale
	}
}

func layerNormGo(dst, src, gamma, beta []float32, epsilon float32) {
	n := float64(len(src))
	mean, squares := sumGo(src)/n, 0.0
	for _, x := range src {
		squares += (float64(x) - mean) * (float64(x) - mean)
	}
	scale := 1 / math.Sqrt(squares/n+float64(epsilon))
	for i, x := range src {
		dst[i] = float32((float64(x) - mean) * scale)
	}
	if gamma != nil {
		binaryGo(OpMul, dst, dst, gamma)
	}
	addScaled(dst, 1, beta)
}

func lstmGo(hidden, newCell, gates, cell []float32) {
	for i := range hidden {
		gate := func(n int) float64 { return float64(gates[n*len(hidden)+i]) }
		c := logistic(gate(1))*float64(cell[i]) + logistic(gate(0))*math.Tanh(gate(2))
		newCell[i], hidden[i] = float32(c), float32(logistic(gate(3))*math.Tanh(c))
	}
}

// transposeGo moves the elements as integers, since they may be.
func transposeGo(dst *float32, dstStride int, src *float32, srcStride, rows, cols int) {
	word := func(p *float32, i int) *uint32 { return (*uint32)(unsafe.Add(unsafe.Pointer(p), 4*i)) }
	for r := range rows {
		for c := range cols {
			*word(dst, c*dstStride+r) = *word(src, r*srcStride+c)
		}
	}
}
