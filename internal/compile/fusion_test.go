package compile_test

import (
	"math"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

var (
	rows   = tensor.Shape{batch, 6}
	tokens = tensor.Shape{batch, 5, 6}
	images = tensor.Shape{batch, 9, 8, 6}
)

func TestSimplify(t *testing.T) {
	checkRewrites(t, []rewrite{
		{"constants fold", rows, func(b *builder, x value) value {
			return b.Op("FloorMod", x, b.Op("Exp", b.Op("Identity", b.Weights(6))))
		}, "FloorMod"},
		{"a size beside a product is left to the run", images, func(b *builder, x value) value {
			return b.Op("Reshape", x, b.Op("Pack", b.Op("Mul", dim(b, x, 0), dim(b, x, 1)), b.Int(-1)))
		}, "_Sizes; Pack; Reshape"},
		{"a flatten needs no shape", images, func(b *builder, x value) value {
			return b.Op("Reshape", x, b.Op("Pack", dim(b, x, 0), b.Int(-1)))
		}, "Reshape"},
		{"sizes come from the feed", rows, func(b *builder, x value) value {
			return b.Op("Fill", b.Op("Pack", dim(b, b.Op("Exp", x), 0), b.Int(2)), b.Float(3))
		}, "_Sizes; Fill"},
		{"reshapes cancel", tokens, func(b *builder, x value) value {
			return b.Op("Sin", b.Op("Reshape", b.Op("ExpandDims", x, b.Int(1)), b.Op("Shape", x)))
		}, "Sin"},
		{"a reshape that may fail stays", rows, func(b *builder, x value) value {
			return b.Op("Reshape", b.Op("Reshape", x, b.Ints(6)), b.Ints(-1, 6))
		}, "error: INVALID_ARGUMENT"},
		{"transposes merge", images, func(b *builder, x value) value {
			return b.Op("Sin", b.Op("Transpose", b.Op("Transpose", x, b.Ints(0, 3, 1, 2)), b.Ints(0, 2, 3, 1)))
		}, "Sin"},
		{"a product absorbs a transpose", tokens, func(b *builder, x value) value {
			return b.Op("BatchMatMulV2", x, b.Op("Transpose", x, b.Ints(0, 2, 1)))
		}, "BatchMatMulV2"},
		{"a constant condition picks its branch", rows, func(b *builder, x value) value {
			branch := func(op string) any {
				return b.Function([]value{x}, func(b *builder, args []value) []value { return []value{b.Op(op, args[0])} })
			}
			return b.With("If", attrs{"then_branch": branch("Sin"), "else_branch": branch("Cos"), "Tout": []tensor.DType{tensor.Float32}},
				b.Op("Equal", b.Op("Rank", x), b.Int(3)), x)
		}, "Cos"},
		{"a constant predicate prunes a v1 branch", rows, func(b *builder, x value) value {
			training := b.With("PlaceholderWithDefault", attrs{"shape": tensor.Ranked()}, b.Const(tensor.Scalar(false)))
			sides, pivots := b.Multi("Switch", nil, x, training), b.Multi("Switch", nil, training, training)
			weights := b.Weights(6, 4).After(b.Op("Identity", pivots[0]))
			return b.Op("Merge", b.Op("MatMul", sides[0], weights), b.Op("Sin", sides[1]))
		}, "_Dense 6x4"},
		{"an assertion runs though nothing uses it", rows, func(b *builder, x value) value {
			return b.Op("Identity", x).After(b.Op("Assert", b.Op("Less", dim(b, x, 0), b.Int(2)), x))
		}, "error: INVALID_ARGUMENT"},
	})
}

func TestProducts(t *testing.T) {
	checkRewrites(t, []rewrite{
		{"bias and activation", rows, func(b *builder, x value) value {
			return b.Op("Relu", b.Op("BiasAdd", b.Op("MatMul", x, b.Weights(6, 7)), b.Weights(7)))
		}, "_Dense 6x7 +bias +relu"},
		{"a scale after an activation stays", rows, func(b *builder, x value) value {
			return b.Op("Mul", b.Op("Tanh", b.With("MatMul", attrs{"transpose_b": true}, x, b.Weights(7, 6))), b.Weights(7))
		}, "_Dense 6x7 +tanh; Mul"},
		{"a scale after a residual stays", rows, func(b *builder, x value) value {
			return b.Op("Mul", b.Op("AddV2", x, b.Op("MatMul", x, b.Weights(6, 6))), b.Float(2))
		}, "_Dense 6x6 +residual; Mul"},
		{"a product with two users keeps its value", rows, func(b *builder, x value) value {
			y := b.Op("MatMul", x, b.Weights(6, 6))
			return b.Op("Atan2", y, b.Op("Relu", y))
		}, "_Dense 6x6; Relu; Atan2"},
		{"a bias that varies by row stays", tokens, func(b *builder, x value) value {
			return b.Op("AddV2", b.Op("BatchMatMulV2", x, b.Weights(6, 5)), b.Weights(5, 1))
		}, "_Dense 6x5; AddV2"},
		{"tensordot over two free sizes", tensor.Shape{batch, batch - 1, 6}, func(b *builder, x value) value {
			flat := b.Op("Reshape", x, b.Op("Pack", b.Op("Mul", dim(b, x, 0), dim(b, x, 1)), b.Int(6)))
			y := b.Op("Reshape", b.Op("MatMul", flat, b.Weights(6, 8)), b.Op("Pack", dim(b, x, 0), dim(b, x, 1), b.Int(2), b.Int(4)))
			return b.Op("Sub", y, b.Weights(2, 4))
		}, "_Dense 6x8 +bias"},
		{"einsums", tokens, func(b *builder, x value) value {
			heads := b.Op("AddV2", einsum(b, "abc,cde->abde", x, b.Weights(6, 2, 4)), b.Weights(4))
			return b.Op("RealDiv", einsum(b, "abcd,ecd->abe", heads, b.Weights(3, 2, 4)), b.Float(4))
		}, "_Dense 6x8 +bias; _Dense 8x3 +scale"},
		{"weights of the wrong size", rows, func(b *builder, x value) value {
			return b.Op("MatMul", x, b.Weights(5, 7))
		}, "error: INVALID_ARGUMENT"},
	})
}

func TestEmbeddings(t *testing.T) {
	lookUp := func(b *builder, x value, table ...int) value {
		return b.Op("GatherV2", b.Weights(table...), b.Op("ArgMax", x, b.Int(-1)), b.Int(0))
	}
	checkRewrites(t, []rewrite{
		{"packed", rows, func(b *builder, x value) value {
			return b.With("Pack", attrs{"axis": 1}, lookUp(b, x, 6, 6), x, lookUp(b, x, 9, 6))
		}, "ArgMax; ArgMax; _Embeddings Pack of 3"},
		{"sequences joined end to end", tokens, func(b *builder, x value) value {
			return b.Op("ConcatV2", x, lookUp(b, x, 6, 6), lookUp(b, x, 7, 6), b.Int(-2))
		}, "ArgMax; ArgMax; _Embeddings ConcatV2 of 3"},
		{"joined inside a table's row", rows, func(b *builder, x value) value {
			return b.Op("ConcatV2", lookUp(b, x, 6, 2, 3), lookUp(b, x, 6, 2, 1), b.Int(2))
		}, "ArgMax; GatherV2; ArgMax; GatherV2; ConcatV2"},
		{"an index out of range", tokens, func(b *builder, x value) value {
			return b.Op("ConcatV2", lookUp(b, x, 1, 2), lookUp(b, x, 6, 3), b.Int(2))
		}, "error: INVALID_ARGUMENT"},
	})
}

func TestConvolutions(t *testing.T) {
	batchNorm := func(b *builder, x value, channels int) value {
		variance := b.Op("Exp", b.Weights(channels))
		return b.With("FusedBatchNormV3", attrs{"is_training": false}, x, b.Weights(channels), b.Weights(channels), b.Weights(channels), variance)
	}
	pool := attrs{"padding": "VALID", "ksize": []int{1, 3, 3, 1}, "strides": []int{1, 2, 2, 1}}
	checkRewrites(t, []rewrite{
		{"padding, batch norm and two clamps", images, func(b *builder, x value) value {
			y := batchNorm(b, b.Op("BiasAdd", conv(b, padImage(b, x), "VALID", 2, 3, 3, 6, 5), b.Weights(5)), 5)
			return b.Op("Minimum", b.Op("Relu", y), b.Float(6))
		}, "_Conv 3x3/2 6>5 +scale +bias +relu6"},
		{"padding before SAME stays", images, func(b *builder, x value) value {
			return conv(b, padImage(b, x), "SAME", 1, 3, 3, 3, 4)
		}, "Pad; _Conv 3x3 6>4"},
		{"a residual at any image size", tensor.Shape{batch, batch - 1, batch - 2, 6}, func(b *builder, x value) value {
			return b.Op("Relu", b.Op("AddV2", conv(b, x, "SAME", 1, 3, 3, 6, 6), x))
		}, "_Conv 3x3 6>6 +residual +relu"},
		{"transposed", images, func(b *builder, x value) value {
			sizes := b.Op("Pack", dim(b, x, 0), b.Int(18), b.Int(15), b.Int(4))
			y := b.With("Conv2DBackpropInput", attrs{"padding": "SAME", "strides": []int{1, 2, 2, 1}}, sizes, b.Weights(3, 3, 4, 6), x)
			return b.Op("LeakyRelu", b.Op("BiasAdd", y, b.Weights(4)))
		}, "_Sizes; _ConvTranspose 3x3/2 6>4 +bias +leaky_relu"},
		{"one-dimensional", tokens, func(b *builder, x value) value {
			y := b.With("Squeeze", attrs{"squeeze_dims": []int{1}}, conv(b, b.Op("ExpandDims", x, b.Int(1)), "SAME", 1, 1, 3, 6, 6))
			return b.Op("Relu", b.Op("AddV2", b.Op("BiasAdd", y, b.Weights(6)), x))
		}, "Reshape; _Conv 1x3 6>6 +bias +residual +relu; Reshape"},
		{"dilated by moving space to the batch", images, func(b *builder, x value) value {
			matrix := func(values ...int32) value { return b.Const(tensor.Of(values, 2, 2)) }
			parts := b.Op("SpaceToBatchND", x, b.Ints(2, 3), matrix(2, 3, 3, 4))
			return b.Op("Relu", b.Op("BatchToSpaceND", conv(b, parts, "VALID", 1, 3, 3, 6, 4), b.Ints(2, 3), matrix(0, 1, 0, 1)))
		}, "_Conv 3x3 6>4 +relu"},
		{"inverted residual", images, func(b *builder, x value) value {
			wide := b.Op("Relu6", depthwise(b, b.Op("Relu6", conv(b, x, "SAME", 1, 1, 1, 6, 20)), 20))
			return b.Op("AddV2", x, conv(b, wide, "VALID", 1, 1, 1, 20, 6))
		}, "_ConvBlock 1x1 6>20 +relu6, 3x3 20>20 +relu6, 1x1 20>6 +residual"},
		{"squeeze and excite", images, func(b *builder, x value) value {
			wide := depthwise(b, conv(b, x, "SAME", 1, 1, 1, 6, 20), 20)
			gate := b.Op("Sigmoid", conv(b, mean(b, wide, 1, 2), "SAME", 1, 1, 1, 20, 20))
			return conv(b, b.Op("Mul", gate, wide), "SAME", 1, 1, 1, 20, 3)
		}, "_ConvBlock 1x1 6>20, 3x3 20>20 +means; Reshape; _Conv 1x1 20>20 +sigmoid; _Conv 1x1 20>3 scaled"},
		{"a pool pads what a ReLU passed", images, func(b *builder, x value) value {
			return b.With("MaxPool", pool, padImage(b, b.Op("Relu", x)))
		}, "Relu; MaxPool"},
		{"a pool keeps other padding", images, func(b *builder, x value) value {
			return b.With("MaxPool", pool, padImage(b, x))
		}, "Pad; MaxPool"},
		{"a lone batch norm is one pass", images, func(b *builder, x value) value {
			return b.Op("Relu", batchNorm(b, x, 6))
		}, "_Elementwise Mul AddV2 relu"},
	})
}

func TestActivations(t *testing.T) {
	checkRewrites(t, []rewrite{
		{"swish", rows, func(b *builder, x value) value {
			return b.Op("Mul", b.Op("Sigmoid", b.Op("Mul", b.Float(1), x)), x)
		}, "_Elementwise swish"},
		{"swish with another slope", rows, func(b *builder, x value) value {
			return b.Op("Mul", b.Op("Sigmoid", b.Op("Mul", b.Float(1.001), x)), x)
		}, "_Elementwise Mul sigmoid Mul"},
		{"hard swish", rows, func(b *builder, x value) value {
			return b.Op("RealDiv", b.Op("Mul", x, b.Op("Relu6", b.Op("AddV2", x, b.Float(3)))), b.Float(6))
		}, "_Elementwise hard_swish"},
		{"gelu by erf, of a scaled input", rows, func(b *builder, x value) value {
			x = b.Op("Mul", x, b.Float(3))
			cdf := b.Op("AddV2", b.Float(1), b.Op("Erf", b.Op("RealDiv", x, b.Float(math.Sqrt2))))
			return b.Op("Mul", b.Op("Mul", b.Float(0.5), x), cdf)
		}, "_Elementwise Mul gelu"},
		{"gelu by tanh", rows, func(b *builder, x value) value {
			x = b.Op("MatMul", x, b.Weights(6, 4))
			inner := b.Op("Mul", b.Float(0.7978845608), b.Op("AddV2", x, b.Op("Mul", b.Float(0.044715), b.Op("Pow", x, b.Float(3)))))
			return b.Op("Mul", x, b.Op("Mul", b.Float(0.5), b.Op("AddV2", b.Float(1), b.Op("Tanh", inner))))
		}, "_Dense 6x4 +gelu_tanh"},
		{"a tree over many blocks", tensor.Shape{batch, 900, 7}, func(b *builder, x value) value {
			left := b.Op("Sub", b.Weights(7), b.Op("Exp", x))
			return b.Op("RealDiv", left, b.Op("AddV2", b.Op("Square", b.Op("Sin", x)), b.Float(1)))
		}, "Sin; _Elementwise Exp Sub Square AddV2 RealDiv"},
	})
}

func TestLayerNorm(t *testing.T) {
	checkRewrites(t, []rewrite{
		{"multiplied out", tokens, func(b *builder, x value) value {
			m := mean(b, x, 2)
			variance := mean(b, b.Op("SquaredDifference", x, b.Op("StopGradient", m)), 2)
			scale := b.Op("Mul", b.Op("Rsqrt", b.Op("AddV2", variance, b.Float(1e-3))), b.Weights(6))
			return b.Op("AddV2", b.Op("Mul", x, scale), b.Op("Sub", b.Weights(1, 1, 6), b.Op("Mul", m, scale)))
		}, "_LayerNorm [6] +scale +bias"},
		{"by division", rows, func(b *builder, x value) value {
			centred := b.Op("Sub", x, mean(b, x, -1))
			deviation := b.Op("Sqrt", b.Op("AddV2", mean(b, b.Op("Square", centred), -1), b.Float(1e-5)))
			return b.Op("AddV2", b.Op("Mul", b.Weights(6), b.Op("RealDiv", centred, deviation)), b.Weights(6))
		}, "_LayerNorm [6] +scale +bias"},
		{"by batch norm", tokens, func(b *builder, x value) value {
			count := b.Op("Mul", dim(b, x, 0), dim(b, x, 1))
			fill := func(v float32) value { return b.Op("Fill", b.Op("Pack", count), b.Float(v)) }
			folded, none := b.Op("Reshape", x, b.Op("Pack", b.Int(1), count, b.Int(6), b.Int(1))), b.Weights(0)
			y := b.With("FusedBatchNormV3", attrs{"data_format": "NCHW", "epsilon": 1e-3}, folded, fill(1), fill(0), none, none)
			return b.Op("Mul", b.Op("Reshape", y, b.Op("Shape", x)), b.Weights(6))
		}, "_LayerNorm [6] +scale"},
		{"over another axis", tokens, func(b *builder, x value) value {
			centred := b.Op("Sub", x, mean(b, x, 1))
			return b.Op("Mul", centred, b.Op("Rsqrt", mean(b, b.Op("Square", centred), 1)))
		}, "Mean; Sub; Square; Mean; Rsqrt; Mul"},
		{"with the wrong variance", rows, func(b *builder, x value) value {
			return b.Op("Mul", b.Op("Sub", x, mean(b, x, 1)), b.Op("Rsqrt", mean(b, b.Op("Square", x), 1)))
		}, "Mean; Sub; Square; Mean; Rsqrt; Mul"},
	})
}

func TestAttention(t *testing.T) {
	heads := tensor.Shape{batch, 5, 2, 4}
	checkRewrites(t, []rewrite{
		{"einsums with the keys first", heads, func(b *builder, x value) value {
			scores := einsum(b, "aecd,abcd->acbe", b.Op("Sin", x), b.Op("Mul", x, b.Float(0.5)))
			return einsum(b, "acbe,aecd->abcd", b.Op("Softmax", b.Op("AddV2", scores, b.Weights(5, 5))), b.Op("Cos", x))
		}, "Sin; Cos; _Attention"},
		{"products and transposes, with a padding mask", heads, func(b *builder, x value) value {
			swap := func(v value) value { return b.Op("Transpose", v, b.Ints(0, 2, 1, 3)) }
			scores := b.Op("BatchMatMulV2", swap(x), b.Op("Transpose", b.Op("Sin", x), b.Ints(0, 2, 3, 1)))
			mask := b.Op("Reshape", mean(b, x, 2, 3), b.Ints(-1, 1, 1, 5))
			weights := b.Op("Softmax", b.Op("AddV2", b.Op("AddV2", mask, b.Op("RealDiv", scores, b.Float(2))), b.Float(1e-9)))
			return swap(b.Op("BatchMatMulV2", weights, swap(b.Op("Cos", x))))
		}, "Sin; Mean; Reshape; Cos; _Attention"},
		{"one head", tokens, func(b *builder, x value) value {
			return b.Op("BatchMatMulV2", b.Op("Softmax", b.With("BatchMatMulV2", attrs{"adj_y": true}, x, b.Op("Sin", x))), x)
		}, "Sin; _Attention"},
		{"summed over the queries", tokens, func(b *builder, x value) value {
			weights := b.Op("Softmax", b.With("BatchMatMulV2", attrs{"adj_y": true}, x, b.Op("Sin", x)))
			return b.With("BatchMatMulV2", attrs{"adj_x": true}, weights, x)
		}, "Sin; BatchMatMulV2; Softmax; BatchMatMulV2"},
	})
}
