package model

import (
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// guessedSignature takes the placeholders for inputs, and for outputs the results that no node uses.
func (m *Model) guessedSignature(meta *pb.MetaGraphDef) (_ *Signature, err error) {
	s := &Signature{Key: defaultSignature, Guessed: true, model: m}
	g, nodes := m.session.Graph(), meta.GetGraphDef().GetNode()
	used := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		for _, input := range node.Input {
			// A node that waits for another makes it no output, unless it is there only to group it.
			if name, _ := graph.ParseName(strings.TrimPrefix(input, "^")); !strings.HasPrefix(input, "^") || node.Op != "NoOp" {
				used[name] = true
			}
		}
	}
	saver, saverNodes := meta.GetSaverDef(), map[string]bool{}
	for _, name := range []string{saver.GetFilenameTensorName(), saver.GetSaveTensorName(), saver.GetRestoreOpName()} {
		saverNodes[graph.ParseEndpoint(name).Node] = true
	}
	for _, node := range nodes {
		switch {
		case inSaver(node.Name) || saverNodes[node.Name]:
		case graph.IsPlaceholder(node.Op):
			s.Inputs = append(s.Inputs, newPort(g, node.Name, node.Name+":0", tensor.Invalid, tensor.Partial{}))
		case !used[node.Name] && !isBookkeeping(g, node):
			if s.Outputs, err = appendOutputs(s.Outputs, g, node); err != nil {
				return nil, err
			}
		}
	}
	s.finish()
	return s, nil
}

// inSaver reports whether a node lies in the scope that tf.train.Saver makes: save, save_1 and so on.
func inSaver(name string) bool {
	scope, _, scoped := strings.Cut(name, "/")
	return scoped && strings.TrimRight(scope, "_0123456789") == "save"
}

// isBookkeeping reports whether an unused node is a leftover of training, initialising or control flow.
func isBookkeeping(g *graph.Graph, node *pb.NodeDef) bool {
	source := node
	if node.Op == "Identity" && len(node.Input) > 0 {
		name, _ := graph.ParseName(node.Input[0])
		if source = g.Node(name); source == nil {
			return false
		}
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(node.Op, prefix) }
	switch source.Op {
	case "Switch", "RefSwitch":
		return true
	case "Const":
		return source == node || strings.HasSuffix(node.Name, "/read")
	case "Exit", "RefExit", "ReadVariableOp", "VarIsInitializedOp", "IsVariableInitialized":
		return source == node
	}
	return savedmodel.IsVariable(source) || strings.Contains(node.Op, "Summary") ||
		slices.ContainsFunc([]string{"Assign", "Apply", "SparseApply", "Restore"}, hasPrefix)
}

func appendOutputs(ports []Port, g *graph.Graph, node *pb.NodeDef) ([]Port, error) {
	types := []tensor.DType{tensor.Invalid} // an op that Runnel does not know may well make the answer
	if bound, err := g.Bind(node.Name, node.Op, node.Attr); err == nil {
		types = bound.OutTypes
	}
	if err := limits.Reserve(tensor.AddDims(growthOf(ports, len(types)), tensor.MulDims(len(types), portBytes+len(node.Name)))); err != nil {
		return nil, err
	}
	for i, dtype := range types {
		if dtype.IsRef() || dtype.Storage() == tensor.Variant {
			continue
		}
		name := node.Name + ":" + strconv.Itoa(i)
		port := Port{Key: name, Tensor: name, DType: dtype}
		if len(types) == 1 {
			port.Key = node.Name
		}
		if shapes := node.Attr["_output_shapes"].GetList().GetShape(); i < len(shapes) {
			port.Shape = tensor.PartialFromProto(shapes[i])
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// growthOf returns the bytes of the array that appending so many ports would move them to.
func growthOf(ports []Port, count int) int {
	if len(ports)+count <= cap(ports) {
		return 0
	}
	return len(ports) * portBytes
}
