package compile_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

var floatElements = attrs{"element_dtype": tensor.Float32}

// scan runs a cell over the first axis of x, [5, batch, 6], through lists, as Keras does.
func scan(b *builder, x value, trips int32, states int, cell func(b *builder, x value, state []value) []value) value {
	zeros := b.Op("Fill", b.Op("Pack", dim(b, x, 1), b.Int(4)), b.Float(0))
	start := []value{b.Op("TensorListFromTensor", x, b.Ints(-1, 6)), b.With("TensorListReserve", floatElements, b.Ints(-1, 4), b.Int(5))}
	for range states {
		start = append(start, zeros)
	}
	end := b.Repeat(b.Int(trips), start, func(b *builder, trip value, carried []value) []value {
		state := cell(b, b.With("TensorListGetItem", floatElements, carried[0], trip, b.Ints(-1, 6)), carried[2:])
		return append([]value{carried[0], b.Op("TensorListSetItem", carried[1], trip, state[0])}, state...)
	})
	return b.With("TensorListStack", floatElements, end[1], b.Ints(-1, 4))
}

func simpleCell(b *builder, x value, state []value) []value {
	input := b.Op("BiasAdd", b.Op("MatMul", x, b.Weights(6, 4)), b.Weights(4))
	return []value{b.Op("Tanh", b.Op("AddV2", input, b.Op("MatMul", state[0], b.Weights(4, 4))))}
}

func TestLoops(t *testing.T) {
	steps := tensor.Shape{5, batch, 6}
	const simplePlan = "_Sizes; Fill; _Dense 6x4 +bias; _Sizes; _Rows; While; _Row; _Dense 4x4 +residual +tanh; _SetRow"
	checkRewrites(t, []rewrite{
		{"a simple cell", steps, func(b *builder, x value) value { return scan(b, x, 5, 1, simpleCell) }, simplePlan},
		{"rows that are never set are zero", steps, func(b *builder, x value) value { return scan(b, x, 3, 1, simpleCell) }, simplePlan},
		{"a trip too many", steps, func(b *builder, x value) value { return scan(b, x, 6, 1, simpleCell) }, "error: INVALID_ARGUMENT"},
		{"an LSTM", steps, func(b *builder, x value) value {
			return scan(b, x, 5, 2, func(b *builder, x value, state []value) []value {
				sum := b.Op("AddV2", b.Op("MatMul", state[0], b.Weights(4, 16)), b.Op("MatMul", x, b.Weights(6, 16)))
				gates := b.Multi("Split", attrs{"num_split": 4}, b.Int(1), sum)
				gate := func(i int) value { return b.Op("Sigmoid", gates[i]) }
				cell := b.Op("AddV2", b.Op("Mul", b.Op("Tanh", gates[2]), gate(0)), b.Op("Mul", gate(1), state[1]))
				return []value{b.Op("Mul", gate(3), b.Op("Tanh", cell)), cell}
			})
		}, "_Sizes; Fill; _Dense 6x16; _Sizes; _Rows; While; _Row; _Dense 4x16 +residual; _LSTMCell; _SetRow"},
		{"invariants move out and unread values go", rows, func(b *builder, x value) value {
			return b.Repeat(b.Int(3), []value{x, x, x}, func(b *builder, _ value, carried []value) []value {
				return []value{b.Op("Atan2", carried[0], b.Op("Exp", carried[1])), carried[1], b.Op("Cos", carried[2])}
			})[0]
		}, "Exp; While; Atan2"},
		{"values swap places", rows, func(b *builder, x value) value {
			end := b.Repeat(b.Int(5), []value{x, b.Op("Sin", x), b.Op("Cos", x)}, func(b *builder, _ value, carried []value) []value {
				return []value{carried[1], carried[2], b.Op("Sub", carried[0], carried[1])}
			})
			return b.Op("Pack", end...)
		}, "Sin; Cos; While; Sub; Pack"},
		{"a counter outlives its trip", rows, func(b *builder, x value) value {
			end := b.Repeat(b.Op("AddV2", dim(b, x, 0), b.Int(-1)), []value{b.Int(7), b.Int(8)}, func(_ *builder, trip value, carried []value) []value {
				return []value{trip, carried[0]}
			})
			return b.Op("Pack", end...)
		}, "_Sizes; AddV2; While; Pack"},
		{"a limit that changes is no count", rows, func(b *builder, x value) value {
			start := []value{b.Int(0), dim(b, x, 1)}
			return b.With("While", attrs{
				"cond": b.Function(start, func(b *builder, args []value) []value { return []value{b.Op("Less", args...)} }),
				"body": b.Function(start, func(b *builder, args []value) []value {
					return []value{b.Op("AddV2", args[0], b.Int(1)), b.Op("Sub", args[1], args[0])}
				}),
			}, start...)
		}, "While; Less; AddV2; Sub"},
		{"a shape grows", rows, func(b *builder, x value) value {
			grown := b.Repeat(b.Int(3), []value{x}, func(b *builder, _ value, carried []value) []value {
				return []value{b.Op("ConcatV2", carried[0], carried[0], b.Int(1))}
			})
			return b.Op("Shape", grown[0])
		}, "While; ConcatV2; Shape"},
	})
}
