package opdef

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Spec is a signature in the notation of TensorFlow's REGISTER_OP, with arguments such as
// "x: N * T" and attributes such as "T: {float, double} = DT_FLOAT".
type Spec struct {
	Name                   string
	Inputs, Outputs, Attrs []string
}

type specGrammar struct{ op, attr, arg, quoted *regexp.Regexp }

var grammar = sync.OnceValue(func() specGrammar {
	const (
		quoted = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
		kind   = `\w+|\{(?:` + quoted + `|[^'"{}])*\}`
	)
	// In these a space stands for any white space, or none.
	whole := func(pattern string) *regexp.Regexp {
		return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(pattern, " ", `\s*`) + `$`)
	}
	return specGrammar{
		op:     whole(`(?:_\w+|[A-Z]\w*(?:>[A-Z]\w*)*)`),
		attr:   whole(` ([a-zA-Z]\w*) : (?:list \( (` + kind + `) \)|(` + kind + `)) (?:>= (-?\d+) )?(?:= (\S.*))?`),
		arg:    whole(` ([a-z][a-z0-9_]*) : (Ref \( )?(?:(\w+) \* )?(\w+) (\))? `),
		quoted: regexp.MustCompile(quoted),
	}
})

// Parse returns the signature, or an InvalidArgument error that quotes the part at fault.
func (s Spec) Parse() (*pb.OpDef, error) {
	if !grammar().op.MatchString(s.Name) {
		return nil, status.Invalidf("%q is not an op's name, such as MyOp", s.Name)
	}
	def := &pb.OpDef{Name: s.Name}
	for _, text := range s.Attrs {
		if err := addAttr(def, text); err != nil {
			return nil, status.Invalidf("op %s: attribute %q: %w", s.Name, text, err)
		}
	}
	for i, text := range slices.Concat(s.Inputs, s.Outputs) {
		args, what := &def.InputArg, "input"
		if i >= len(s.Inputs) {
			args, what = &def.OutputArg, "output"
		}
		if err := addArg(def, args, text); err != nil {
			return nil, status.Invalidf("op %s: %s %q: %w", s.Name, what, text, err)
		}
	}
	for _, attr := range def.Attr {
		if attr.DefaultValue == nil {
			continue
		}
		// The copy is checked, since checkAttr takes the default itself on trust.
		if err := checkAttr(attr, proto.CloneOf(attr.DefaultValue)); err != nil {
			return nil, status.Invalidf("op %s: the default of %w", s.Name, err)
		}
	}
	return def, nil
}

func attrNamed(def *pb.OpDef, name string) *pb.OpDef_AttrDef {
	if i := slices.IndexFunc(def.Attr, func(a *pb.OpDef_AttrDef) bool { return a.Name == name }); i >= 0 {
		return def.Attr[i]
	}
	return nil
}

// valueFields maps each kind of attribute to the field of AttrValue that holds it.
var valueFields = map[string]string{
	"string": "s", "int": "i", "float": "f", "bool": "b", "type": "type", "shape": "shape", "tensor": "tensor", "func": "func",
}

var errNameTaken = errors.New("the name is taken")

func addAttr(def *pb.OpDef, text string) error {
	parts := grammar().attr.FindStringSubmatch(text)
	if parts == nil {
		return errors.New(`expected "name: type", then optionally ">= minimum" and "= default"`)
	}
	name, isList, minimum, fallback := parts[1], parts[2] != "", parts[4], parts[5]
	if attrNamed(def, name) != nil || typeNamed(name) != tensor.Invalid {
		return errNameTaken
	}
	kind, allowed, err := parseKind(parts[2] + parts[3])
	if err != nil {
		return err
	}
	attr := &pb.OpDef_AttrDef{Name: name, Type: kind, AllowedValues: allowed, HasMinimum: minimum != ""}
	literal := valueFields[kind] + ": " + fallback
	if isList {
		attr.Type, literal = "list("+kind+")", "list {"+literal+"}"
	}
	if attr.HasMinimum {
		attr.Minimum, err = strconv.ParseInt(minimum, 10, 64)
		if err != nil || (isList && attr.Minimum < 0) || (!isList && kind != "int") {
			return fmt.Errorf("a %s cannot have the minimum %s", attr.Type, minimum)
		}
	}
	if fallback != "" {
		attr.DefaultValue = new(pb.AttrValue)
		if prototext.Unmarshal([]byte(literal), attr.DefaultValue) != nil {
			return fmt.Errorf("%s is not a %s", fallback, attr.Type)
		}
	}
	def.Attr = append(def.Attr, attr)
	return nil
}

