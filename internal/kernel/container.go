package kernel

import (
	"errors"
	"io"
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Reset is Close for the resources of some containers. It outdates the plans compiled before, which may hold them.
func (r *Resources) Reset(containers ...string) error {
	var dropped []tensor.Object
	r.mu.Lock()
	for key, object := range r.objects {
		if slices.Contains(containers, key.Container) {
			dropped = append(dropped, object)
			delete(r.objects, key)
		}
	}
	r.mu.Unlock()
	var errs []error
	for _, object := range dropped {
		switch object := object.(type) {
		case *Variable:
			r.epoch.Add(1)
		case io.Closer:
			errs = append(errs, object.Close())
		}
	}
	return errors.Join(errs...)
}

// Publish returns a key under which object can be found. One that has none yet gets this name.
func (r *Resources) Publish(object tensor.Object, name string) Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, held := range r.objects {
		if held == object {
			return key
		}
	}
	if r.objects == nil {
		r.objects = map[Key]tensor.Object{}
	}
	key := Key{Kind: object.TypeName(), Name: name}
	r.objects[key] = object
	return key
}
