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

// logger prints each op, and runs it on the CPU. Its values are plain tensors.
type logger struct{}

func (logger) CopyIn(t *runnel.Tensor) (extend.Value, error)  { return t, nil }
func (logger) CopyOut(v extend.Value) (*runnel.Tensor, error) { return v.(*runnel.Tensor), nil }

func (logger) Execute(ctx context.Context, call *extend.Call) (values []extend.Value, err error) {
	var inputs []*runnel.Tensor
	for _, input := range call.Inputs {
		inputs = append(inputs, input.(*runnel.Tensor))
	}
	outputs, err := call.Run(ctx, inputs...)
	fmt.Println(call.Op, inputs, outputs)
	for _, output := range outputs {
		values = append(values, output)
	}
	return values, err
}

func ExampleRegisterDevice() {
	const name = "/job:localhost/replica:0/task:0/device:LOGGER:0"
	c := must(tf.NewContext(nil))
	if err := extend.RegisterDevice(c, name, logger{}); err != nil {
		log.Fatal(err)
	}
	s := op.NewEagerScope(context.Background(), c)
	x := op.Neg(s.WithDevice(name), op.Const(s, []int32{1, 2}))
	op.Square(s, x) // it follows its input
	// Output:
	// Neg [int32[2]{1 2}] [int32[2]{-1 -2}]
	// Square [int32[2]{-1 -2}] [int32[2]{1 4}]
}

func ExampleRegisterParallelDevice() {
	const both = "/job:localhost/replica:0/task:0/device:PARALLEL:0"
	c := must(tf.NewContext(&tf.ContextOptions{CPUs: 2}))
	if err := extend.RegisterParallelDevice(c, both, "CPU:0", "CPU:1"); err != nil {
		log.Fatal(err)
	}
	s := op.NewEagerScope(context.Background(), c)
	x := extend.Pack(s.WithDevice(both), op.Const(s, float32(1)), op.Const(s, float32(2)))
	y := op.Mul(s, x, op.Const(s, float32(10)))
	parts := extend.Unpack(s, y, 2)
	fmt.Println(must(parts[0].Tensor()).Value(), must(parts[1].Tensor()).Value())
	// Output: 10 20
}
