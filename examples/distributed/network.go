package main

import (
	"math"
	"math/rand/v2"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/examples/internal/digits"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const pixels, hiddenUnits = digits.Side * digits.Side, 128

// network is two dense layers.
type network struct{ hidden, output dense }

type dense struct{ kernel, bias *op.Variable }

func newNetwork(s *op.Scope) network {
	random := rand.New(rand.NewPCG(1, 0))
	layer := func(name string, inputs, outputs int64) dense {
		weights := make([]float32, inputs*outputs)
		for i := range weights {
			weights[i] = float32(random.NormFloat64() * math.Sqrt(2/float64(inputs)))
		}
		return dense{
			op.NewVariable(s, name+"/kernel", op.Const(s, runnel.FromSlice(weights, inputs, outputs))),
			op.NewVariable(s, name+"/bias", op.Const(s, make([]float32, outputs))),
		}
	}
	return network{layer("hidden", pixels, hiddenUnits), layer("output", hiddenUnits, digits.Classes)}
}

func (n network) variables() []*op.Variable {
	return []*op.Variable{n.hidden.kernel, n.hidden.bias, n.output.kernel, n.output.bias}
}

func (n network) logits(s *op.Scope, images tf.Output) tf.Output {
	x := op.Reshape(s, images, op.Const(s, []int32{-1, pixels}))
	return n.output.apply(s, op.Relu(s, n.hidden.apply(s, x)))
}

func (d dense) apply(s *op.Scope, x tf.Output) tf.Output {
	return op.BiasAdd(s, op.MatMul(s, x, d.kernel.Read(s)), d.bias.Read(s))
}
