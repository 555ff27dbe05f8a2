package kernel

import (
	"io"
	"maps"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// ShareWith lets other find each of r's resources too, under its name with a suffix.
// It leaves out those that need closing, since other would close them.
func (r *Resources) ShareWith(other *Resources, suffix string) {
	r.mu.Lock()
	objects := maps.Clone(r.objects)
	r.mu.Unlock()
	for key, object := range objects {
		if _, closes := object.(io.Closer); !closes {
			key.Name += suffix
			_, _ = Obtain(other, key, func() (tensor.Object, error) { return object, nil }) // any object will do
		}
	}
}
