package cpu

import (
	"math"
	"unsafe"
)

// The element-wise kernels. The first are in the order of ActKind.
const (
	mapCopy = iota
	mapClamp
	mapLeakyRelu
	mapSigmoid
	mapTanh
	mapSwish
	mapHardSwish
	mapGeluErf
	mapGeluTanh
	mapExp
	mapErf
	mapLog
	mapSqrt
	mapRsqrt
	mapNeg
	mapAbs
	mapMulAdd // a*b + c
	mapAxpy   // a*p + b
	mapSlope  // b * (a > 0 ? 1 : p)
	// These three are each followed by the other values of BinaryOp.
	mapBinary                                   // op(a, b)
	mapScalarRight = mapBinary + binaryOps      // op(a, p)
	mapScalarLeft  = mapScalarRight + binaryOps // op(p, a)
	mapKernels     = mapScalarLeft + binaryOps

	binaryOps = int(OpSquaredDiff) + 1
)

// maxMapFloats bounds the elements that one call works on.
const maxMapFloats = 16 << 10

// mapArgs is the matrices and parameters of an element-wise or row kernel.
type mapArgs struct {
	dst, a, b, c                         *float32
	dstStride, aStride, bStride, cStride int
	rows, cols                           int
	p, q                                 float32
}

// newMapArgs checks the bounds of two matrices, which must not be empty.
func newMapArgs(dst []float32, dstStride int, a []float32, aStride, rows, cols int) mapArgs {
	need(dst, (rows-1)*dstStride+cols)
	need(a, (rows-1)*aStride+cols)
	return mapArgs{dst: &dst[0], a: &a[0], dstStride: dstStride, aStride: aStride, rows: rows, cols: cols}
}

// part returns the arguments for at most rows×cols elements from the given corner.
func (m *mapArgs) part(row, col, rows, cols int) mapArgs {
	p := *m
	p.rows, p.cols = min(rows, m.rows-row), min(cols, m.cols-col)
	p.dst, p.a = offset(m.dst, row*m.dstStride+col), offset(m.a, row*m.aStride+col)
	p.b, p.c = offset(m.b, row*m.bStride+col), offset(m.c, row*m.cStride+col)
	return p
}

// flushes reports whether a kernel multiplies, which is what denormals make slow.
// The others keep them.
func flushes(kernel int) bool {
	if kernel >= mapBinary {
		op := BinaryOp((kernel - mapBinary) % binaryOps)
		return op == OpMul || op == OpDiv || op == OpSquaredDiff
	}
	return kernel > mapClamp && (kernel < mapLog || kernel > mapAbs)
}

func (k *isa) mapRows(kernel int, args *mapArgs) {
	switch {
	case k.mapCode == nil:
		mapGo(kernel, args)
	case args.rows*args.cols <= maxMapFloats:
		call(k.mapCode[kernel], unsafe.Pointer(args), flushes(kernel))
	default:
		rows := max(1, maxMapFloats/args.cols)
		for row := 0; row < args.rows; row += rows {
			for col := 0; col < args.cols; col += maxMapFloats {
				part := args.part(row, col, rows, maxMapFloats)
				call(k.mapCode[kernel], unsafe.Pointer(&part), flushes(kernel))
			}
		}
	}
}

// activateRows applies act to a matrix in place.
func (k *isa) activateRows(x []float32, rows, stride, cols int, act Activation) {
	if act.Kind == ActNone {
		return
	}
	if stride == cols {
		rows, cols = 1, rows*cols
	}
	args := newMapArgs(x, stride, x, stride, rows, cols)
	args.p, args.q = act.parameters()
	k.mapRows(act.kernel(), &args)
}

func (a Activation) kernel() int {
	if a.Kind > ActGeluTanh {
		panic("cpu: unknown activation")
	}
	return int(a.Kind)
}

func (a Activation) parameters() (p, q float32) {
	if a.Kind == ActLeakyRelu {
		return a.Alpha, 0
	}
	return a.Lo, a.Hi
}

// mapGo is the twin of the element-wise kernels.
func mapGo(kernel int, m *mapArgs) {
	for row := range m.rows {
		dst, a := view(m.dst, row*m.dstStride, m.cols), view(m.a, row*m.aStride, m.cols)
		b, c := view(m.b, row*m.bStride, m.cols), view(m.c, row*m.cStride, m.cols)
		switch {
		case kernel >= mapScalarLeft:
			for i, x := range a {
				dst[i] = BinaryOp(kernel-mapScalarLeft).of(m.p, x)
			}
		case kernel >= mapScalarRight:
			for i, x := range a {
				dst[i] = BinaryOp(kernel-mapScalarRight).of(x, m.p)
			}
		case kernel >= mapBinary:
			binaryGo(BinaryOp(kernel-mapBinary), dst, a, b)
		case kernel == mapAxpy:
			for i, x := range a {
				dst[i] = x*m.p + b[i]
			}
		case kernel == mapSlope:
			slopeGo(dst, a, b, m.p)
		case kernel == mapMulAdd:
			for i, x := range a {
				dst[i] = x*b[i] + c[i]
			}
		default:
			unaryGo(kernel, dst, a, m.p, m.q)
		}
	}
}

func binaryGo(op BinaryOp, dst, a, b []float32) {
	for i := range dst {
		dst[i] = op.of(a[i], b[i])
	}
}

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
	default:
		return (a - b) * (a - b)
	}
}

func unaryGo(kernel int, dst, src []float32, p, q float32) {
	switch kernel {
	case mapCopy:
		copy(dst, src)
	case mapClamp:
		for i, x := range src {
			dst[i] = min(max(x, p), q)
		}
	case mapLeakyRelu:
		for i, x := range src {
			if x <= 0 {
				x *= p
			}
			dst[i] = x
		}
	default:
		f := functions[kernel]
		for i, x := range src {
			dst[i] = float32(f(float64(x)))
		}
	}
}

var functions = [...]func(float64) float64{
	mapSigmoid:   logistic,
	mapTanh:      math.Tanh,
	mapSwish:     func(x float64) float64 { return x * logistic(x) },
	mapHardSwish: func(x float64) float64 { return x * min(max(x+3, 0), 6) / 6 },
	mapGeluErf:   func(x float64) float64 { return max(x, -40) / 2 * math.Erfc(-x/math.Sqrt2) },
	mapGeluTanh:  func(x float64) float64 { return x * logistic(2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)) },
	mapExp:       math.Exp,
	mapErf:       math.Erf,
	mapLog:       math.Log,
	mapSqrt:      math.Sqrt,
	mapRsqrt:     func(x float64) float64 { return 1 / math.Sqrt(x) },
	mapNeg:       func(x float64) float64 { return -x },
	mapAbs:       math.Abs,
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
