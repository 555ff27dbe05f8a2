package construct

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Function is a FunctionDef that knows the functions it calls. It never changes.
type Function struct {
	def   *pb.FunctionDef
	scope *library // where its callees are, or nil

	// custom holds the gradients that a FunctionDef cannot, by node. They may refer to the nodes
	// of the graphs that the function was made from, so renamed says what became of those.
	custom  map[string]grad.Backward
	renamed map[*Node]string

	summaries sync.Map // the attributes and what is known of the arguments, as text, to []result
}

// NewFunction wraps a FunctionDef. The functions that it calls are those of library, if any,
// and then those of the graph that it is added to.
func NewFunction(def *pb.FunctionDef, library ...*pb.FunctionDef) (*Function, error) {
	functions, err := wrapFunctions(append([]*pb.FunctionDef{def}, library...))
	if err != nil {
		return nil, err
	}
	return functions[0], nil
}

// wrapFunctions returns functions that can find each other.
func wrapFunctions(defs []*pb.FunctionDef) ([]*Function, error) {
	scope := new(library)
	functions := mapSlice(defs, func(def *pb.FunctionDef) *Function { return &Function{def: def, scope: scope} })
	return functions, scope.add(functions, nil)
}

// ParseFunction decodes a serialized FunctionDef.
func ParseFunction(encoded []byte) (*Function, error) {
	def := new(pb.FunctionDef)
	if err := proto.Unmarshal(encoded, def); err != nil {
		return nil, status.Invalidf("the bytes are not a FunctionDef: %w", err)
	}
	return &Function{def: def}, nil
}

// Name returns the function's name.
func (f *Function) Name() string { return f.def.GetSignature().GetName() }

// Def returns the function's definition.
func (f *Function) Def() *pb.FunctionDef { return f.def }

// Library returns the definitions of the function and then of all that it calls, however deeply.
func (f *Function) Library() []*pb.FunctionDef { return mapSlice(withCallees(f), (*Function).Def) }

// String returns the function as text, for people.
func (f *Function) String() string { return prototext.Format(f.def) }

// Stateful reports whether the function has effects, or may give other results for the same arguments.
func (f *Function) Stateful() bool { return f.def.GetSignature().GetIsStateful() }

// Attr returns one of the function's own attributes.
func (f *Function) Attr(name string) (*pb.AttrValue, error) {
	if value := f.def.Attr[name]; value != nil {
		return value, nil
	}
	return nil, status.Invalidf("function %q has no attribute %q", f.Name(), name)
}

// WithAttr returns the function with an attribute set.
func (f *Function) WithAttr(name string, value *pb.AttrValue) *Function {
	def := proto.CloneOf(f.def)
	def.Attr = cloneAttrs(def.Attr)
	def.Attr[name] = value
	return &Function{def: def, scope: f.scope, custom: f.custom, renamed: f.renamed}
}

// NameFunctions returns attributes with each *Function and []*Function replaced by its name,
// and those functions. A grad.Builder that uses it can serve Call, If, Case and While.
func NameFunctions(values opdef.Values) (named opdef.Values, functions []*Function) {
	named = values
	reference := func(f *Function) *pb.NameAttrList {
		if len(functions) == 0 {
			named = maps.Clone(values)
		}
		functions = append(functions, f)
		return &pb.NameAttrList{Name: f.Name()}
	}
	for name, value := range values {
		switch v := value.(type) {
		case *Function:
			replacement := reference(v)
			named[name] = replacement
		case []*Function:
			if replacement := mapSlice(v, reference); len(v) > 0 {
				named[name] = replacement
			}
		}
	}
	slices.SortFunc(functions, func(a, b *Function) int { return strings.Compare(a.Name(), b.Name()) })
	return named, functions
}

// withCallees returns the functions, and then those that they call and know of.
func withCallees(roots ...*Function) []*Function {
	functions, seen := slices.Clone(roots), map[string]bool{}
	for _, f := range roots {
		seen[f.Name()] = true
	}
	for i := 0; i < len(functions); i++ {
		f := functions[i]
		for _, node := range f.def.GetNodeDef() {
			for _, name := range calleeNames(node) {
				if callee := f.scope.find(name); callee != nil && !seen[name] {
					functions, seen[name] = append(functions, callee), true
				}
			}
		}
	}
	return functions
}

// calleeNames returns the node's op, which may be a function, and the functions in its attributes.
func calleeNames(node *pb.NodeDef) []string {
	names := []string{node.GetOp()}
	for _, value := range node.GetAttr() {
		if f := value.GetFunc(); f != nil {
			names = append(names, f.Name)
		}
		for _, f := range value.GetList().GetFunc() {
			names = append(names, f.GetName())
		}
	}
	slices.Sort(names)
	return names
}

// AddFunction adds a function and those that it calls. gradient, unless it is nil, takes f's
// arguments and the gradients of its results, and returns those of its arguments.
// Adding an equal function again does nothing.
func (g *Graph) AddFunction(f, gradient *Function) error {
	if f == nil {
		return status.Invalidf("the function is missing")
	}
	if gradient == nil {
		return g.library.add(withCallees(f), nil)
	}
	return g.library.add(withCallees(f, gradient), []*pb.GradientDef{{FunctionName: f.Name(), GradientFunc: gradient.Name()}})
}

// RemoveFunction removes a function. Sessions that have seen it keep it.
func (g *Graph) RemoveFunction(name string) error { return g.library.remove(name) }

// Function returns one of the graph's functions, or nil.
func (g *Graph) Function(name string) *Function { return g.library.find(name) }

// Functions returns the graph's functions in the order in which they were added.
// The caller must not change the slice.
func (g *Graph) Functions() []*Function { return g.library.snapshot().functions }
