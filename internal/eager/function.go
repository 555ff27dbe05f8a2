package eager

import (
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

type function struct {
	def   *pb.FunctionDef
	added int // times, less the times removed
}

// AddFunction lets def, which must not change afterwards, be called by its name, as an op or through
// an attribute. Adding the same function again is cheap, and counted; another of that name is refused.
func (c *Context) AddFunction(def *pb.FunctionDef) error {
	name := def.GetSignature().GetName()
	switch {
	case name == "":
		return status.Invalidf("the function has no name")
	case opdef.Lookup(name) != nil:
		return status.Invalidf("function %q has the name of an op", name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.functions[name]
	if f == nil {
		f = &function{def: def}
		c.functions[name] = f
	}
	if f.def != def && !proto.Equal(f.def, def) {
		return status.Invalidf("there is already a different function named %q", name)
	}
	f.added++
	return nil
}

// RemoveFunction undoes one AddFunction. The last frees the plans that may have used the function.
func (c *Context) RemoveFunction(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.functions[name]
	if f == nil {
		return status.Invalidf("there is no function %q to remove", name)
	}
	if f.added--; f.added > 0 {
		return nil
	}
	delete(c.functions, name)
	caches := maps.Clone(*c.caches.Load())
	delete(caches, name)
	for _, cache := range caches {
		cache.forgetCallers(name)
	}
	c.caches.Store(&caches)
	if cluster := c.Cluster(); cluster != nil {
		cluster.Forget(name)
	}
	return nil
}

func (cache *opCache) forgetCallers(name string) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	maps.DeleteFunc(cache.kernels, func(_ string, k *prepared) bool { return k.callees[name] != nil })
	cache.last.Store(nil)
}

// Function returns a registered function, or nil. The caller must not change it.
func (c *Context) Function(name string) *pb.FunctionDef {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if f := c.functions[name]; f != nil {
		return f.def
	}
	return nil
}

// reach adds to found the functions that a node names, and those that they name in turn.
func (c *Context) reach(found map[string]*pb.FunctionDef, op string, attrs map[string]*pb.AttrValue) error {
	for pending := []*pb.NameAttrList{{Name: op, Attr: attrs}}; len(pending) > 0; {
		use := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, value := range use.GetAttr() {
			pending = append(append(pending, value.GetFunc()), value.GetList().GetFunc()...)
		}
		name := use.GetName()
		if name == "" || found[name] != nil || opdef.Lookup(name) != nil {
			continue
		}
		def := c.Function(name)
		if def == nil {
			return status.Errorf(status.NotFound, "there is no op or function %q", name)
		}
		found[name] = def
		for _, node := range def.NodeDef {
			pending = append(pending, &pb.NameAttrList{Name: node.GetOp(), Attr: declared(node)})
		}
	}
	return nil
}

// declared leaves out the attributes that are mere annotations, which may name functions that are gone.
func declared(node *pb.NodeDef) map[string]*pb.AttrValue {
	attrs := maps.Clone(node.GetAttr())
	maps.DeleteFunc(attrs, func(name string, _ *pb.AttrValue) bool { return strings.HasPrefix(name, "_") })
	return attrs
}
