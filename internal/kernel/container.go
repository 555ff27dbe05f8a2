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
