// Package runnel runs TensorFlow models in pure Go.
//
// [Load] reads a SavedModel or a frozen graph as TensorFlow wrote it, and
// [Model.Run] computes its outputs from named [Tensors]:
//
//	model, err := runnel.Load("models/digits")
//	...
//	defer model.Close()
//	out, err := model.Run(ctx, runnel.Tensors{"image": runnel.FromSlice(pixels, 1, 28, 28, 1)})
//	...
//	scores, err := runnel.Data[float32](out["scores"])
//
// Every error is an [*Error], which carries TensorFlow's status [Code].
package runnel

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/runnel-ml/runnel/internal/model"
)

// Model is a loaded model. It is safe for concurrent use.
type Model struct{ model *model.Model }

// Load reads a SavedModel's folder or a frozen graph's file, binary or text.
//
// Large weights are read when a run first needs them, so the model keeps its checkpoint
// open until [Model.Close]. Its ops may read only inside its own folder; see [WithFileAccess].
func Load(path string, options ...Option) (*Model, error) {
	s := apply(options)
	return loaded(model.Load(s.ctx, path, s.Options))
}

// LoadFS is [Load] for a path in a file system, such as an embed.FS or a zip.Reader.
// Keep the file system usable until the model is closed.
func LoadFS(fsys fs.FS, path string, options ...Option) (*Model, error) {
	s := apply(options)
	return loaded(model.LoadFS(s.ctx, fsys, path, s.Options))
}

func loaded(m *model.Model, err error) (*Model, error) {
	if err != nil {
		return nil, export(err)
	}
	return &Model{m}, nil
}

// Run is [Signature.Run] for the signature "serving_default", or for the model's only one.
func (m *Model) Run(ctx context.Context, inputs Tensors, outputs ...string) (Tensors, error) {
	return m.run(ctx, inputs, outputs, Tensors{})
}

func (m *Model) run(ctx context.Context, inputs Tensors, outputs []string, named Tensors) (Tensors, error) {
	signature, err := m.model.Signature("")
	if err != nil {
		return nil, export(err)
	}
	return run(ctx, signature, inputs, outputs, named)
}

// Signature returns the signature with a key. The empty key gives the one that [Model.Run] uses.
func (m *Model) Signature(key string) (*Signature, error) {
	signature, err := m.model.Signature(key)
	if err != nil {
		return nil, export(err)
	}
	return &Signature{signature}, nil
}

// Signatures returns every signature, sorted by key.
func (m *Model) Signatures() []*Signature {
	var all []*Signature
	for _, signature := range m.model.Signatures() {
		all = append(all, &Signature{signature})
	}
	return all
}

// Close waits for the runs in flight and frees the model. Later runs fail; earlier outputs stay valid.
func (m *Model) Close() error { return export(m.model.Close()) }

// Signature is one way to run a model: a set of named inputs and outputs.
//
// A frozen graph has one, made of its placeholders and of the results that no node
// uses. Any other of its tensors may be named too, as "node" or "node:1".
type Signature struct{ signature *model.Signature }

// TensorInfo describes an input or output of a signature.
type TensorInfo struct {
	Name  string
	DType DType
	// Shape has -1 for a size that may vary. It is nil if even the rank may, and empty for a scalar.
	Shape []int64
	// Optional says that the model has a value for this input if it is left out.
	Optional bool
}

// Key returns the signature's name.
func (s *Signature) Key() string { return s.signature.Key }

// Inputs describes the inputs, sorted by name.
func (s *Signature) Inputs() []TensorInfo { return describe(s.signature.Inputs) }

// Outputs describes the outputs, sorted by name.
func (s *Signature) Outputs() []TensorInfo { return describe(s.signature.Outputs) }

func describe(ports []model.Port) []TensorInfo {
	infos := make([]TensorInfo, len(ports))
	for i, port := range ports {
		infos[i] = TensorInfo{Name: port.Key, DType: DType(port.DType), Optional: port.Optional}
		if port.Shape.Ranked {
			infos[i].Shape = exportShape(port.Shape.Dims)
		}
	}
	return infos
}

// Run computes the named outputs, or all of them if none is named. It needs only the
// inputs on which those depend, and neither changes nor keeps them. The results are the caller's own.
//
// The first run with a set of names compiles a plan, and later ones reuse it.
// Once ctx is done the run stops, and the model stays usable.
func (s *Signature) Run(ctx context.Context, inputs Tensors, outputs ...string) (Tensors, error) {
	return run(ctx, s.signature, inputs, outputs, Tensors{})
}

// run fills named and returns it. The map is most of a small model's garbage, so the Run methods
// make it and do nothing else: they are then inlined, and it can stay on their caller's stack.
func run(ctx context.Context, signature *model.Signature, inputs Tensors, outputs []string, named Tensors) (Tensors, error) {
	call, err := model.CallFor(signature, inputs, outputs)
	if err != nil {
		return nil, export(err)
	}
	feeds, results := call.Room()
	for i := range feeds {
		name := call.Inputs[i].Key
		if feeds[i], err = inputs[name].unwrap(); err != nil {
			return nil, export(fmt.Errorf("input %q: %w", name, err))
		}
	}
	if err := call.Run(ctx, feeds, results); err != nil {
		return nil, export(err)
	}
	for i, result := range results {
		named[call.Outputs[i].Key] = &Tensor{value: result}
	}
	return named, nil
}
