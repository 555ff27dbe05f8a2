package kernel

import "github.com/runnel-ml/runnel/internal/tensor"

// Extend adds an op, whose kernels come from New, to a registry that may be in use. It replaces any
// that Extend added under that name. A built-in op keeps its rule and flags, and its own kernels
// serve the nodes for which New returns none.
func (r *Registry) Extend(op Op) { r.extensions.Store(op.Name, &op) }

func (r *Registry) extension(name string) *Op {
	if op, found := r.extensions.Load(name); found {
		return op.(*Op)
	}
	return nil
}

// Builtin reports whether an op has kernels that did not come from Extend.
func (r *Registry) Builtin(name string) bool { return len(r.ops[name]) > 0 }

// Promised returns what the rule said of an output, for a kernel that cannot be sure to agree.
func (c *Context) Promised(output int) tensor.Partial { return c.shapes.out[output] }

// Extended reports whether Extend has added to an op.
func (r *Registry) Extended(name string) bool { return r.extension(name) != nil }

// KeyOf returns the key under which r holds a resource, if it does.
func (r *Resources) KeyOf(object tensor.Object) (Key, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, held := range r.objects {
		if held == object {
			return key, true
		}
	}
	return Key{}, false
}

// Replaced returns the kernel from Extend that serves a node of a built-in op, or nil.
func (r *Registry) Replaced(n *Node) Kernel {
	if extension := r.extension(n.Op); extension != nil && r.Builtin(n.Op) {
		run, _ := extension.New(n) // Resolve reports an error
		return run
	}
	return nil
}
