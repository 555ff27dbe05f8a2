package eager

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

const (
	// maxKernels bounds the combinations of types and attributes that are kept for one op.
	maxKernels = 256
	// maxKeyBytes keeps large attributes, such as a constant's value, out of the cache.
	maxKeyBytes = 8 << 10
)

// prepared is an op made ready for some input types and attributes.
type prepared struct {
	context *Context
	key     string
	node    *opdef.Node
	impl    kernel.Impl
	// makesResource says that the op only names a variable. It has no inputs and no effect,
	// so it need not wait its turn, and its handle can take the variable's ID.
	makesResource bool
	missing       error // why the CPU cannot run the op, which a custom device may
	callees       map[string]*pb.FunctionDef
	idle          atomic.Pointer[kernel.Context]
}

// opCache is the kernels of one op or function.
type opCache struct {
	def        *pb.OpDef
	isFunction bool
	last       atomic.Pointer[prepared]

	mu      sync.RWMutex
	kernels map[string]*prepared
}

// Signature returns the signature of a registered function or an op, or a NotFound error.
func (c *Context) Signature(name string) (*pb.OpDef, error) {
	cache, err := c.cacheOf(name)
	if err != nil {
		return nil, err
	}
	return cache.def, nil
}

func (c *Context) cacheOf(name string) (*opCache, error) {
	if cache := (*c.caches.Load())[name]; cache != nil {
		return cache, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	caches := *c.caches.Load()
	if cache := caches[name]; cache != nil {
		return cache, nil
	}
	cache := &opCache{def: opdef.Lookup(name), kernels: map[string]*prepared{}}
	if f := c.functions[name]; f != nil {
		cache.def, cache.isFunction = f.def.Signature, true
	}
	if cache.def == nil {
		return nil, status.Errorf(status.NotFound, "there is no op or function %q", name)
	}
	caches = maps.Clone(caches)
	caches[cache.def.Name] = cache
	c.caches.Store(&caches)
	return cache, nil
}

// prepare returns op's kernel. It allocates nothing if that is cached.
func (c *Context) prepare(op *Op) (*prepared, error) {
	if c.closed.Load() {
		return nil, errClosed()
	}
	cache, err := c.cacheOf(op.Name)
	if err != nil {
		return nil, err
	}
	var room [192]byte
	key := appendInt(room[:0], len(op.Inputs))
	for i, input := range op.Inputs {
		if input == nil {
			return nil, status.Invalidf("input %d of %s has no value", i, op.Name)
		}
		key = append(key, byte(input.dtype))
	}
	key, cacheable := appendAttrs(key, cache.def, op.Attrs)
	if !cacheable || len(key) > maxKeyBytes {
		return c.newKernel(cache, op)
	}
	if k := cache.last.Load(); k != nil && k.key == string(key) {
		return k, nil
	}
	cache.mu.RLock()
	k := cache.kernels[string(key)]
	cache.mu.RUnlock()
	if k == nil {
		if k, err = c.newKernel(cache, op); err != nil || k.missing != nil { // a plugin may yet bring the kernel
			return k, err
		}
		k.key = string(key)
		cache.add(k)
	}
	cache.last.Store(k)
	return k, nil
}

// add keeps k. A full cache drops one at random, which suits a loop a little too long for it.
func (cache *opCache) add(k *prepared) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for key := range cache.kernels {
		if len(cache.kernels) < maxKernels {
			break
		}
		delete(cache.kernels, key)
	}
	cache.kernels[k.key] = k
}

var engineOps = sync.OnceValue(compile.EngineOps)

func (c *Context) newKernel(cache *opCache, op *Op) (*prepared, error) {
	node, err := bind(cache.def, op)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(slices.Concat(node.InTypes, node.OutTypes), tensor.DType.IsRef) {
		return nil, node.Blame(status.Errorf(status.Unimplemented, "ops on references cannot run eagerly; use resource variables"))
	}
	k := &prepared{context: c, node: node, makesResource: node.Op == "VarHandleOp"}
	if cache.isFunction || slices.Contains(engineOps(), node.Op) || unfuse.Has(node.Op) {
		err = k.prepareCall()
	} else if k.impl, k.missing = c.registry.Resolve(node); errors.Is(k.missing, userop.ErrNoKernel) {
		k.missing = status.Errorf(status.NotFound, "%w", k.missing)
	}
	return k, err
}

// bind makes op's node, which shares no memory with op.
func bind(def *pb.OpDef, op *Op) (*opdef.Node, error) {
	known := opdef.Values{}
	for _, attr := range def.Attr {
		if value, given := op.Attrs[attr.Name]; given {
			known[attr.Name] = value
		}
	}
	attrs, err := known.Encode()
	if err != nil {
		return nil, status.AtNode(err, def.Name, def.Name)
	}
	for name, value := range attrs {
		attrs[name] = proto.CloneOf(value)
	}
	isSharedName := func(attr *pb.OpDef_AttrDef) bool { return attr.Name == "shared_name" }
	if slices.ContainsFunc(def.Attr, isSharedName) && len(attrs["shared_name"].GetS()) == 0 {
		attrs["shared_name"] = &pb.AttrValue{Value: &pb.AttrValue_S{S: []byte(kernel.AnonymousName)}}
	}
	types := make([]tensor.DType, len(op.Inputs))
	for i, input := range op.Inputs {
		types[i] = input.dtype
	}
	node, err := opdef.Infer(def, def.Name, attrs, types)
	if err != nil {
		return nil, cmp.Or(checkOutputAttrs(def, attrs), err)
	}
	return node, nil
}

// checkOutputAttrs gives TensorFlow's code to the lack of an attribute that only the outputs depend on.
func checkOutputAttrs(def *pb.OpDef, attrs map[string]*pb.AttrValue) error {
	for _, attr := range def.Attr {
		uses := func(arg *pb.OpDef_ArgDef) bool {
			return slices.Contains([]string{arg.TypeAttr, arg.NumberAttr, arg.TypeListAttr}, attr.Name)
		}
		if attrs[attr.Name] == nil && attr.DefaultValue == nil && slices.ContainsFunc(def.OutputArg, uses) && !slices.ContainsFunc(def.InputArg, uses) {
			return status.AtNode(status.Errorf(status.NotFound, "attribute %q is missing", attr.Name), def.Name, def.Name)
		}
	}
	return nil
}
