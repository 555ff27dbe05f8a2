package cpu

import (
	"math"
	"unsafe"
)

const (
	// sumFloats are added in float32; longer sums combine such parts in float64.
	sumFloats = 4 << 10
	// Columns are summed over columnRows rows at a time, which limits rounding error
	// and lets the hardware follow the reads.
	columnRows = 32
	// A transposition goes through transposeCols columns at a time.
	transposeCols = 64
)

// reduce runs a reducing kernel on each part of a, and of b if that is not nil.
func reduce(kernel int, a, b []float32, result float64) float32 {
	for at := 0; at < len(a); at += sumFloats {
		var part float32
		active.rowKernel(kernel, &mapArgs{dst: &part, a: &a[at], b: pointer(b, at), rows: 1, cols: min(sumFloats, len(a)-at)})
		switch kernel {
		case rowMax:
			result = max(result, float64(part))
		case rowMin:
			result = min(result, float64(part))
		default:
			result += float64(part)
		}
	}
	return float32(result)
}

// Sum returns the sum of x.
func Sum(x []float32) float32 { return reduce(rowSum, x, nil, 0) }

// MaxOf returns the greatest element of x: NaN if there is one, -Inf if x is empty.
func MaxOf(x []float32) float32 { return reduce(rowMax, x, nil, math.Inf(-1)) }

// MinOf returns the least element of x: NaN if there is one, +Inf if x is empty.
func MinOf(x []float32) float32 { return reduce(rowMin, x, nil, math.Inf(1)) }

// Dot returns the sum of a[i]*b[i] over the length of a.
func Dot(a, b []float32) float32 {
	need(b, len(a))
	return reduce(rowDot, a, b, 0)
}

// ColumnSums sets dst to the sums of the first len(dst) columns of src, which has
// rows rows that are stride apart. dst must not overlap src.
func ColumnSums(dst, src []float32, rows, stride int) {
	need(src, extent(rows, stride, len(dst)))
	clear(dst)
	active.addColumns(dst, src, rows, stride)
}

func (k *isa) addColumns(dst, src []float32, rows, stride int) {
	const width = 4 * maxMapFloats / columnRows
	for row := 0; row < rows; row += columnRows {
		for col := 0; col < len(dst); col += width {
			args := newMapArgs(dst[col:], 0, src[row*stride+col:], stride, min(columnRows, rows-row), min(width, len(dst)-col))
			k.rowKernel(rowColumnSums, &args)
		}
	}
}

// Softmax sets each row of dst to the softmax of that row of src. Rows have cols elements.
func Softmax(dst, src []float32, cols int) {
	if rows := wholeRows(dst, cols); rows > 0 {
		args := newMapArgs(dst, cols, src, cols, rows, cols)
		active.softmax(&args)
	}
}

func (k *isa) softmax(args *mapArgs) {
	if args.cols <= maxMapFloats {
		k.eachRow(rowSoftmax, args)
		return
	}
	for row := range args.rows { // too long for one call
		dst, src := view(args.dst, row*args.dstStride, args.cols), view(args.a, row*args.aStride, args.cols)
		BinaryScalar(OpSub, dst, src, MaxOf(src))
		Exp(dst, dst)
		BinaryScalar(OpMul, dst, dst, 1/Sum(dst))
	}
}

// LayerNorm sets each row of dst to (x-mean(x)) / sqrt(variance(x)+epsilon) * gamma
// + beta, where x is that row of src plus that row of residual. Rows have cols
// elements, as do gamma and beta. Any of residual, gamma and beta may be nil.
func LayerNorm(dst, src, residual []float32, cols int, gamma, beta []float32, epsilon float32) {
	rows := wholeRows(dst, cols)
	if rows == 0 {
		return
	}
	need(src, len(dst))
	needOrNil(residual, len(dst))
	needOrNil(gamma, cols)
	needOrNil(beta, cols)
	together := max(1, maxMapFloats/4/cols)
	for row := 0; row < rows; row += together {
		count := min(together, rows-row)
		y, x := dst[row*cols:][:count*cols], src[row*cols:]
		if residual != nil {
			Add(y, x, residual[row*cols:])
			x = y
		}
		args := newMapArgs(y, cols, x, cols, count, cols)
		if cols <= maxMapFloats {
			args.b, args.c, args.p, args.q = pointer(gamma, 0), pointer(beta, 0), epsilon, float32(cols)
			active.rowKernel(rowLayerNorm, &args)
			continue
		}
		// The row is too long for one call.
		BinaryScalar(OpSub, y, x, Sum(x[:cols])/float32(cols))
		BinaryScalar(OpDiv, y, y, float32(math.Sqrt(float64(Dot(y, y)/float32(cols)+epsilon))))
		MulAddRows(y, y, cols, gamma, beta, Activation{})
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
	rows := wholeRows(hidden, units)
	if rows == 0 {
		return
	}
	need(newCell, len(hidden))
	need(cell, len(hidden))
	need(gates, volume(4, len(hidden)))
	args := newMapArgs(hidden, units, gates, 4*units, rows, units)
	args.b, args.bStride, args.c, args.cStride = &cell[0], units, &newCell[0], units
	active.eachRow(rowLSTM, &args)
}

// Transpose writes the transpose of the rows×cols matrix src to dst. The rows of src
// are srcStride apart and those of dst are dstStride apart. They must not overlap.
func Transpose[T ~float32 | ~int32 | ~uint32](dst []T, dstStride int, src []T, srcStride, rows, cols int) {
	floats := func(s []T) []float32 { return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(s))), len(s)) }
	need(src, extent(rows, srcStride, cols))
	need(dst, extent(cols, dstStride, rows))
	if rows > 0 && cols > 0 {
		active.transpose(floats(dst), dstStride, floats(src), srcStride, rows, cols)
	}
}

// transpose covers the edges with blocks that overlap their neighbours.
func (k *isa) transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows < k.lanes || cols < 4 {
		transposeGo(&dst[0], dstStride, &src[0], srcStride, rows, cols)
		return
	}
	args := mapArgs{dstStride: dstStride, aStride: srcStride}
	for col := 0; col < cols; col += 4 * args.cols {
		col = min(col, cols-4)
		args.cols = min(transposeCols, cols-col) / 4
		for row := 0; row < rows; row += k.lanes {
			row = min(row, rows-k.lanes)
			args.dst, args.a = &dst[col*dstStride+row], &src[row*srcStride+col]
			k.rowKernel(rowTranspose, &args)
		}
	}
}
