package op

import (
	"context"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/model"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Model is a SavedModel whose signatures are functions of their inputs and of its variables,
// to call eagerly or in a trace, and to differentiate. It is safe for concurrent use.
type Model binding.Model

// LoadModel loads the graph of a SavedModel that has these tags, or with none the one for serving.
//
// While it loads, the model's ops may read only its own folder. Those of a signature
// run in the caller's context, where they may use any file.
func LoadModel(ctx context.Context, dir string, tags ...string) (*Model, error) {
	m, err := binding.LoadModel(ctx, dir, append([]string(nil), tags...))
	return (*Model)(m), binding.Error(err)
}

func (m *Model) open() *binding.Model {
	if m == nil {
		return new(binding.Model)
	}
	return (*binding.Model)(m)
}

// Signatures describes the signatures, by key.
func (m *Model) Signatures() map[string]tf.Signature {
	signatures := map[string]tf.Signature{}
	for _, s := range m.open().Signatures() {
		signatures[s.Key] = tf.Signature{Inputs: describePorts(s.Inputs), Outputs: describePorts(s.Outputs), MethodName: s.Method}
	}
	return signatures
}

func describePorts(ports []model.Port) map[string]tf.TensorInfo {
	infos := make(map[string]tf.TensorInfo, len(ports))
	for _, port := range ports {
		infos[port.Key] = tf.TensorInfo{Name: port.Tensor, DType: tf.DataType(port.DType), Shape: shapeOf(port.Shape)}
	}
	return infos
}

// Variables returns the variables that the signatures use. Calls see what is assigned to them.
func (m *Model) Variables() []*Variable {
	return binding.Map(m.open().Variables(), func(v *binding.Variable) *Variable { return (*Variable)(v) })
}

// Call applies a signature, and returns its outputs by key, or nil if s fails.
// The empty signature is "serving_default", or the only one.
func (m *Model) Call(s *Scope, signature string, inputs map[string]tf.Output) map[string]tf.Output {
	found, err := m.open().Signature(signature)
	s.fail(err)
	args := make(map[string]grad.Value, len(inputs))
	for key, input := range inputs {
		args[key] = s.values("input "+key, one(input))[0]
	}
	if s.Err() != nil {
		return nil
	}
	results := m.open().Call(s.caller(), s.root.engine, found, args)
	if s.Err() != nil {
		return nil
	}
	outputs := make(map[string]tf.Output, len(results))
	for i, port := range found.Outputs {
		outputs[port.Key] = outputOf(results[i])
	}
	return outputs
}

// Close closes the model's checkpoint, from which weights are read when they are first needed. Later calls fail.
func (m *Model) Close() error { return binding.Error(m.open().Close()) }
