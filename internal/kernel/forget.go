package kernel

import "github.com/runnel-ml/runnel/internal/tensor"

// Forget is Delete for a resource whose key is not at hand. It reports whether r held it.
func (r *Resources) Forget(object tensor.Object) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, held := range r.objects {
		if held == object {
			delete(r.objects, key)
			return true
		}
	}
	return false
}
