package master

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
)

// collectiveGraphKey is not zero if a part has collectives, without which TensorFlow's worker cannot run them.
// Its value matters only where several masters run one graph, and number their steps by it.
func collectiveGraphKey(def *pb.GraphDef) int64 {
	isCollective := func(n *pb.NodeDef) bool { return collective.IsOp(n.Op) }
	if slices.ContainsFunc(def.Node, isCollective) ||
		slices.ContainsFunc(def.Library.GetFunction(), func(f *pb.FunctionDef) bool { return slices.ContainsFunc(f.NodeDef, isCollective) }) {
		return 1
	}
	return 0
}
