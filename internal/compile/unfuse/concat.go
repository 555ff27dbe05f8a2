package unfuse

import (
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/pb"
)

// RestoreConcats returns the nodes of a graph or a function with each ParallelConcat put together again.
//
// TensorFlow makes of it an empty tensor, and ops that write its rows in place, which no kernel here may.
// All that uses the tensor waits for those ops, so it may as well be whole from the start.
func RestoreConcats(nodes []*pb.NodeDef) []*pb.NodeDef {
	rows := map[string]map[int64]string{} // by the node that starts the tensor
	for _, n := range nodes {
		if isUpdate(n) {
			start, _, _ := strings.Cut(n.Input[0], ":")
			if rows[start] == nil {
				rows[start] = map[int64]string{}
			}
			rows[start][n.Attr["loc"].GetI()] = n.Input[1]
		}
	}
	if len(rows) == 0 {
		return nodes
	}
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		switch {
		case isUpdate(n):
			nodes[i] = &pb.NodeDef{Name: n.Name, Op: "Identity", Device: n.Device, Attr: n.Attr, Input: slices.Delete(slices.Clone(n.Input), 1, 2)}
		case n.GetOp() == "_ParallelConcatStart":
			var inputs []string
			for _, row := range slices.Sorted(maps.Keys(rows[n.Name])) {
				inputs = append(inputs, rows[n.Name][row])
			}
			delete(rows, n.Name) // names are not yet known to be unique
			count := &pb.AttrValue{Value: &pb.AttrValue_I{I: int64(len(inputs))}}
			nodes[i] = &pb.NodeDef{
				Name: n.Name, Op: "ParallelConcat", Device: n.Device, Input: append(inputs, n.Input...),
				Attr: map[string]*pb.AttrValue{"N": count, "T": n.Attr["dtype"], "shape": n.Attr["shape"]},
			}
		}
	}
	return nodes
}

func isUpdate(n *pb.NodeDef) bool { return n.GetOp() == "_ParallelConcatUpdate" && len(n.Input) >= 2 }
