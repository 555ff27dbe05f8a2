package kernel

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Key names a resource. Kind keeps apart the names of variables, tables, queues and so on.
type Key struct {
	Kind, Container, Name string
}

// anonymousName is the shared_name with which TensorFlow asks for a new resource each time.
const anonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// SharedKey returns the key of the resource that a node makes, from its
// container and shared_name attributes. Without a shared name it is the node's own.
func SharedKey(n *Node, kind string) Key {
	key := Key{Kind: kind, Container: n.Attr.String("container"), Name: n.Attr.String("shared_name")}
	if key.Name == "" {
		key.Name = n.Name
	}
	return key
}

// Anonymous reports whether the key stands for a new resource at each use.
func (k Key) Anonymous() bool { return k.Name == anonymousName }

// Resources holds named, mutable objects. The zero value is empty. It is safe for concurrent use.
type Resources struct {
	mu      sync.Mutex
	objects map[Key]tensor.Object
	epoch   atomic.Uint64
}

// Obtain returns the resource under key, which it creates if need be. create must not use r.
func Obtain[T tensor.Object](r *Resources, key Key, create func() (T, error)) (T, error) {
	if key.Anonymous() {
		return create()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if object, found := r.objects[key]; found {
		return as[T](object)
	}
	object, err := create()
	if err == nil {
		if r.objects == nil {
			r.objects = map[Key]tensor.Object{}
		}
		r.objects[key] = object
	}
	return object, err
}

// Find returns the resource under key, or a NotFound error.
func Find[T tensor.Object](r *Resources, key Key) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	object, found := r.objects[key]
	if !found {
		var none T
		return none, status.Errorf(status.NotFound, "there is no %s named %q", key.Kind, key.Name)
	}
	return as[T](object)
}

// Delete forgets a resource. Handles to it stay valid.
func (r *Resources) Delete(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.objects, key)
}

// Close forgets every resource, and closes those that are io.Closers.
func (r *Resources) Close() error {
	r.mu.Lock()
	objects := r.objects
	r.objects = nil
	r.mu.Unlock()
	var errs []error
	for _, object := range objects {
		if closer, ok := object.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

// Epoch changes whenever a bound variable is written, which outdates the plans compiled before.
func (r *Resources) Epoch() uint64 { return r.epoch.Load() }

// Object returns the resource or variant that an input holds, which must be one, of type T.
func Object[T tensor.Object](c *Context, i int) (T, error) {
	input := c.Inputs[i]
	if input.DType().Storage() != tensor.Variant || input.Len() != 1 {
		var none T
		return none, status.Invalidf("input %d must be one handle, but is %v%v", i, input.DType(), input.Shape())
	}
	return as[T](tensor.Data[tensor.Object](input)[0])
}

func as[T tensor.Object](object tensor.Object) (T, error) {
	typed, ok := object.(T)
	switch {
	case ok:
		return typed, nil
	case object == nil:
		return typed, status.Invalidf("the handle is empty")
	}
	return typed, status.Invalidf("the handle holds a %s, which this op cannot use", object.TypeName())
}
