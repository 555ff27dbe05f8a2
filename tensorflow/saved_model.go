package tensorflow

import (
	"context"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// SavedModel is a loaded graph, with a session that holds its variables.
type SavedModel struct {
	// Session runs Graph. Closing it frees the model.
	Session *Session
	// Graph has the operations that the signatures name.
	Graph *Graph
	// Signatures are by key, such as "serving_default".
	Signatures map[string]Signature
}

// Signature is one way to run a model.
type Signature struct {
	// Inputs and Outputs are by key.
	Inputs, Outputs map[string]TensorInfo
	// MethodName says what kind of request it serves, such as "tensorflow/serving/predict".
	MethodName string
}

// TensorInfo describes an input or an output.
type TensorInfo struct {
	// Name, in a signature, is the tensor's in the graph, such as "dense/BiasAdd:0".
	Name string
	// DType is the type of the elements.
	DType DataType
	// Shape is what is known of the dimensions.
	Shape Shape
}

// LoadSavedModel loads the graph that has exactly these tags, such as "serve", restores
// its variables and runs its init op. options may be nil. Close the model's session when done.
//
// The model's ops may use any file, so load only models that you trust; [runnel.Load] confines them.
func LoadSavedModel(exportDir string, tags []string, options *SessionOptions) (*SavedModel, error) {
	c, err := options.parse()
	if err == nil && len(tags) == 0 {
		err = status.Invalidf(`a SavedModel's graph is chosen by at least one tag, such as "serve"`)
	}
	if err != nil {
		return nil, binding.Error(err)
	}
	graph := construct.NewGraph()
	engine, meta, err := c.LoadSavedModel(context.Background(), graph, nil, exportDir, tags)
	if err != nil {
		return nil, binding.Error(err)
	}
	m := &SavedModel{&Session{engine: engine, config: c}, (*Graph)(binding.NewGraph(graph)), map[string]Signature{}}
	for key, def := range meta.SignatureDef {
		m.Signatures[key] = Signature{decodeInfos(def.GetInputs()), decodeInfos(def.GetOutputs()), def.GetMethodName()}
	}
	return m, nil
}

func decodeInfos(infos map[string]*pb.TensorInfo) map[string]TensorInfo {
	decoded := make(map[string]TensorInfo, len(infos))
	for key, info := range infos {
		decoded[key] = TensorInfo{info.GetName(), DataType(info.GetDtype()), decodeShape(info.GetTensorShape())}
	}
	return decoded
}
