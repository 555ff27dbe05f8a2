package train_test

import (
	"math/rand/v2"
	"testing"

	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

// BenchmarkStep is the twin of scripts/time_training.py.
func BenchmarkStep(b *testing.B) {
	for _, model := range []struct {
		name    string
		input   []int64
		kernels [][]int64
	}{
		{"cnn", []int64{64, 28, 28, 1}, [][]int64{{3, 3, 1, 16}, {3, 3, 16, 32}, {7 * 7 * 32, 64}, {64, 10}}},
		{"mlp", []int64{128, 784}, [][]int64{{784, 512}, {512, 256}, {256, 10}}},
	} {
		b.Run(model.name, func(b *testing.B) {
			const batches = 64 // too many to learn by heart at once, which would leave only tiny gradients
			s, random := newScope(b), rand.New(rand.NewPCG(3, 4))
			net := newNetwork(s, model.kernels...)
			step := traced(net.step(train.NewOptimizer(s, train.Adam{}, net...)))
			var data [batches][]tf.Output
			for i := range data {
				data[i] = []tf.Output{op.Const(s, normal(random, 1, model.input...)), op.Const(s, integers(random, 10, model.input[0]))}
			}
			for i := range 3 {
				step(s, data[i])
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				step(s, data[i%batches])
			}
			check(b, s.Err())
		})
	}
}
