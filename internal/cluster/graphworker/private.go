package graphworker

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
)

// privatized returns def with the state that TensorFlow keeps in a node's kernel moved to the session's container.
func (s *Session) privatized(def *pb.GraphDef) *pb.GraphDef {
	private := &pb.GraphDef{Node: s.privatizedNodes(unfuse.RestoreConcats(def.GetNode())), Library: new(pb.FunctionDefLibrary), Versions: def.GetVersions()}
	for _, function := range def.GetLibrary().GetFunction() {
		if slices.ContainsFunc(function.GetNodeDef(), hasPrivateState) {
			function = proto.CloneOf(function)
			function.NodeDef = s.privatizedNodes(function.NodeDef)
		}
		private.Library.Function = append(private.Library.Function, function)
	}
	return private
}

func (s *Session) privatizedNodes(nodes []*pb.NodeDef) []*pb.NodeDef {
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if hasPrivateState(n) {
			attrs := map[string]*pb.AttrValue{}
			maps.Copy(attrs, n.Attr)
			attrs["container"] = &pb.AttrValue{Value: &pb.AttrValue_S{S: []byte(s.container)}}
			nodes[i] = &pb.NodeDef{Name: n.Name, Op: n.Op, Input: n.Input, Device: n.Device, Attr: attrs}
		}
	}
	return nodes
}

// hasPrivateState reports whether a node is a random op, or makes a resource that it does not share.
func hasPrivateState(n *pb.NodeDef) bool {
	if op := n.GetOp(); op == "VarHandleOp" || op == "VariableV2" || op == "Variable" { // shared under the node's name
		return false
	}
	return len(n.GetAttr()["shared_name"].GetS()) == 0 && !n.GetAttr()["use_node_name_sharing"].GetB() &&
		slices.ContainsFunc(opdef.Lookup(n.GetOp()).GetAttr(), func(attr *pb.OpDef_AttrDef) bool {
			return attr.Name == "shared_name" || attr.Name == "seed2"
		})
}
