// Package opcatalog describes the ops that Runnel runs, for people to read.
package opcatalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

//go:generate go run ./gen ../../docs/ops.md

const (
	engineFamily   = "control flow"
	maxSuggestions = 8
)

// Op is a supported op.
type Op struct {
	Name   string `json:"name"`
	Family string `json:"family"`
	// TypeAttr is the attribute that Types are the values of. Both are empty if the op's types are fixed.
	TypeAttr string   `json:"type_attribute,omitempty"`
	Types    []string `json:"types,omitempty"`
	// Summary is Types in few words, or the op's fixed types.
	Summary    string  `json:"-"`
	Inputs     []Field `json:"inputs"`
	Outputs    []Field `json:"outputs"`
	Attributes []Field `json:"attributes"`
}

// Field is an argument or an attribute.
type Field struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Default string `json:"default,omitempty"`
}

// All returns every supported op, sorted by family and name.
func All() []Op {
	families := map[string]string{}
	for _, family := range ops.Families() {
		for _, name := range kernel.NewRegistry(family.Register).Names() {
			families[name] = family.Name
		}
	}
	for _, name := range compile.EngineOps() {
		families[name] = engineFamily
	}
	var all []Op
	for name, family := range families {
		if def := opdef.Lookup(name); def != nil && name[0] != '_' { // internal ops appear in no model
			all = append(all, describe(def, family))
		}
	}
	slices.SortFunc(all, func(a, b Op) int { return cmp.Or(cmp.Compare(a.Family, b.Family), cmp.Compare(a.Name, b.Name)) })
	return all
}

// Find returns the op of that name, in any case. The error suggests others.
func Find(name string) (Op, error) {
	all := All()
	if i := slices.IndexFunc(all, func(op Op) bool { return op.Name == name }); i >= 0 {
		return all[i], nil
	}
	if opdef.Lookup(name) != nil {
		return Op{}, status.Errorf(status.Unimplemented, "%s is a TensorFlow op that Runnel lacks", name)
	}
	var similar []string
	for _, op := range all {
		if strings.EqualFold(op.Name, name) {
			return op, nil
		}
		if strings.Contains(strings.ToLower(op.Name), strings.ToLower(name)) && len(similar) < maxSuggestions {
			similar = append(similar, op.Name)
		}
	}
	if len(similar) > 0 {
		return Op{}, status.Errorf(status.NotFound, "there is no op %q; there are %s", name, strings.Join(similar, ", "))
	}
	return Op{}, status.Errorf(status.NotFound, "there is no op %q", name)
}

func describe(def *pb.OpDef, family string) Op {
	op := Op{Name: def.GetName(), Family: family, Inputs: arguments(def.GetInputArg()), Outputs: arguments(def.GetOutputArg()), Attributes: []Field{}}
	for _, attr := range def.GetAttr() {
		op.Attributes = append(op.Attributes, Field{attr.GetName(), attr.GetType(), formatValue(attr.GetDefaultValue())})
	}
	attr, chooses := typeAttribute(def)
	if attr == nil {
		op.Summary = summarize(fixedTypes(def))
		return op
	}
	allowed := attr.GetAllowedValues().GetList().GetType()
	types := slices.DeleteFunc(tensor.DTypes(), func(dtype tensor.DType) bool {
		return len(allowed) > 0 && !slices.Contains(allowed, pb.DataType(dtype)) ||
			chooses && family != engineFamily && !ops.Builtin().Supports(op.Name, dtype)
	})
	op.TypeAttr, op.Summary = attr.GetName(), summarize(types)
	for _, dtype := range types {
		op.Types = append(op.Types, dtype.String())
	}
	return op
}

// typeAttribute returns the attribute that chooses the op's kernel, or failing that its first type.
func typeAttribute(def *pb.OpDef) (attr *pb.OpDef_AttrDef, chooses bool) {
	name := "T"
	if op := ops.Builtin().Lookup(def.GetName()); op != nil {
		name = op.TypeAttr()
	}
	for _, candidate := range def.GetAttr() {
		if candidate.GetType() == "type" && candidate.GetName() == name {
			return candidate, true
		}
		if attr == nil && (candidate.GetType() == "type" || candidate.GetType() == "list(type)") {
			attr = candidate
		}
	}
	return attr, false
}

func fixedTypes(def *pb.OpDef) (types []tensor.DType) {
	for _, arg := range slices.Concat(def.GetInputArg(), def.GetOutputArg()) {
		types = append(types, tensor.DType(arg.GetType()))
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// Groups names the sets of types that summaries abbreviate.
func Groups() []Group {
	numbers := func(d tensor.DType) bool { return d.IsFloat() || d.IsInteger() || d.IsComplex() }
	groups := []Group{
		{Name: "all", has: tensor.DType.Valid}, {Name: "numbers", has: numbers},
		{Name: "floats", has: tensor.DType.IsFloat}, {Name: "complex", has: tensor.DType.IsComplex},
		{Name: "integers", has: tensor.DType.IsInteger}, {Name: "signed", has: tensor.DType.IsSigned},
		{Name: "unsigned", has: tensor.DType.IsUnsigned}, {Name: "quantized", has: tensor.DType.IsQuantized},
	}
	for i, group := range groups {
		groups[i].Types = slices.DeleteFunc(tensor.DTypes(), func(d tensor.DType) bool { return !group.has(d) })
	}
	return groups
}

// Group is a set of types with a short name.
type Group struct {
	Name  string
	Types []tensor.DType
	has   func(tensor.DType) bool
}

func summarize(types []tensor.DType) string {
	var words []string
	left := slices.Clone(types)
	for _, group := range Groups() {
		if rest := slices.DeleteFunc(slices.Clone(left), group.has); len(left)-len(rest) == len(group.Types) {
			words, left = append(words, group.Name), rest
		}
	}
	for _, dtype := range left {
		words = append(words, dtype.String())
	}
	return strings.Join(words, ", ")
}

func arguments(args []*pb.OpDef_ArgDef) []Field {
	fields := make([]Field, len(args))
	for i, arg := range args {
		kind := cmp.Or(arg.GetTypeAttr(), arg.GetTypeListAttr(), tensor.DType(arg.GetType()).String())
		if arg.GetIsRef() {
			kind = "ref " + kind
		}
		if arg.GetNumberAttr() != "" {
			kind = arg.GetNumberAttr() + " * " + kind
		}
		fields[i] = Field{Name: arg.GetName(), Type: kind}
	}
	return fields
}

func formatValue(value *pb.AttrValue) string {
	switch v := value.GetValue().(type) {
	case *pb.AttrValue_S:
		return fmt.Sprintf("%q", v.S)
	case *pb.AttrValue_I:
		return fmt.Sprint(v.I)
	case *pb.AttrValue_F:
		return fmt.Sprint(v.F)
	case *pb.AttrValue_B:
		return fmt.Sprint(v.B)
	case *pb.AttrValue_Type:
		return tensor.DType(v.Type).String()
	case *pb.AttrValue_Shape:
		return tensor.PartialFromProto(v.Shape).String()
	case *pb.AttrValue_Tensor:
		if t, err := tensor.FromProto(v.Tensor); err == nil {
			return t.String()
		}
	case *pb.AttrValue_List:
		if len(v.List.GetF()) > 0 {
			return fmt.Sprint(v.List.GetF())
		} else if len(v.List.GetS()) > 0 {
			return fmt.Sprintf("%q", v.List.GetS())
		}
		return fmt.Sprint(v.List.GetI())
	}
	return ""
}
