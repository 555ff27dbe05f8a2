package extend

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/parallel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// RegisterParallelDevice adds to c, under a full name, a device that runs each op at once on every
// underlying device. Its tensors have a component on each of those, and other tensors are broadcast.
// A tensor leaves it only through [Unpack]. If one component fails, the others are cancelled.
func RegisterParallelDevice(c *tf.Context, name string, underlying ...string) error {
	engine, err := (*binding.Context)(c).Open()
	if err != nil {
		return binding.Error(err)
	}
	device, err := parallel.New(engine, name, underlying)
	if err == nil {
		_, err = engine.RegisterDevice(name, device)
	}
	return binding.Error(err)
}

// Pack makes one tensor of components that lie elsewhere, on the device of the eager scope s:
// a parallel device or a [Packer]. The handles of variables, packed, are the handle of one variable there.
func Pack(s *op.Scope, components ...tf.Output) tf.Output {
	return s.AddOperation(tf.OpSpec{Type: parallel.PackOp, Input: []tf.Input{tf.OutputList(components)}}).Output(0)
}

// maxComponents is the most tensors in a list argument of an op.
const maxComponents = 1 << 20

// Unpack returns the components of a tensor, which must have count of them.
// If s fails they are zero Outputs, or none if no tensor could have that many.
func Unpack(s *op.Scope, packed tf.Output, count int) []tf.Output {
	unpacked := s.AddOperation(tf.OpSpec{Type: parallel.UnpackOp, Input: []tf.Input{packed}, Attrs: Attrs{"num_replicas": count}})
	if unpacked == nil && (count < 0 || count > maxComponents) {
		return nil
	}
	components := make([]tf.Output, count)
	for i := range components {
		components[i] = unpacked.Output(i)
	}
	return components
}
