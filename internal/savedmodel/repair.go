package savedmodel

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const objectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

// fillEmptyVariables mends a model whose restore op fills copies of the variables that
// its signatures read, as happens when tf.saved_model.save meets a Keras 3 model.
// A call's trailing inputs are the function's bound objects, and the checkpoint knows each object's key.
func fillEmptyVariables(meta *pb.MetaGraphDef, g *graph.Graph, env *kernel.Env, reader *bundle.Reader) error {
	keys := sync.OnceValues(func() (map[int32]string, error) { return variableKeys(reader) })
	functions := meta.GetObjectGraphDef().GetConcreteFunctions()
	for _, call := range meta.GetGraphDef().GetNode() {
		objects := functions[call.Attr["f"].GetFunc().GetName()].GetBoundInputs()
		inputs := call.Input
		if control := slices.IndexFunc(inputs, func(name string) bool { return strings.HasPrefix(name, "^") }); control >= 0 {
			inputs = inputs[:control]
		}
		if len(objects) > len(inputs) {
			continue
		}
		for i, input := range inputs[len(inputs)-len(objects):] {
			name, _ := graph.ParseName(input)
			if def := g.Node(name); def.GetOp() == "VarHandleOp" {
				if err := fillIfEmpty(def, g, env, reader, func() (string, error) {
					known, err := keys()
					return known[objects[i]], err
				}); err != nil {
					return status.AtNode(err, def.Name, def.Op)
				}
			}
		}
	}
	return nil
}

func fillIfEmpty(def *pb.NodeDef, g *graph.Graph, env *kernel.Env, reader *bundle.Reader, findKey func() (string, error)) error {
	node, err := g.Bind(def.Name, def.Op, def.Attr)
	if err != nil {
		return err
	}
	variable, err := env.Resources.Variable(node)
	if err != nil {
		return err
	}
	if _, _, initialized := variable.Describe(); initialized {
		return nil
	}
	key, err := findKey()
	if key == "" { // the init op may yet fill it, as it does an asset's
		return err
	}
	value, err := files.Lazily(env, reader, key, "", node.Attr.Type("dtype"))
	if err == nil {
		variable.AssignLazily(value)
	}
	return err
}

// variableKeys maps the ids of variable objects to their keys in the checkpoint.
func variableKeys(reader *bundle.Reader) (map[int32]string, error) {
	encoded, err := reader.Read(objectGraphKey)
	if status.CodeOf(err) == status.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := new(pb.TrackableObjectGraph)
	if encoded.DType() != tensor.String || encoded.Len() != 1 || proto.Unmarshal([]byte(tensor.Data[string](encoded)[0]), objects) != nil {
		return nil, status.Errorf(status.DataLoss, "the checkpoint's object graph is damaged")
	}
	keys := map[int32]string{}
	for id, object := range objects.Nodes {
		for _, attribute := range object.Attributes {
			if attribute.Name == "VARIABLE_VALUE" {
				keys[int32(id)] = attribute.CheckpointKey
			}
		}
	}
	return keys, nil
}
