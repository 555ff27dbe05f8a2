package construct

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// library is a table of functions. Nil is the empty one.
type library struct {
	parent *library // searched second

	mu sync.RWMutex
	shelf
	byName map[string]*Function
}

// shelf is the contents of a library. Its slices only grow, or are replaced.
type shelf struct {
	functions []*Function
	gradients []*pb.GradientDef
	unknown   []byte // the fields of imported libraries that the schema lacks
	removals  int
}

func (l *library) find(name string) *Function {
	for ; l != nil; l = l.parent {
		l.mu.RLock()
		f := l.byName[name]
		l.mu.RUnlock()
		if f != nil {
			return f
		}
	}
	return nil
}

// gradientOf returns the function that was given as another's gradient, or nil.
func (l *library) gradientOf(name string) *Function {
	for at := l; at != nil; at = at.parent {
		if gradient := gradientName(at.snapshot().gradients, name); gradient != "" {
			return l.find(gradient)
		}
	}
	return nil
}

func gradientName(gradients []*pb.GradientDef, function string) string {
	for _, gradient := range gradients {
		if gradient.GetFunctionName() == function {
			return gradient.GetGradientFunc()
		}
	}
	return ""
}

func (l *library) snapshot() shelf {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return shelf{slices.Clip(l.functions), slices.Clip(l.gradients), slices.Clip(l.unknown), l.removals}
}

// add adds all of the functions and gradients, or none.
func (l *library) add(functions []*Function, gradients []*pb.GradientDef) error {
	if len(functions)+len(gradients) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.shelf
	err := l.insert(functions, gradients)
	if err != nil {
		for _, f := range l.functions[len(before.functions):] {
			delete(l.byName, f.Name())
		}
		l.shelf = before
	}
	return err
}

func (l *library) insert(functions []*Function, gradients []*pb.GradientDef) error {
	if l.byName == nil {
		l.byName = make(map[string]*Function, len(functions))
	}
	for _, f := range functions {
		switch name, old := f.Name(), l.byName[f.Name()]; {
		case name == "":
			return status.Invalidf("a function has no name")
		case old == nil && opdef.Lookup(name) != nil:
			return status.Invalidf("a function cannot be named %q, which is an op", name)
		case old == nil:
			l.functions, l.byName[name] = append(l.functions, f), f
		case old.def != f.def && !proto.Equal(old.def, f.def):
			return status.Invalidf("there is already a different function named %q", name)
		}
	}
	for _, gradient := range gradients {
		switch old := gradientName(l.gradients, gradient.GetFunctionName()); old {
		case "":
			l.gradients = append(l.gradients, gradient)
		case gradient.GetGradientFunc():
		default:
			return status.Invalidf("function %q already has the gradient %q", gradient.GetFunctionName(), old)
		}
	}
	return nil
}

// merge adds the contents of another library, all or none.
func (l *library) merge(s shelf) error {
	if err := l.add(s.functions, s.gradients); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unknown = append(l.unknown, s.unknown...)
	return nil
}

func (l *library) remove(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.byName[name]
	if f == nil {
		return status.Invalidf("there is no function %q", name)
	}
	delete(l.byName, name)
	l.functions = slices.DeleteFunc(slices.Clone(l.functions), func(other *Function) bool { return other == f })
	l.gradients = slices.DeleteFunc(slices.Clone(l.gradients), func(g *pb.GradientDef) bool { return g.GetFunctionName() == name })
	l.removals++
	return nil
}

func (l *library) def() *pb.FunctionDefLibrary {
	s := l.snapshot()
	def := &pb.FunctionDefLibrary{Function: mapSlice(s.functions, (*Function).Def), Gradient: s.gradients}
	def.ProtoReflect().SetUnknown(s.unknown)
	return def
}
