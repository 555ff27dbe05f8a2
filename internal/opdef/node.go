package opdef

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxListLen bounds the tensors in one list argument, whose length is only a number in the file.
const maxListLen = 1 << 20

// maxLists is how many lists of that length a node's inputs or outputs have room for: a function may declare any number.
const maxLists = 4

// Node is one use of an op: its attributes, and the types that follow from them.
// List arguments are flattened. A Node is immutable.
type Node struct {
	Name     string
	Op       string
	Def      *pb.OpDef
	Attr     Attrs
	InTypes  []tensor.DType
	OutTypes []tensor.DType
}

// Bind checks attrs against a signature and works out the node's types.
// Attributes that the signature lacks are ignored, as newer producers add them.
func Bind(def *pb.OpDef, name string, attrs map[string]*pb.AttrValue) (*Node, error) {
	n := &Node{Name: name, Op: def.GetName(), Def: def, Attr: Attrs{given: attrs, def: def}}
	for _, attr := range def.GetAttr() {
		if err := checkAttr(attr, n.Attr.Value(attr.Name)); err != nil {
			return nil, n.Blame(err)
		}
	}
	var err error
	if n.InTypes, err = n.argTypes(def.GetInputArg()); err != nil {
		return nil, n.Blame(err)
	}
	if n.OutTypes, err = n.argTypes(def.GetOutputArg()); err != nil {
		return nil, n.Blame(err)
	}
	return n, nil
}

// New returns a node of a TensorFlow op for inputs of the given types. Attributes that follow
// from those types may be left out, unless the op has several list arguments.
func New(op, name string, attrs Values, inputs ...tensor.DType) (*Node, error) {
	def := Lookup(op)
	if def == nil {
		return nil, status.Errorf(status.NotFound, "there is no op %q", op)
	}
	encoded, err := attrs.Encode()
	if err != nil {
		return nil, status.AtNode(err, name, op)
	}
	return Infer(def, name, encoded, inputs)
}

// inferAttrs adds the type and length attributes that the input types imply.
func inferAttrs(def *pb.OpDef, attrs map[string]*pb.AttrValue, inputs []tensor.DType) {
	stated := &Node{Attr: Attrs{given: attrs}}
	unsized := len(inputs)
	for _, arg := range def.InputArg {
		unsized -= stated.argLen(arg)
	}
	inferred := Values{}
	for _, arg := range def.InputArg {
		count := stated.argLen(arg)
		if sizer := arg.NumberAttr + arg.TypeListAttr; sizer != "" && attrs[sizer] == nil {
			count = unsized
		}
		count = max(min(count, len(inputs)), 0)
		switch {
		case arg.TypeListAttr != "":
			inferred[arg.TypeListAttr] = inputs[:count]
		case arg.NumberAttr != "":
			inferred[arg.NumberAttr] = count
		}
		if arg.TypeAttr != "" && count > 0 {
			inferred[arg.TypeAttr] = inputs[0].Base()
		}
		inputs = inputs[count:]
	}
	encoded, _ := inferred.Encode() // types and counts always encode
	maps.Copy(encoded, attrs)
	maps.Copy(attrs, encoded)
}

// Blame attributes an error to this node.
func (n *Node) Blame(err error) error { return status.AtNode(err, n.Name, n.Op) }

// Stateful reports whether the op has effects, or may give other outputs for the same inputs.
func (n *Node) Stateful() bool { return n.Def.GetIsStateful() }

// CheckInputs returns an error unless values of these types can feed the node.
func (n *Node) CheckInputs(types []tensor.DType) error {
	if len(types) != len(n.InTypes) {
		return n.Blame(status.Invalidf("expected %d inputs, got %d", len(n.InTypes), len(types)))
	}
	for i, want := range n.InTypes {
		if types[i] != want && types[i].Base() != want {
			return n.Blame(status.Invalidf("input %d has type %v, expected %v", i, types[i], want))
		}
	}
	return nil
}

// InputRange returns where an input argument's tensors lie among the node's inputs.
// The range is empty, at -1, if the op has no such argument.
func (n *Node) InputRange(arg string) (start, end int) { return n.argRange(n.Def.GetInputArg(), arg) }

// InputArgs returns the name of the argument that each input belongs to.
func (n *Node) InputArgs() []string {
	names := make([]string, 0, len(n.InTypes))
	for _, arg := range n.Def.GetInputArg() {
		for range n.argLen(arg) {
			names = append(names, arg.Name)
		}
	}
	return names
}

// OutputRange is InputRange for outputs.
func (n *Node) OutputRange(arg string) (start, end int) { return n.argRange(n.Def.GetOutputArg(), arg) }

