package extend

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Op defines an op. If one of its functions panics, or returns the wrong number, types or shapes
// of results, the operation fails with an error. An error that wraps a [runnel.Code] keeps that code.
type Op struct {
	// Name starts with a capital. It may be that of a TensorFlow op which Runnel lacks;
	// leave the rest of the signature out then.
	Name string
	// Inputs, Outputs and Attrs are written as for TensorFlow's REGISTER_OP:
	// "x: float", "values: N * T", "T: {float, double}", "scale: float = 1.0".
	Inputs, Outputs, Attrs []string
	// Stateful says that the op has effects, or may give other outputs for the same inputs.
	// Any other op may run once for all when its inputs are constants, and not at all if nothing uses it.
	Stateful bool

	// Shape, if set, checks the shapes of the inputs and returns those of the outputs. It runs before
	// Kernel, and also while a graph is built or compiled, when a size may be -1 for unknown.
	// It may return -1 too, for a size that depends on the data.
	Shape func(attrs Attrs, inputs [][]int64) ([][]int64, error)
	// Kernel computes the outputs, which are copied. Many goroutines may call it at once.
	// It must not change the inputs, nor use their memory after it has returned.
	// Where Shape gives a scalar, a vector of one element will do.
	Kernel func(ctx context.Context, attrs Attrs, inputs []*runnel.Tensor) ([]*runnel.Tensor, error)
	// Gradient, if set, is given a gradient for each output, and returns one for each input, or the
	// zero Output for none. It applies ops with s alone. Higher orders and forward mode follow from it.
	Gradient func(s *op.Scope, attrs Attrs, inputs, outputs, upstream []tf.Output) []tf.Output
}

// RegisterOp adds an op to the process. Models that are loaded afterwards may use it, and
// [op.Scope.AddOperation] applies it by name. A name can be registered only once.
func RegisterOp(o Op) error { return binding.Error(o.register()) }

func (o Op) register() error {
	if o.Kernel == nil {
		return status.Invalidf("op %s has no kernel", o.Name)
	}
	var shape userop.Shape
	if o.Shape != nil {
		shape.Infer = o.infer
	}
	k := userop.Kernel{Def: &pb.KernelDef{Op: o.Name, DeviceType: "CPU"}, Prepare: o.prepare}
	if known := opdef.Lookup(o.Name); known != nil && len(o.Inputs)+len(o.Outputs)+len(o.Attrs) == 0 {
		return o.supply(shape, k)
	}
	def, err := opdef.Spec{Name: o.Name, Inputs: o.Inputs, Outputs: o.Outputs, Attrs: o.Attrs}.Parse()
	if err != nil {
		return err
	}
	def.IsStateful = def.IsStateful || o.Stateful
	if err := userop.Define(def, shape); err != nil {
		return err
	}
	userop.Add(k)
	return o.registerGradient()
}

// supply completes one of TensorFlow's ops.
func (o Op) supply(shape userop.Shape, k userop.Kernel) error {
	switch {
	case slices.Contains(compile.EngineOps(), o.Name):
		return status.Errorf(status.AlreadyExists, "op %s is built in", o.Name)
	case o.Gradient != nil && grad.Lookup(o.Name) != grad.Missing:
		return status.Errorf(status.AlreadyExists, "op %s already has a gradient", o.Name)
	}
	if err := userop.Supply(shape, k); err != nil {
		return err
	}
	return o.registerGradient()
}

func (o Op) infer(n *kernel.Node, inputs []tensor.Partial) ([]tensor.Partial, error) {
	if slices.ContainsFunc(inputs, func(shape tensor.Partial) bool { return !shape.Ranked }) {
		return make([]tensor.Partial, len(n.OutTypes)), nil
	}
	attrs, err := attrsOf(n)
	if err != nil {
		return nil, err
	}
	outputs, err := o.Shape(attrs, binding.Map(inputs, func(shape tensor.Partial) []int64 { return binding.Sizes(shape.Dims) }))
	if err != nil {
		return nil, coded(err, status.InvalidArgument)
	}
	return binding.Map(outputs, func(sizes []int64) tensor.Partial { return tensor.Ranked(binding.Dims(sizes)...) }), nil
}

func (o Op) prepare(n *kernel.Node) (userop.Compute, error) {
	attrs, err := attrsOf(n)
	return func(c *kernel.Context) error {
		outputs, err := o.Kernel(c.Ctx, attrs, binding.Map(c.Inputs, wrapTensor))
		if err != nil {
			return coded(err, status.CodeOf(err))
		}
		if len(outputs) != len(c.Outputs) {
			return status.Errorf(status.Internal, "the kernel gave %d tensors for %d outputs", len(outputs), len(c.Outputs))
		}
		for i, output := range outputs {
			value, err := openTensor(output)
			if err != nil {
				return status.Errorf(status.Internal, "the kernel's output %d: %w", i, err)
			}
			if promised := c.Promised(i); promised.Ranked && len(promised.Dims) == 0 && value.Shape().Equal(tensor.Shape{1}) {
				value = value.Reshape() // FromSlice makes a vector when it is given a scalar's shape
			}
			if err := userop.Emit(c, i, value); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (o Op) registerGradient() error {
	if o.Gradient == nil {
		return nil
	}
	return grad.Register(o.Name, func(b grad.Builder, applied *grad.Operation, upstream []grad.Gradient, wanted []bool) []grad.Gradient {
		defer func() {
			if cause := recover(); cause != nil {
				b.Fail(applied.Node.Blame(status.Errorf(status.Internal, "the op's gradient panicked: %v", cause)))
			}
		}()
		attrs, err := attrsOf(applied.Node)
		if err != nil {
			b.Fail(err)
			return nil
		}
		return binding.BackwardRule(func(s *op.Scope, outputs, upstream []tf.Output) []tf.Output {
			return o.Gradient(s, attrs, binding.Map(applied.Inputs, outputOf), outputs, upstream)
		})(b, applied, upstream, wanted)
	})
}

func outputOf(v grad.Value) tf.Output {
	operation, index := binding.Locate(v)
	return tf.Output{Op: (*tf.Operation)(operation), Index: index}
}
