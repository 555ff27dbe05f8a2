package grad

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// gradientKeyAttr, on the IdentityN that tf.custom_gradient adds, is the key of its gradient function.
	gradientKeyAttr = "_gradient_op_type"
	// LinkSaved adds these, which hold the fields of a Saved.
	savedFunctionAttr = "_saved_gradient"
	savedCapturesAttr = "_saved_gradient_captures"
	savedPartsAttr    = "_saved_gradient_parts"
)

// The schemas leave these fields out, since only gradients need them.
const (
	registeredField       = 3  // of FunctionDefLibrary
	gradientFunctionField = 1  // of RegisteredGradient
	gradientKeyField      = 2  // of RegisteredGradient
	objectsField          = 1  // of SavedObjectGraph
	capturedField         = 12 // of SavedObject
	tensorNameField       = 1  // of CapturedTensor
	tensorFunctionField   = 2  // of CapturedTensor
	resultsField          = 4  // of SavedConcreteFunction
	noneField             = 1  // of StructuredValue
	tensorSpecField       = 33 // of StructuredValue
	listField             = 51 // of StructuredValue
	tupleField            = 52 // of StructuredValue
	itemsField            = 1  // of ListValue and TupleValue
)

// How many of a gradient function's results make up one gradient.
const (
	noParts     = 0
	denseParts  = 1
	sparseParts = 3
)

// Saved is a custom gradient that a SavedModel holds for a node in one of its functions.
type Saved struct {
	// Function takes a gradient for each of the node's outputs, and then the captures.
	Function string
	// Captures names tensors of the node's function, as "argument" or "node:0". One from elsewhere has no name.
	Captures []string
	parts    []int // by input of the node
}

// SavedOn returns the custom gradient that LinkSaved has put on a node, or nil.
func SavedOn(node *opdef.Node) *Saved {
	if node.Op != "IdentityN" || !node.Attr.Has(savedFunctionAttr) {
		return nil
	}
	return &Saved{node.Attr.Func(savedFunctionAttr).GetName(), node.Attr.Strings(savedCapturesAttr), node.Attr.Ints(savedPartsAttr)}
}

// Backward returns the node's backward function. capture finds one of the Captures, or gives nil, and call calls the Function.
func (s *Saved) Backward(capture func(i int) Value, call func(b Builder, args []Value) []Value) Backward {
	return func(b Builder, op *Operation, upstream []Gradient, _ []bool) []Gradient {
		var args []Value
		for i, gradient := range upstream {
			if gradient.None() {
				gradient.Values = Zeros(b, op.Outputs[i])
			}
			args = append(args, gradient.Dense(b))
		}
		for i := range s.Captures {
			if args = append(args, capture(i)); args[len(args)-1] == nil {
				b.Fail(op.blame(status.Errorf(status.Unimplemented, "the saved gradient %q uses a value from outside the function that it serves", s.Function)))
			}
		}
		if b.Err() != nil {
			return nil
		}
		gradients, fits := s.gradients(call(b, args))
		if !fits {
			b.Fail(op.blame(status.Invalidf("the results of the saved gradient %q are not as the model describes them", s.Function)))
		}
		return gradients
	}
}

func (s *Saved) gradients(results []Value) (gradients []Gradient, fits bool) {
	for _, count := range s.parts {
		if count < 0 || count > len(results) {
			return nil, false
		}
		var parts [sparseParts]Value
		copy(parts[:], results[:count])
		gradients, results = append(gradients, Gradient{parts[0], parts[1], parts[2]}), results[count:]
	}
	return gradients, len(results) == 0
}

// LinkSaved returns a model's graph with each custom gradient described on its node, so that it goes wherever
// the node's function does, under any name. The model must have been read whole, and is not changed.
func LinkSaved(model *pb.MetaGraphDef) (*pb.GraphDef, error) {
	graph := model.GetGraphDef()
	l := linker{model.GetObjectGraphDef(), pb.Undeclared(model.GetObjectGraphDef()).All(objectsField), map[string]string{}}
	for _, entry := range pb.Undeclared(graph.GetLibrary()).All(registeredField) {
		l.registered[string(entry.Get(gradientKeyField))] = string(entry.Get(gradientFunctionField))
	}
	if len(l.registered) == 0 {
		return graph, nil
	}
	library := &pb.FunctionDefLibrary{Function: slices.Clone(graph.Library.Function), Gradient: graph.Library.Gradient}
	library.ProtoReflect().SetUnknown(graph.Library.ProtoReflect().GetUnknown())
	for i, f := range library.Function {
		var err error
		if library.Function[i], err = l.link(f); err != nil {
			return nil, err
		}
	}
	linked := &pb.GraphDef{Node: graph.Node, Versions: graph.Versions, Library: library}
	linked.ProtoReflect().SetUnknown(graph.ProtoReflect().GetUnknown())
	return linked, nil
}

type linker struct {
	model      *pb.SavedObjectGraph
	objects    []pb.Raw
	registered map[string]string // gradient functions, by key
}

func (l linker) gradientOf(node *pb.NodeDef) string {
	if node.GetOp() != "IdentityN" {
		return ""
	}
	return l.registered[string(node.Attr[gradientKeyAttr].GetS())]
}

func (l linker) link(f *pb.FunctionDef) (*pb.FunctionDef, error) {
	if !slices.ContainsFunc(f.GetNodeDef(), func(node *pb.NodeDef) bool { return l.gradientOf(node) != "" }) {
		return f, nil
	}
	f = proto.CloneOf(f)
	for _, node := range f.NodeDef {
		gradient := l.gradientOf(node)
		if gradient == "" {
			continue
		}
		described := l.model.GetConcreteFunctions()[gradient]
		var captures []string
		for _, object := range described.GetBoundInputs() {
			captures = append(captures, l.nameIn(f.Signature, object))
		}
		attrs, err := opdef.Values{
			savedFunctionAttr: &pb.NameAttrList{Name: gradient}, savedCapturesAttr: captures, savedPartsAttr: partsOf(described),
		}.Encode()
		if err != nil {
			return nil, err
		}
		if node.Attr == nil {
			node.Attr = attrs
		}
		maps.Copy(node.Attr, attrs)
	}
	return f, nil
}

// nameIn finds an object among a function's tensors, or among its last arguments, to which objects are bound.
func (l linker) nameIn(function *pb.OpDef, object int32) string {
	if 0 <= object && int(object) < len(l.objects) {
		if tensor := l.objects[object].Get(capturedField); string(tensor.Get(tensorFunctionField)) == function.GetName() {
			return string(tensor.Get(tensorNameField))
		}
	}
	bound, args := l.model.GetConcreteFunctions()[function.GetName()].GetBoundInputs(), function.GetInputArg()
	if i := slices.Index(bound, object); i >= 0 && len(bound) <= len(args) {
		return args[len(args)-len(bound)+i].GetName()
	}
	return ""
}

func partsOf(function *pb.SavedConcreteFunction) (parts []int) {
	structure := pb.Undeclared(function).Get(resultsField)
	for _, item := range append(structure.Get(listField).All(itemsField), structure.Get(tupleField).All(itemsField)...) {
		switch {
		case item.Get(noneField) != nil:
			parts = append(parts, noParts)
		case item.Get(tensorSpecField) != nil:
			parts = append(parts, denseParts)
		default:
			parts = append(parts, sparseParts)
		}
	}
	return parts
}
