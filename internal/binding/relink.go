package binding

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
)

const sharedName = "shared_name"

// relinker renames a model's functions and resources. Different models often use
// the same names, and a context or a graph has room for only one thing of each.
type relinker struct {
	library        *pb.FunctionDefLibrary
	functions      map[string]string
	suffix         string // of resources, which differ even between two loads of one model
	namesResources bool   // some function does
}

var relinkers atomic.Uint64

func namesResource(def *pb.OpDef) bool {
	return slices.ContainsFunc(def.GetAttr(), func(attr *pb.OpDef_AttrDef) bool { return attr.Name == sharedName })
}

func newRelinker(library *pb.FunctionDefLibrary) (*relinker, error) {
	r := &relinker{library: new(pb.FunctionDefLibrary), functions: map[string]string{}, suffix: fmt.Sprintf("@model%d", relinkers.Add(1))}
	identity, err := proto.MarshalOptions{Deterministic: true}.Marshal(library)
	if err != nil {
		return nil, err
	}
	isShared := func(node *pb.NodeDef) bool { return len(node.GetAttr()[sharedName].GetS()) > 0 }
	if slices.ContainsFunc(library.GetFunction(), func(f *pb.FunctionDef) bool { return slices.ContainsFunc(f.GetNodeDef(), isShared) }) {
		r.namesResources, identity = true, append(identity, r.suffix...)
	}
	digest := sha256.Sum256(identity)
	for _, f := range library.GetFunction() {
		r.functions[f.GetSignature().GetName()] = fmt.Sprintf("%s_%x", f.GetSignature().GetName(), digest[:8])
	}
	for _, f := range library.GetFunction() {
		if f = proto.CloneOf(f); f.GetSignature() != nil {
			f.Signature.Name = r.rename(f.Signature.Name)
			f.NodeDef = Map(f.NodeDef, func(node *pb.NodeDef) *pb.NodeDef { return r.relink(node, "") })
			r.library.Function = append(r.library.Function, f)
		}
	}
	r.library.Gradient = Map(library.GetGradient(), func(g *pb.GradientDef) *pb.GradientDef {
		return &pb.GradientDef{FunctionName: r.rename(g.GetFunctionName()), GradientFunc: r.rename(g.GetGradientFunc())}
	})
	return r, nil
}

func (r *relinker) rename(function string) string { return cmp.Or(r.functions[function], function) }

// relink returns a node that uses the new names. A resource with no shared name is known by fallback, if by any.
func (r *relinker) relink(node *pb.NodeDef, fallback string) *pb.NodeDef {
	attrs := r.relinkAttrs(node.GetAttr())
	key := kernel.Key{Name: cmp.Or(string(attrs[sharedName].GetS()), fallback)}
	if key.Name != "" && !key.Anonymous() && namesResource(opdef.Lookup(node.GetOp())) {
		attrs[sharedName] = &pb.AttrValue{Value: &pb.AttrValue_S{S: []byte(key.Name + r.suffix)}}
	}
	return &pb.NodeDef{Name: node.GetName(), Op: r.rename(node.GetOp()), Input: node.GetInput(), Attr: attrs}
}

func (r *relinker) relinkAttrs(attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	refer := func(f *pb.NameAttrList) *pb.NameAttrList {
		return &pb.NameAttrList{Name: r.rename(f.GetName()), Attr: r.relinkAttrs(f.GetAttr())}
	}
	relinked := maps.Collect(maps.All(attrs))
	for name, value := range attrs {
		if f := value.GetFunc(); f != nil {
			relinked[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: refer(f)}}
		} else if list := value.GetList().GetFunc(); len(list) > 0 {
			relinked[name] = listAttr(&pb.AttrValue_ListValue{Func: Map(list, refer)})
		}
	}
	return relinked
}
