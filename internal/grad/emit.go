package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type attrs = opdef.Values

// emitter is the notation in which rules apply ops.
type emitter struct{ b Builder }

// val is a Value with its builder, so that formulas chain. It holds no Value for a gradient that
// is none and after a failure, and its methods are safe to call even then.
type val struct {
	emitter
	Value
}

func (e emitter) wrap(v Value) val { return val{e, v} }

func (v val) none() bool { return v.Value == nil }

func (v val) dtype() tensor.DType {
	if v.none() {
		return tensor.Invalid
	}
	return v.DType().Base()
}

// run applies an op, and returns its outputs or, on failure, none.
func (e emitter) run(op string, a attrs, operands ...val) results {
	values := make([]Value, len(operands))
	for i, operand := range operands {
		if _, gone := operand.Value.(*outline); gone || operand.none() {
			e.b.Fail(status.Errorf(status.Internal, "a gradient rule lacks input %d of %s", i, op))
			return results{emitter: e}
		}
		values[i] = operand.Value
	}
	if applied := e.b.Apply(op, a, values...); applied != nil {
		return results{e, applied.Outputs}
	}
	return results{emitter: e}
}

// results is the outputs of an op.
type results struct {
	emitter
	values []Value
}

func (r results) all(n int) []val {
	list := make([]val, n)
	for i := range list {
		list[i] = r.at(i)
	}
	return list
}

func (r results) at(i int) val {
	if i >= len(r.values) {
		return r.wrap(nil)
	}
	return r.wrap(r.values[i])
}

func (e emitter) op(op string, operands ...val) val { return e.run(op, nil, operands...).at(0) }

func (e emitter) opWith(op string, a attrs, operands ...val) val {
	return e.run(op, a, operands...).at(0)
}

func (e emitter) constant(t *tensor.Tensor) val { return e.wrap(e.b.Const(t)) }

// number returns x as a scalar of v's type.
func (v val) number(x float64) val {
	switch v.dtype() {
	case tensor.Float32:
		return v.constant(tensor.Scalar(float32(x)))
	case tensor.Int32:
		return v.int(int(x))
	case tensor.Int64:
		return v.constant(tensor.Scalar(int64(x)))
	case tensor.Complex64:
		return v.constant(tensor.Scalar(complex(float32(x), 0)))
	case tensor.Complex128:
		return v.constant(tensor.Scalar(complex(x, 0)))
	}
	return v.constant(tensor.Scalar(x)).cast(v.dtype())
}

// addN adds the terms that are not none.
func (e emitter) addN(terms ...val) val {
	terms = slices.DeleteFunc(slices.Clone(terms), val.none)
	switch len(terms) {
	case 0:
		return e.wrap(nil)
	case 1:
		return terms[0]
	}
	return e.op("AddN", terms...)
}

func (v val) cast(dtype tensor.DType) val {
	if v.dtype() == dtype {
		return v
	}
	return v.opWith("Cast", attrs{"DstT": dtype}, v)
}

func (v val) castLike(w val) val { return v.cast(w.dtype()) }

// widened takes a 16-bit float to float32, for the ops that have no narrower type.
func (v val) widened() val {
	if v.dtype().IsHalf() {
		return v.cast(tensor.Float32)
	}
	return v
}

func (v val) apply(op string, more ...val) val { return v.op(op, append([]val{v}, more...)...) }

func (v val) add(w val) val      { return v.op("AddV2", v, w) }
func (v val) sub(w val) val      { return v.op("Sub", v, w) }
func (v val) mul(w val) val      { return v.op("Mul", v, w) }
func (v val) div(w val) val      { return v.op("RealDiv", v, w) }
func (v val) divNoNaN(w val) val { return v.op("DivNoNan", v, w) }
func (v val) equal(w val) val    { return v.op("Equal", v, w) }
func (v val) less(w val) val     { return v.op("Less", v, w) }

func (v val) plus(x float64) val  { return v.add(v.number(x)) }
func (v val) times(x float64) val { return v.mul(v.number(x)) }
func (v val) oneMinus() val       { return v.number(1).sub(v) }
func (v val) isZero() val         { return v.equal(v.number(0)) }

func (v val) neg() val    { return v.op("Neg", v) }
func (v val) square() val { return v.op("Square", v) }
func (v val) exp() val    { return v.op("Exp", v) }
func (v val) log() val    { return v.op("Log", v) }

