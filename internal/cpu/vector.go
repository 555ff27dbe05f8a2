package cpu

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

// in returns the kernel for op in the family that starts at first.
func (op BinaryOp) in(first int) int {
	if int(op) >= binaryOps {
		panic("cpu: unknown binary function")
	}
	return first + int(op)
}

// mapVector runs an element-wise kernel of one vector.
func mapVector(kernel int, dst, src []float32, p, q float32) {
	if len(dst) > 0 {
		args := newMapArgs(dst, 0, src, 0, 1, len(dst))
		args.p, args.q = p, q
		active.mapRows(kernel, &args)
	}
}

// mapVectors runs an element-wise kernel of two vectors.
func mapVectors(kernel int, dst, a, b []float32, p float32) {
	if len(dst) > 0 {
		need(b, len(dst))
		args := newMapArgs(dst, 0, a, 0, 1, len(dst))
		args.b, args.p = &b[0], p
		active.mapRows(kernel, &args)
	}
}

// Binary sets dst[i] = op(a[i], b[i]). Here and in the other vector routines, dst
// gives the length, sources may be longer, and dst may be one of the sources.
func Binary(op BinaryOp, dst, a, b []float32) { mapVectors(op.in(mapBinary), dst, a, b, 0) }

// BinaryScalar sets dst[i] = op(a[i], b).
func BinaryScalar(op BinaryOp, dst, a []float32, b float32) {
	mapVector(op.in(mapScalarRight), dst, a, b, 0)
}

// ScalarBinary sets dst[i] = op(a, b[i]).
func ScalarBinary(op BinaryOp, dst []float32, a float32, b []float32) {
	mapVector(op.in(mapScalarLeft), dst, b, a, 0)
}

// Add sets dst[i] = a[i] + b[i].
func Add(dst, a, b []float32) { Binary(OpAdd, dst, a, b) }

// Mul sets dst[i] = a[i] * b[i].
func Mul(dst, a, b []float32) { Binary(OpMul, dst, a, b) }

// Max sets dst[i] = max(a[i], b[i]).
func Max(dst, a, b []float32) { Binary(OpMax, dst, a, b) }

// Axpy adds alpha*x[i] to dst[i].
func Axpy(dst []float32, alpha float32, x []float32) { mapVectors(mapAxpy, dst, x, dst, alpha) }

// Activate sets dst[i] = act(src[i]).
func Activate(dst, src []float32, act Activation) {
	p, q := act.parameters()
	mapVector(act.kernel(), dst, src, p, q)
}

// Exp sets dst[i] to e to the power src[i].
func Exp(dst, src []float32) { mapVector(mapExp, dst, src, 0, 0) }

// Log sets dst[i] to the natural logarithm of src[i].
func Log(dst, src []float32) { mapVector(mapLog, dst, src, 0, 0) }

// Erf sets dst[i] to the error function of src[i].
func Erf(dst, src []float32) { mapVector(mapErf, dst, src, 0, 0) }

// Tanh sets dst[i] to the hyperbolic tangent of src[i].
func Tanh(dst, src []float32) { mapVector(mapTanh, dst, src, 0, 0) }

// Sigmoid sets dst[i] = 1 / (1 + exp(-src[i])).
func Sigmoid(dst, src []float32) { mapVector(mapSigmoid, dst, src, 0, 0) }

// Sqrt sets dst[i] to the square root of src[i].
func Sqrt(dst, src []float32) { mapVector(mapSqrt, dst, src, 0, 0) }

// Rsqrt sets dst[i] = 1 / sqrt(src[i]).
func Rsqrt(dst, src []float32) { mapVector(mapRsqrt, dst, src, 0, 0) }

// Neg sets dst[i] = -src[i].
func Neg(dst, src []float32) { mapVector(mapNeg, dst, src, 0, 0) }

// Abs sets dst[i] to the magnitude of src[i].
func Abs(dst, src []float32) { mapVector(mapAbs, dst, src, 0, 0) }

// Rows of at most narrowCols are taken maxLanes at a time, so that vectors are full.
const narrowCols = 24

// MulAddRows sets each row of dst to act(src*scale + bias). Rows have cols
// elements, as do scale and bias, either of which may be nil.
func MulAddRows(dst, src []float32, cols int, scale, bias []float32, act Activation) {
	rows := wholeRows(dst, cols)
	need(src, len(dst))
	if cols > narrowCols || rows < 4*maxLanes || cols%active.lanes == 0 {
		mulAddRows(dst, src, rows, cols, scale, bias, act)
		return
	}
	var scales, biases [narrowCols * maxLanes]float32
	repeated := func(into, v []float32) []float32 {
		if v == nil {
			return nil
		}
		need(v, cols)
		for i := range maxLanes {
			copy(into[i*cols:], v[:cols])
		}
		return into
	}
	mulAddRows(dst, src, rows/maxLanes, cols*maxLanes, repeated(scales[:], scale), repeated(biases[:], bias), act)
	done := rows / maxLanes * maxLanes * cols
	mulAddRows(dst[done:], src[done:], rows%maxLanes, cols, scale, bias, act)
}

func mulAddRows(dst, src []float32, rows, cols int, scale, bias []float32, act Activation) {
	if rows == 0 {
		return
	}
	needOrNil(scale, cols)
	needOrNil(bias, cols)
	kernel, args := mapCopy, newMapArgs(dst, cols, src, cols, rows, cols)
	switch {
	case scale != nil && bias != nil:
		kernel, args.b, args.c = mapMulAdd, &scale[0], &bias[0]
	case scale != nil:
		kernel, args.b = OpMul.in(mapBinary), &scale[0]
	case bias != nil:
		kernel, args.b = OpAdd.in(mapBinary), &bias[0]
	}
	// The activation follows while the rows are still in the nearest cache.
	together := max(1, maxMapFloats/4/cols)
	for row := 0; row < rows; row += together {
		part := args.part(row, 0, together, cols)
		active.mapRows(kernel, &part)
		active.activateRows(dst[row*cols:], part.rows, cols, cols, act)
	}
}

// wholeRows returns how many rows of cols elements x is.
func wholeRows(x []float32, cols int) int {
	if len(x) == 0 {
		return 0
	}
	if cols <= 0 || len(x)%cols != 0 {
		panic("cpu: a slice is not a whole number of rows")
	}
	return len(x) / cols
}
