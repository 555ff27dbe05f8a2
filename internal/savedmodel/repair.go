package savedmodel

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// fillEmptyVariables mends a model whose restore op fills copies of the variables that
// its signatures read, as happens when tf.saved_model.save meets a Keras 3 model.
// A call's trailing inputs are the function's bound objects, and the checkpoint knows each object's key.
func fillEmptyVariables(meta *pb.MetaGraphDef, g *graph.Graph, env *kernel.Env, reader *bundle.Reader) error {
	objects := sync.OnceValues(func() (checkpoint.Graph, error) { return checkpoint.ReadGraph(reader) })
	for def, id := range boundVariables(meta, g) {
		if err := fillIfEmpty(def, g, env, reader, func() (string, error) {
			known, err := objects()
			key, _ := known.Variable(id)
			return key, err
		}); err != nil {
			return status.AtNode(err, def.Name, def.Op)
		}
	}
	return nil
}

// boundVariables yields each variable that is passed to a function, with the number of its object.
func boundVariables(meta *pb.MetaGraphDef, g *graph.Graph) iter.Seq2[*pb.NodeDef, int32] {
	functions := meta.GetObjectGraphDef().GetConcreteFunctions()
	return func(yield func(*pb.NodeDef, int32) bool) {
		for _, call := range meta.GetGraphDef().GetNode() {
			objects, inputs := functions[call.Attr["f"].GetFunc().GetName()].GetBoundInputs(), dataInputs(call)
			for i := 0; i < len(objects) && len(objects) <= len(inputs); i++ {
				name, _ := graph.ParseName(inputs[len(inputs)-len(objects)+i])
				if def := g.Node(name); def.GetOp() == "VarHandleOp" && !yield(def, objects[i]) {
					return
				}
			}
		}
	}
}

func dataInputs(node *pb.NodeDef) []string {
	inputs := node.GetInput()
	if control := slices.IndexFunc(inputs, func(name string) bool { return strings.HasPrefix(name, "^") }); control >= 0 {
		return inputs[:control]
	}
	return inputs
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
