package kernel

import (
	"maps"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// AnonymousName is the shared_name that asks for a new resource at each use.
const AnonymousName = anonymousName

// Drop lets go of the tensors of the last execution, and keeps what the rule found.
func (c *Context) Drop() {
	for i := range c.Inputs {
		c.Inputs[i] = nil
	}
	for i := range c.Outputs {
		c.Outputs[i] = nil
	}
	c.Run = nil
}

// Owner returns the resources whose epoch changes when v is written while bound.
func (v *Variable) Owner() *Resources { return v.owner }

// Serial returns a number that no other variable of the process has.
func (v *Variable) Serial() uint64 { return v.order }

// DeleteKind forgets every resource of a kind. Handles to them stay valid.
func (r *Resources) DeleteKind(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.objects, func(key Key, _ tensor.Object) bool { return key.Kind == kind })
}

// RandomStream is the kind of resource that holds the position of a seeded random op.
const RandomStream = "random stream"
