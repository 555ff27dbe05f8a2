package compile_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// randomGraph wires layers that keep an image's shape, so that any value can feed any layer and patterns overlap.
func randomGraph(b *builder, x value, seed uint64) []value {
	random := rand.New(rand.NewPCG(seed, 0))
	values := []value{x}
	pick := func() value { return values[max(len(values)-1-int(random.ExpFloat64()*1.2), 0)] }
	operand := func() value {
		return b.Weights([][]int{{}, {4}, {1, 1, 1, 4}, {4, 1}, {4, 4}}[random.IntN(5)]...)
	}
	oneOf := func(names ...string) string { return names[random.IntN(len(names))] }
	layers := []func() value{
		func() value { return conv(b, pick(), "SAME", 1, 1, 1, 4, 4) },
		func() value { return b.Op("Tanh", conv(b, padImage(b, pick()), "VALID", 1, 4, 2, 2, 4)) },
		func() value { return depthwise(b, pick(), 4) },
		func() value { return b.Op("BatchMatMulV2", pick(), b.Weights(4, 4)) },
		func() value {
			v := pick()
			return b.Op("Reshape", b.Op("MatMul", b.Op("Reshape", v, b.Ints(-1, 4)), b.Weights(4, 4)), b.Op("Shape", v))
		},
		func() value { return b.Op(oneOf("AddV2", "Sub", "Mul", "Maximum"), pick(), operand()) },
		func() value { return b.Op(oneOf("AddV2", "Sub", "Mul"), operand(), pick()) },
		func() value { return b.Op(oneOf("AddV2", "Sub", "Minimum", "AddN"), pick(), pick()) },
		func() value {
			return b.Op(oneOf("Relu", "Relu6", "Tanh", "Sigmoid", "Neg", "Abs", "Identity", "Softmax"), pick())
		},
		func() value { return b.Op("Mul", pick(), b.Op("Sigmoid", pick())) },
		func() value { return b.Op("Mul", pick(), b.Op("Tanh", mean(b, pick(), 1, 2))) },
		func() value { return b.Op("Sub", pick(), mean(b, pick(), 3)) },
		func() value {
			return b.Op("Transpose", pick(), b.Ints([][]int32{{0, 2, 1, 3}, {0, 1, 3, 2}, {0, 3, 1, 2}}[random.IntN(3)]...))
		},
		func() value {
			scores := b.With("BatchMatMulV2", attrs{"adj_y": random.IntN(2) == 0}, b.Op("Tanh", pick()), b.Op("Tanh", pick()))
			return b.With("BatchMatMulV2", attrs{"adj_y": random.IntN(4) == 0}, b.Op("Softmax", scores), pick())
		},
		func() value {
			return b.Repeat(b.Int(random.Int32N(4)), []value{pick(), pick()}, func(b *builder, _ value, carried []value) []value {
				return []value{b.Op("Sub", b.Op("Tanh", carried[1]), carried[0]), carried[random.IntN(2)]}
			})[random.IntN(2)]
		},
	}
	for range 12 {
		values = append(values, layers[random.IntN(len(layers))]())
	}
	return []value{values[len(values)-1], pick()}
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			newSubject(t, tensor.Shape{batch, 4, 4, 4}, func(b *builder, x value) []value { return randomGraph(b, x, seed) }).agree(2)
		})
	}
}
