package mutate

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// bodies returns the nodes of a graph, and those of each of its functions.
func bodies(def *pb.GraphDef) [][]*pb.NodeDef {
	all := [][]*pb.NodeDef{def.GetNode()}
	for _, function := range def.GetLibrary().GetFunction() {
		all = append(all, function.NodeDef)
	}
	return slices.DeleteFunc(all, func(nodes []*pb.NodeDef) bool { return len(nodes) == 0 })
}

// Graph changes an attribute, a constant, an edge or an op of one node, in place.
func (s *Source) Graph(def *pb.GraphDef) {
	all := bodies(def)
	if len(all) == 0 {
		return
	}
	body := all[0]
	for range 3 { // favours the large functions
		if other := Pick(s, all...); s.IntN(len(body)+len(other)) < len(other) {
			body = other
		}
	}
	n, other := Pick(s, body...), Pick(s, body...)
	switch choice := s.IntN(12); {
	case choice == 0:
		n.Op = other.Op
	case choice == 1 && len(n.Input) > 0 && len(other.Input) > 0:
		n.Input[s.IntN(len(n.Input))] = Pick(s, other.Input...)
	case choice == 2:
		s.Shuffle(len(n.Input), func(i, j int) { n.Input[i], n.Input[j] = n.Input[j], n.Input[i] })
	case choice == 3:
		n.Input = append(n.Input, "^"+other.Name)
	default:
		s.alterNode(def, n)
	}
}

func (s *Source) alterNode(def *pb.GraphDef, n *pb.NodeDef) {
	attrs := opdef.Lookup(n.Op).GetAttr()
	if len(attrs) == 0 {
		return
	}
	attr := Pick(s, attrs...)
	for try := 0; try < 4 && attr.Type == "type"; try++ { // another type nearly always fails at once
		attr = Pick(s, attrs...)
	}
	value, given := n.Attr[attr.Name]
	if !given {
		value = attr.DefaultValue
	}
	if functions := def.GetLibrary().GetFunction(); attr.Type == "func" && len(functions) > 0 {
		value = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Name: Pick(s, functions...).GetSignature().GetName()}}}
	} else if value = s.AlterAttr(attr, value); value == nil {
		return
	}
	changed := map[string]*pb.AttrValue{}
	maps.Copy(changed, n.Attr)
	changed[attr.Name], n.Attr = value, changed
}

// RenameGraph applies a renaming to the constants and declared shapes of a graph, in place.
func (s *Source) RenameGraph(def *pb.GraphDef, r Renaming) {
	for _, n := range slices.Concat(bodies(def)...) {
		for _, name := range slices.Sorted(maps.Keys(n.Attr)) {
			switch v := n.Attr[name].GetValue().(type) {
			case *pb.AttrValue_Tensor:
				v.Tensor = edit(v.Tensor, func(t *tensor.Tensor) *tensor.Tensor { return s.Renamed(t, r) })
			case *pb.AttrValue_Shape:
				if shape := tensor.PartialFromProto(v.Shape); shape.Ranked {
					v.Shape = tensor.Ranked(r.Shape(shape.Dims)...).Proto()
				}
			}
		}
	}
}

// Sizes returns those of a graph's constants.
func Sizes(def *pb.GraphDef) []int {
	var sizes []int
	for _, n := range slices.Concat(bodies(def)...) {
		sizes = append(sizes, tensor.PartialFromProto(n.Attr["value"].GetTensor().GetTensorShape()).Dims...)
	}
	return sizes
}
