// Parallel fits a line on two devices, each of which sees half of the batch, and again on one
// device that sees it all. Averaging the gradients across the devices makes the two agree.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const (
	both         = "/job:localhost/replica:0/task:0/device:PARALLEL:0"
	steps        = 200
	learningRate = float32(0.3)
)

func main() {
	alone, replicas, err := train()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("one device: %.4f\n", alone)
	for i, weights := range replicas {
		fmt.Printf("replica %d:  %.4f\n", i, weights)
	}
}

// train returns the weights that one device finds, and those of each of the two replicas.
func train() (alone [][]float32, replicas [][][]float32, err error) {
	c, err := tf.NewContext(&tf.ContextOptions{CPUs: 2})
	if err != nil {
		return nil, nil, err
	}
	defer c.Close()
	if err := extend.RegisterParallelDevice(c, both, "CPU:0", "CPU:1"); err != nil {
		return nil, nil, err
	}
	s := op.NewEagerScope(context.Background(), c)
	x, y := batch(16)
	newWeights := func() *op.Variable { return op.NewVariable(s, "weights", op.Const(s, [][]float32{{0}, {0}, {0}})) }

	single := newWeights()
	fit(s, single.Handle(), op.Const(s, x), op.Const(s, y), 1)

	// A variable of the parallel device is one for each replica, packed.
	left, right, p := newWeights(), newWeights(), s.WithDevice(both)
	halves := func(rows [][]float32) tf.Output {
		return extend.Pack(p, op.Const(s, rows[:len(rows)/2]), op.Const(s, rows[len(rows)/2:]))
	}
	fit(p, extend.Pack(p, left.Handle(), right.Handle()), halves(x), halves(y), 2)

	var found [][][]float32
	for _, v := range []*op.Variable{single, left, right} {
		value, err := v.Read(s).Tensor()
		if err != nil {
			return nil, nil, fmt.Errorf("%w (%w)", s.Err(), err)
		}
		found = append(found, value.Value().([][]float32))
	}
	return found[0], found[1:], nil
}

// fit descends the mean squared error. It is the same code for any number of replicas.
func fit(s *op.Scope, weights, x, y tf.Output, replicas int32) {
	step := op.NewFunction("step", func(s *op.Scope, batch []tf.Output) []tf.Output {
		tape := op.NewTape(s, weights)
		t := tape.Scope()
		predicted := op.MatMul(t, batch[0], op.ReadVariableOp(t, weights, tf.Float))
		loss := op.Mean(t, op.SquaredDifference(t, predicted, batch[1]), op.Const(t, []int32{0, 1}))
		gradient := tape.Gradients(s, []tf.Output{loss}, []tf.Output{weights})[0]

		key := op.Const(s, int32(1))
		mean := op.CollectiveReduceV2(s, gradient, op.Const(s, replicas), key, key, nil, "Add", "Div")
		op.ResourceApplyGradientDescent(s, weights, op.Const(s, learningRate), mean)
		return []tf.Output{loss}
	})
	for range steps {
		step.Call(s, x, y)
	}
}

// batch returns points that lie near y = 2a - 3b + 0.5, with the inputs a, b and 1.
func batch(size int) (x, y [][]float32) {
	for i := range size {
		a, b, noise := math.Sin(float64(i)), math.Cos(float64(3*i)), 0.1*math.Sin(float64(7*i))
		x = append(x, []float32{float32(a), float32(b), 1})
		y = append(y, []float32{float32(2*a - 3*b + 0.5 + noise)})
	}
	return x, y
}
