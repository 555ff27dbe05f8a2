package grad

import (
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
func (e emitter) int(n int) val                 { return e.constant(tensor.Scalar(int32(n))) }

func (e emitter) addN(terms ...val) val {
	switch len(terms) {
	case 0:
		return e.wrap(nil)
	case 1:
		return terms[0]
	}
	return e.op("AddN", terms...)
}

func (e emitter) concat(axis int, parts ...val) val {
	return e.op("ConcatV2", append(parts[:len(parts):len(parts)], e.int(axis))...)
}

func (v val) cast(dtype tensor.DType) val {
	if v.dtype() == dtype {
		return v
	}
	return v.opWith("Cast", attrs{"DstT": dtype}, v)
}

func (v val) gather(indices val) val { return v.op("GatherV2", v, indices, v.int(0)) }
func (v val) at(i int) val           { return v.gather(v.int(i)) }
func (v val) zerosLike() val         { return v.op("ZerosLike", v) }
func (v val) onesLike() val          { return v.op("OnesLike", v) }