// choose picks yes where the condition v holds, and no elsewhere.
func (v val) choose(yes, no val) val { return v.op("SelectV2", v, yes, no) }

func (v val) onlyWhere(condition val) val { return condition.choose(v, v.number(0)) }
func (v val) zeroWhere(condition val) val { return condition.choose(v.number(0), v) }
func (v val) oneWhere(condition val) val  { return condition.choose(v.number(1), v) }

func (v val) itself() val { return v }

func (v val) conj() val {
	if !v.dtype().IsComplex() {
		return v
	}
	return v.op("Conj", v)
}

// part applies an op, such as Imag, that takes complex numbers to real ones.
func (v val) part(op string) val {
	if v.dtype() == tensor.Complex128 {
		return v.opWith(op, attrs{"Tout": tensor.Float64}, v)
	}
	return v.op(op, v)
}

// realPart zeroes any imaginary part, and keeps the type.
func (v val) realPart() val {
	if !v.dtype().IsComplex() {
		return v
	}
	return v.part("Real").castLike(v)
}

// timesI takes real numbers to imaginary ones of w's type.
func (v val) timesI(w val) val { return v.opWith("Complex", attrs{"Tout": w.dtype()}, v.number(0), v) }

func (v val) sum(axes val) val { return v.op("Sum", v, axes) }
func (v val) sumAll() val      { return v.sum(v.rank().upTo()) }

// reduce applies a reduction along some axes, which stay with size 1.
func (v val) reduce(op string, axes val) val { return v.opWith(op, attrs{"keep_dims": true}, v, axes) }

func (v val) sumLast() val { return v.reduce("Sum", v.int(-1)) }

func (v val) gather(indices val) val { return v.op("GatherV2", v, indices, v.int(0)) }

// gatherOrZero is gather with a row of zeros for each negative index.
func (v val) gatherOrZero(indices val) val {
	blank := v.op("Fill", v.join(v.vector(1), v.shape().from(1)), v.number(0))
	return v.concat(0, blank, v).gather(indices.apply("Maximum", indices.number(-1)).plus(1))
}

// segmentSum adds up the parts of v that have the same id, and drops those with a negative one.
func (v val) segmentSum(ids, count val) val { return v.op("UnsortedSegmentSum", v, ids, count) }

func (e emitter) concat(axis int, parts ...val) val { return concatAlong(e.int(axis), parts) }

func concatAlong(axis val, parts []val) val {
	if len(parts) == 1 {
		return parts[0]
	}
	return axis.op("ConcatV2", append(slices.Clip(parts), axis)...)
}

func (v val) split(axis, n int) []val {
	return v.run("Split", attrs{"num_split": n}, v.int(axis), v).all(n)
}

func (e emitter) pack(axis int, parts ...val) val {
	return e.opWith("Pack", attrs{"axis": axis}, parts...)
}

func (v val) unpack(axis, n int) []val {
	return v.run("Unpack", attrs{"axis": axis, "num": n}, v).all(n)
}

func (v val) expand(axis int) val { return v.op("ExpandDims", v, v.int(axis)) }

func (e emitter) einsum(equation string, operands ...val) val {
	return e.opWith("Einsum", attrs{"equation": equation}, operands...)
}

func (v val) zerosLike() val { return v.filledLike("ZerosLike", 0) }
func (v val) onesLike() val  { return v.filledLike("OnesLike", 1) }

// filledLike returns a gradient for v of which every element is x. It reads v only for its shape.
func (v val) filledLike(op string, x float64) val {
	if v.dtype() == tensor.Resource {
		dtype, _ := v.content()
		if dtype == tensor.Invalid {
			v.b.Fail(status.Invalidf("the type of the variable behind a resource handle is not known"))
		}
		return v.op("Fill", v.contentShape(), v.int(int(x)).cast(dtype))
	}
	if p := v.partial(); p.Ranked && len(p.Dims) == 0 && (v.dtype().IsFloat() || v.dtype().IsComplex()) {
		return v.number(x) // a graph then need not compute a loss to find its gradients
	}
	if _, gone := v.Value.(*outline); !gone {
		return v.op(op, v)
	}
	return v.op("Fill", v.shape(), v.number(x))
}