func (n *Node) argRange(args []*pb.OpDef_ArgDef, name string) (start, end int) {
	for _, arg := range args {
		start, end = end, end+n.argLen(arg)
		if arg.Name == name {
			return start, end
		}
	}
	return -1, -1
}

func (n *Node) argLen(arg *pb.OpDef_ArgDef) int {
	switch {
	case arg.NumberAttr != "":
		return n.Attr.Int(arg.NumberAttr)
	case arg.TypeListAttr != "":
		return len(n.Attr.list(arg.TypeListAttr).GetType())
	}
	return 1
}

func (n *Node) argTypes(args []*pb.OpDef_ArgDef) ([]tensor.DType, error) {
	types := make([]tensor.DType, 0, len(args))
	for _, arg := range args {
		count := n.argLen(arg)
		if count < 0 || count > maxListLen || len(types) > maxLists*maxListLen {
			return nil, status.Invalidf("argument %q cannot have %d tensors", arg.Name, count)
		}
		for i := range count {
			dtype := tensor.DType(arg.Type)
			if arg.TypeAttr != "" {
				dtype = n.Attr.Type(arg.TypeAttr)
			} else if list := n.Attr.list(arg.TypeListAttr).GetType(); i < len(list) {
				dtype = tensor.DType(list[i])
			}
			if dtype <= tensor.Invalid || dtype.IsRef() {
				return nil, status.Invalidf("argument %q cannot have type %v", arg.Name, dtype)
			}
			if arg.IsRef {
				dtype = dtype.Ref()
			}
			types = append(types, dtype)
		}
	}
	return types, nil
}

func checkAttr(def *pb.OpDef_AttrDef, value *pb.AttrValue) error {
	if value == nil {
		return status.Invalidf("attribute %q is missing", def.Name)
	}
	if value == def.DefaultValue {
		return nil
	}
	kind, size := describe(value)
	if isEmptyList := kind == "" && strings.HasPrefix(def.Type, "list("); kind != def.Type && !isEmptyList {
		return status.Invalidf("attribute %q must be of type %s", def.Name, def.Type)
	}
	if def.HasMinimum && size < def.Minimum {
		return status.Invalidf("attribute %q has size %d, below its minimum of %d", def.Name, size, def.Minimum)
	}
	return checkAllowed(def, value)
}

func checkAllowed(def *pb.OpDef_AttrDef, value *pb.AttrValue) error {
	allowed := def.AllowedValues.GetList()
	if allowed == nil {
		return nil
	}
	types, texts := value.GetList().GetType(), value.GetList().GetS()
	switch def.Type {
	case "type":
		types = []pb.DataType{value.GetType()}
	case "string":
		texts = [][]byte{value.GetS()}
	}
	for _, dtype := range types {
		if !slices.Contains(allowed.Type, dtype) {
			return status.Invalidf("attribute %q does not allow type %v", def.Name, tensor.DType(dtype))
		}
	}
	for _, text := range texts {
		if !slices.ContainsFunc(allowed.S, func(s []byte) bool { return bytes.Equal(s, text) }) {
			return status.Invalidf("attribute %q is %q, not one of %q", def.Name, text, allowed.S)
		}
	}
	return nil
}

// describe returns a value's type as signatures spell it ("" for an empty list),
// and the number that a minimum applies to.
func describe(value *pb.AttrValue) (kind string, size int64) {
	switch v := value.Value.(type) {
	case *pb.AttrValue_S:
		return "string", 0
	case *pb.AttrValue_I:
		return "int", v.I
	case *pb.AttrValue_F:
		return "float", 0
	case *pb.AttrValue_B:
		return "bool", 0
	case *pb.AttrValue_Type:
		return "type", 0
	case *pb.AttrValue_Shape:
		return "shape", 0
	case *pb.AttrValue_Tensor:
		return "tensor", 0
	case *pb.AttrValue_Func:
		return "func", 0
	case *pb.AttrValue_Placeholder:
		return "placeholder", 0
	}
	l := value.GetList()
	kinds := [...]string{"list(string)", "list(int)", "list(float)", "list(bool)", "list(type)", "list(shape)", "list(tensor)", "list(func)"}
	lengths := [...]int{len(l.GetS()), len(l.GetI()), len(l.GetF()), len(l.GetB()), len(l.GetType()), len(l.GetShape()), len(l.GetTensor()), len(l.GetFunc())}
	for i, length := range lengths {
		if length > 0 {
			return kinds[i], int64(length)
		}
	}
	return "", 0
}
