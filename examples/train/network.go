package main

import (
	"math"
	"math/rand/v2"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/examples/internal/digits"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// features is how many values the last convolution leaves of an image.
const features = 3 * 3 * 64

// network is three 3×3 convolutions and a dense layer.
type network struct {
	conv1, conv2, conv3, dense layer
	variables                  []*op.Variable
}

type layer struct{ kernel, bias *op.Variable }

func newNetwork(s *op.Scope, random *rand.Rand) *network {
	n := new(network)
	add := func(name string, shape ...int64) layer {
		inputs, outputs := int64(1), shape[len(shape)-1]
		for _, size := range shape[:len(shape)-1] {
			inputs *= size
		}
		weights := make([]float32, inputs*outputs)
		for i := range weights {
			weights[i] = float32(random.NormFloat64() * math.Sqrt(2/float64(inputs)))
		}
		kernel := op.NewVariable(s, name+"/kernel", op.Const(s, runnel.FromSlice(weights, shape...)))
		bias := op.NewVariable(s, name+"/bias", op.Const(s, make([]float32, outputs)))
		n.variables = append(n.variables, kernel, bias)
		return layer{kernel, bias}
	}
	n.conv1, n.conv2, n.conv3 = add("conv1", 3, 3, 1, 16), add("conv2", 3, 3, 16, 32), add("conv3", 3, 3, 32, 64)
	n.dense = add("dense", features, digits.Classes)
	return n
}

// logits is the forward pass. The same code runs eagerly, under a tape, or in a trace: that depends on the scope.
func (n *network) logits(s *op.Scope, images tf.Output) tf.Output {
	x := halve(s, n.conv1.convolve(s, images))
	x = halve(s, n.conv2.convolve(s, x))
	x = op.Reshape(s, n.conv3.convolve(s, x), op.Const(s, []int32{-1, features}))
	return op.BiasAdd(s, op.MatMul(s, x, n.dense.kernel.Read(s)), n.dense.bias.Read(s))
}

func (l layer) convolve(s *op.Scope, x tf.Output) tf.Output {
	return op.Relu(s, op.BiasAdd(s, op.Conv2D(s, x, l.kernel.Read(s), []int64{1, 1, 1, 1}, "VALID"), l.bias.Read(s)))
}

func halve(s *op.Scope, x tf.Output) tf.Output {
	window := []int64{1, 2, 2, 1}
	return op.MaxPool(s, x, window, window, "VALID")
}
