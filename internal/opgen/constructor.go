package main

import (
	"bytes"
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/opcatalog"
	"github.com/runnel-ml/runnel/internal/pb"
)

const commentWidth = 100

var goTypes = map[string]string{
	"string": "string", "int": "int64", "float": "float32", "bool": "bool",
	"type": "tf.DataType", "shape": "tf.Shape", "tensor": "tf.Tensor",
}

// renamed gives the official binding's names for some arguments and attributes, of one op or of all.
var renamed = map[string]string{
	"reduction_indices": "axis", "split_dim": "axis", "squeeze_dims": "axis", "ExpandDims.dim": "axis",
	"Select.t": "x", "Select.e": "y", "Where.input": "condition",
}

// constructor is an op's signature, sorted as Go takes it. Attributes that follow from the inputs are left out.
type constructor struct {
	def                *pb.OpDef
	described          opcatalog.Op
	required, optional []*pb.OpDef_AttrDef
	taken              map[string]bool // the names in use in the function
}

func newConstructor(def *pb.OpDef, described opcatalog.Op) *constructor {
	c := &constructor{def: def, described: described, taken: map[string]bool{}}
	for _, name := range []string{"scope", "optional", "o", "tf", "attrs", "with", "one", "single", "list"} {
		c.taken[name] = true
	}
	for _, attr := range def.Attr {
		inferred := slices.ContainsFunc(def.InputArg, func(arg *pb.OpDef_ArgDef) bool {
			return attr.Name == arg.TypeAttr || attr.Name == arg.NumberAttr || attr.Name == arg.TypeListAttr
		})
		switch {
		case inferred:
		case attr.DefaultValue == nil:
			c.required = append(c.required, attr)
		default:
			c.optional = append(c.optional, attr)
		}
	}
	return c
}

func (c *constructor) rename(name string) string {
	return cmp.Or(renamed[c.def.Name+"."+name], renamed[name], name)
}

// declare returns a Go name for an argument or attribute that nothing else in the function has.
func (c *constructor) declare(name string) string {
	name = c.rename(name)
	for token.IsKeyword(name) || c.taken[name] {
		name += "_"
	}
	c.taken[name] = true
	return name
}

func isList(arg *pb.OpDef_ArgDef) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

func argType(arg *pb.OpDef_ArgDef) string {
	if isList(arg) {
		return "[]tf.Output"
	}
	return "tf.Output"
}

func attrType(attr *pb.OpDef_AttrDef) string {
	if element, ok := strings.CutPrefix(attr.Type, "list("); ok {
		return "[]" + goTypes[strings.TrimSuffix(element, ")")]
	}
	return goTypes[attr.Type]
}

func camelCase(name string) string {
	var camel strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' }) {
		camel.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return camel.String()
}

func (c *constructor) write(w *bytes.Buffer) {
	params, call := c.call()
	results, values := c.results()
	w.WriteString("\n")
	c.writeDoc(w)
	fmt.Fprintf(w, "func %s(%s) (%s) {\n", c.def.Name, strings.Join(params, ", "), strings.Join(results, ", "))
	switch {
	case len(values) == 0:
		fmt.Fprintf(w, "return %s\n}\n", call)
	case len(values) == 1 && !isList(c.def.OutputArg[0]):
		fmt.Fprintf(w, "return %s.Output(0)\n}\n", call)
	default:
		fmt.Fprintf(w, "o := %s\nreturn %s\n}\n", call, strings.Join(values, ", "))
	}
	c.writeOptions(w)
}

// call returns the function's parameters, and the expression that applies the op to them.
func (c *constructor) call() (params []string, call string) {
	params = []string{"scope *Scope"}
	method, hasLists := "apply", slices.ContainsFunc(c.def.InputArg, isList)
	if hasLists {
		method = "applyLists"
	}
	var inputs, given []string
	for _, arg := range c.def.InputArg {
		name := c.declare(arg.Name)
		params = append(params, name+" "+argType(arg))
		if hasLists && !isList(arg) {
			name = "one(" + name + ")"
		}
		inputs = append(inputs, name)
	}
	for _, attr := range c.required {
		name := c.declare(attr.Name)
		params = append(params, name+" "+attrType(attr))
		given = append(given, fmt.Sprintf("%q: %s", attr.Name, name))
	}
	attrs := "nil"
	if len(given) > 0 {
		attrs = "attrs{" + strings.Join(given, ", ") + "}"
	}
	if len(c.optional) > 0 {
		params = append(params, "optional ..."+c.def.Name+"Attr")
		attrs = "with(" + attrs + ", optional)"
	}
	return params, fmt.Sprintf("scope.%s(%q, %s)", method, c.def.Name, strings.Join(append([]string{attrs}, inputs...), ", "))
}

// results returns the function's results, and the expressions that take them from the operation o.
func (c *constructor) results() (results, values []string) {
	if len(c.def.OutputArg) == 0 {
		return []string{"o *tf.Operation"}, nil
	}
	hasLists := slices.ContainsFunc(c.def.OutputArg, isList)
	for i, arg := range c.def.OutputArg {
		results = append(results, c.declare(arg.Name)+" "+argType(arg))
		switch {
		case isList(arg):
			values = append(values, fmt.Sprintf("list(o, %q)", arg.Name))
		case hasLists:
			values = append(values, fmt.Sprintf("single(o, %q)", arg.Name))
		default:
			values = append(values, fmt.Sprintf("o.Output(%d)", i))
		}
	}
	return results, values
}

func (c *constructor) writeDoc(w *bytes.Buffer) {
	op := c.described
	doc := fmt.Sprintf("%s applies the op %s(%s)", op.Name, op.Name, c.fields(op.Inputs))
	if len(op.Outputs) > 0 {
		doc += ", which gives " + c.fields(op.Outputs)
	}
	doc += "."
	if op.TypeAttr != "" && op.Summary != "all" {
		doc += fmt.Sprintf(" %s may be: %s.", op.TypeAttr, op.Summary)
	}
	writeComment(w, doc)
}

func (c *constructor) fields(list []opcatalog.Field) string {
	described := make([]string, len(list))
	for i, field := range list {
		described[i] = c.rename(field.Name) + ": " + field.Type
	}
	return strings.Join(described, ", ")
}

func (c *constructor) writeOptions(w *bytes.Buffer) {
	if len(c.optional) == 0 {
		return
	}
	op := c.def.Name
	fmt.Fprintf(w, "\n// %[1]sAttr is an option of [%[1]s].\ntype %[1]sAttr func(attrs)\n", op)
	for _, attr := range c.optional {
		name := op + camelCase(c.rename(attr.Name))
		at := slices.IndexFunc(c.described.Attributes, func(field opcatalog.Field) bool { return field.Name == attr.Name })
		w.WriteString("\n")
		writeComment(w, fmt.Sprintf("%s sets %s, which is %s by default.%s",
			name, attr.Name, cmp.Or(c.described.Attributes[at].Default, "empty"), choices(attr)))
		fmt.Fprintf(w, "func %s(value %s) %sAttr { return set(%q, value) }\n", name, attrType(attr), op, attr.Name)
	}
}

func choices(attr *pb.OpDef_AttrDef) string {
	if allowed := attr.AllowedValues.GetList().GetS(); len(allowed) > 0 {
		return fmt.Sprintf(" It is one of %q.", allowed)
	}
	return ""
}

func writeComment(w *bytes.Buffer, text string) {
	line := "//"
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > commentWidth {
			w.WriteString(line + "\n")
			line = "//"
		}
		line += " " + word
	}
	w.WriteString(line + "\n")
}
