package savedmodel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// addSaver adds the nodes with which a session restores the variables, and saves them with their object graph.
func (e *exporter) addSaver(variables []*checkpoint.Variable, objects bundle.Item) {
	constant := func(name string, value *tensor.Tensor) string {
		return e.node(name, "Const", opdef.Values{"dtype": value.DType(), "value": value})
	}
	var keys, values, assignments []string
	var types []tensor.DType
	for _, v := range variables {
		_, key := e.tree.Locate(v)
		keys, types = append(keys, key), append(types, v.Value.DType())
		values = append(values, e.node("saver/read", "ReadVariableOp", opdef.Values{"dtype": v.Value.DType()}, e.handles[v]))
	}
	keys, types = append(keys, objects.Name), append(types, tensor.String)
	values = append(values, constant("saver/objects", objects.Value))

	prefix := e.node("saver_filename", "Placeholder", opdef.Values{"dtype": tensor.String, "shape": tensor.Ranked()})
	lists := []string{prefix, constant("saver/keys", tensor.Vector(keys...)), constant("saver/slices", tensor.Vector(make([]string, len(keys))...))}
	save := e.node("saver/SaveV2", "SaveV2", opdef.Values{"dtypes": types}, slices.Concat(lists, values)...)
	restore := e.node("saver/RestoreV2", "RestoreV2", opdef.Values{"dtypes": types}, lists...)
	for i, v := range variables {
		assign := e.node("saver/assign", "AssignVariableOp", opdef.Values{"dtype": types[i]}, e.handles[v], restore+":"+strconv.Itoa(i))
		assignments = append(assignments, "^"+assign)
	}
	e.meta.SaverDef = &pb.SaverDef{
		FilenameTensorName: prefix + ":0",
		SaveTensorName:     e.node("saver/save_all", "Identity", opdef.Values{"T": tensor.String}, prefix, "^"+save) + ":0",
		RestoreOpName:      e.node("saver/restore_all", "NoOp", nil, assignments...),
		Version:            pb.SaverDef_V2,
	}
}

// stored is a tensor of a checkpoint, or the part of it that a slice's spec gives.
type stored struct{ key, slice string }

// body is the main graph, or a function with the main graph's nodes that its arguments stand for.
type body struct {
	nodes     map[string]*pb.NodeDef
	arguments map[string]string
	lists     map[string][]string // the constants decoded so far
}

// restoredFrom works out which node's variable the restore op fills from each stored tensor.
func restoredFrom(saver *pb.SaverDef, g *graph.Graph) (map[stored]string, error) {
	found := map[stored]string{}
	if saver.GetRestoreOpName() == "" {
		return found, nil
	}
	nodes, err := g.Select(graph.Request{Feeds: []string{saver.FilenameTensorName}, Targets: []string{saver.RestoreOpName}})
	if err != nil {
		return nil, err
	}
	main := newBody(nodes)
	main.findAssignments(found)
	for _, call := range nodes {
		function, inputs := g.Function(call.Attr["f"].GetFunc().GetName()), dataInputs(call)
		if args := function.GetSignature().GetInputArg(); function != nil && len(args) == len(inputs) {
			inner := newBody(function.NodeDef)
			for i, arg := range args {
				inner.arguments[arg.Name], _ = main.source(inputs[i])
			}
			inner.findAssignments(found)
		}
	}
	return found, nil
}

func newBody(nodes []*pb.NodeDef) body {
	b := body{map[string]*pb.NodeDef{}, map[string]string{}, map[string][]string{}}
	for _, node := range nodes {
		b.nodes[node.Name] = node
	}
	return b
}

// source follows a value back through identities, to a node or an argument.
func (b body) source(input string) (name string, index int) {
	for range len(b.nodes) + 1 {
		name, index = graph.ParseName(input)
		name, _, _ = strings.Cut(name, ":") // in a function, a node's name is followed by that of its output
		node := b.nodes[name]
		if node.GetOp() != "Identity" || len(node.Input) == 0 {
			break
		}
		input = node.Input[0]
	}
	return name, index
}

// element returns one string of a constant list, or nothing.
func (b body) element(input string, i int) string {
	name, _ := b.source(input)
	if value := b.nodes[name].GetAttr()["value"].GetTensor(); b.lists[name] == nil && value.GetDtype() == pb.DataType_DT_STRING {
		if list, err := tensor.FromProto(value); err == nil {
			b.lists[name] = tensor.Data[string](list)
		}
	}
	if i >= len(b.lists[name]) {
		return ""
	}
	return b.lists[name][i]
}

func isAssignment(node *pb.NodeDef) bool {
	return (node.Op == "AssignVariableOp" || node.Op == "Assign") && len(dataInputs(node)) == 2
}

func (b body) findAssignments(found map[stored]string) {
	for _, node := range b.nodes {
		if !isAssignment(node) {
			continue
		}
		variable, _ := b.source(node.Input[0])
		name, i := b.source(node.Input[1])
		if restore := b.nodes[name]; restore.GetOp() == "RestoreV2" && len(dataInputs(restore)) == 3 {
			found[stored{b.element(restore.Input[1], i), b.element(restore.Input[2], i)}] = cmp.Or(b.arguments[variable], variable)
		}
	}
}