// parseKind reads an attribute's type, or the set of strings or of element types that it allows.
func parseKind(text string) (kind string, allowed *pb.AttrValue, err error) {
	if valueFields[text] != "" {
		return text, nil, nil
	}
	list := new(pb.AttrValue_ListValue)
	allowed = &pb.AttrValue{Value: &pb.AttrValue_List{List: list}}
	members, isSet := strings.CutPrefix(strings.TrimSuffix(text, "}"), "{")
	members = strings.TrimSuffix(strings.TrimSpace(members), ",")
	if grammar().quoted.MatchString(members) {
		if prototext.Unmarshal([]byte("s: ["+members+"]"), list) != nil {
			return "", nil, fmt.Errorf("%s is not a set of strings", text)
		}
		return "string", allowed, nil
	}
	for member := range strings.SplitSeq(members, ",") {
		types := typeClass(strings.TrimSpace(member))
		if dtype := typeNamed(strings.TrimSpace(member)); isSet && dtype != tensor.Invalid {
			types = []pb.DataType{pb.DataType(dtype)}
		}
		if types == nil {
			return "", nil, fmt.Errorf("%q is not a type", strings.TrimSpace(member))
		}
		list.Type = append(list.Type, types...)
	}
	return "type", allowed, nil
}

func typeNamed(name string) tensor.DType {
	switch name {
	case "half":
		return tensor.Float16
	case "float":
		return tensor.Float32
	case "double":
		return tensor.Float64
	}
	for _, dtype := range tensor.DTypes() {
		if dtype.String() == name {
			return dtype
		}
	}
	return tensor.Invalid
}

func typeClass(name string) (types []pb.DataType) {
	for _, dtype := range tensor.DTypes() {
		var member bool
		switch isReal := dtype.IsFloat() || dtype.IsInteger(); name {
		case "numbertype", "numerictype":
			member = isReal || dtype.IsComplex() || dtype.IsQuantized()
		case "realnumbertype", "realnumerictype":
			member = isReal
		case "quantizedtype":
			member = dtype.IsQuantized()
		}
		if member {
			types = append(types, pb.DataType(dtype))
		}
	}
	return types
}

func addArg(def *pb.OpDef, args *[]*pb.OpDef_ArgDef, text string) error {
	parts := grammar().arg.FindStringSubmatch(text)
	if parts == nil || (parts[2] == "") != (parts[5] == "") {
		return errors.New(`expected "name: type" or "name: length * type", with a name in lower case`)
	}
	arg, typeName := &pb.OpDef_ArgDef{Name: parts[1], IsRef: parts[2] != "", NumberAttr: parts[3]}, parts[4]
	if attrNamed(def, arg.Name) != nil || slices.ContainsFunc(*args, func(a *pb.OpDef_ArgDef) bool { return a.Name == arg.Name }) {
		return errNameTaken
	}
	length := attrNamed(def, arg.NumberAttr)
	if arg.NumberAttr != "" && (length.GetType() != "int" || length.Minimum < 0) {
		return fmt.Errorf("%s is not an int attribute that can be a length", arg.NumberAttr)
	}
	switch dtype, attr := typeNamed(typeName), attrNamed(def, typeName); {
	case dtype != tensor.Invalid:
		arg.Type = pb.DataType(dtype)
		def.IsStateful = def.IsStateful || dtype == tensor.Resource
	case attr.GetType() == "type":
		arg.TypeAttr = typeName
	case attr.GetType() == "list(type)" && length == nil:
		arg.TypeListAttr, length = typeName, attr
	default:
		return fmt.Errorf("%s is neither a type nor an attribute that gives one", typeName)
	}
	if length != nil && !length.HasMinimum {
		length.HasMinimum, length.Minimum = true, 1
	}
	*args = append(*args, arg)
	return nil
}
