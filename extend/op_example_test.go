package extend_test

import (
	"context"
	"fmt"
	"log"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

var cube = extend.Op{
	Name: "Cube", Inputs: []string{"x: float"}, Outputs: []string{"y: float"},
	Shape: func(_ extend.Attrs, in [][]int64) ([][]int64, error) { return in, nil },
	Kernel: func(_ context.Context, _ extend.Attrs, in []*runnel.Tensor) ([]*runnel.Tensor, error) {
		xs, err := runnel.Data[float32](in[0])
		ys := make([]float32, len(xs))
		for i, x := range xs {
			ys[i] = x * x * x
		}
		return []*runnel.Tensor{runnel.FromSlice(ys, in[0].Shape()...)}, err
	},
	Gradient: func(s *op.Scope, _ extend.Attrs, in, _, upstream []tf.Output) []tf.Output {
		slope := op.Mul(s, op.Const(s, float32(3)), op.Square(s, in[0]))
		return []tf.Output{op.Mul(s, upstream[0], slope)}
	},
}

func ExampleRegisterOp() {
	if err := extend.RegisterOp(cube); err != nil {
		log.Fatal(err)
	}
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	x := op.Const(s, []float32{1, 2})
	tape := op.NewTape(s, x)
	y := tape.Scope().AddOperation(tf.OpSpec{Type: "Cube", Input: []tf.Input{x}}).Output(0)
	slopes := tape.Gradients(s, []tf.Output{y}, []tf.Output{x})
	fmt.Println(must(y.Tensor()).Value(), must(slopes[0].Tensor()).Value())
	// Output: [1 8] [3 12]
}
