// Forward finds the minimum of Rosenbrock's function by Newton's method. Reverse mode gives the
// gradient, and forward mode, run over it with a batch of tangents, gives the Hessian in the same pass.
//
//	go run ./examples/forward
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// rosenbrock is (1-x)² + 100(y-x²)², which is least at (1, 1).
func rosenbrock(s *op.Scope, point tf.Output) tf.Output {
	x := op.GatherV2(s, point, op.Const(s, int32(0)), op.Const(s, int32(0)))
	y := op.GatherV2(s, point, op.Const(s, int32(1)), op.Const(s, int32(0)))
	valley := op.SquaredDifference(s, y, op.Square(s, x))
	return op.AddV2(s, op.SquaredDifference(s, op.Const(s, 1.0), x), op.Mul(s, op.Const(s, 100.0), valley))
}

// slope returns the derivative along one direction. Forward mode needs no tape for it, and keeps no values.
func slope(s *op.Scope, point, direction tf.Output) tf.Output {
	forward := op.NewAccumulator(s, []tf.Output{point}, []tf.Output{direction})
	return forward.Tangent(rosenbrock(forward.Scope(), point))
}

// newtonStep returns the next point. A tangent of the gradient is a Hessian-vector product, so the axes give the Hessian.
func newtonStep(s *op.Scope, point tf.Output) tf.Output {
	axes := op.Const(s, [][]float64{{1, 0}, {0, 1}})
	forward := op.NewBatchAccumulator(s, []tf.Output{point}, []tf.Output{axes})
	tape := op.NewTape(forward.Scope(), point)
	gradients := tape.Gradients(forward.Scope(), []tf.Output{rosenbrock(tape.Scope(), point)}, []tf.Output{point})
	if s.Err() != nil {
		return tf.Output{}
	}
	hessian, column := forward.Tangent(gradients[0]), op.Reshape(s, gradients[0], op.Const(s, []int32{2, 1}))
	return op.Sub(s, point, op.Reshape(s, op.MatrixSolve(s, hessian, column), op.Const(s, []int32{2})))
}

func run(ctx context.Context, out io.Writer) error {
	eager, err := tf.NewContext(nil)
	if err != nil {
		return err
	}
	defer eager.Close()
	s := op.NewEagerScope(ctx, eager)
	show := func(label string, value tf.Output) error {
		tensor, err := value.Tensor()
		if err != nil {
			return errors.Join(s.Err(), err)
		}
		_, err = fmt.Fprintf(out, "%s: %.4f\n", label, tensor.Value())
		return err
	}
	point := op.Const(s, []float64{-1.2, 1})
	err = show("slope along x", slope(s, point, op.Const(s, []float64{1, 0})))
	for step := 1; err == nil && step <= 6; step++ {
		point = newtonStep(s, point)
		err = show(fmt.Sprint("step ", step), point)
	}
	return err
}
