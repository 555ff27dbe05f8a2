package binding

import (
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// NewRemoteVariable wraps the handle of a variable on another task. It has no State.
func NewRemoteVariable(name string, handle *eager.Handle, dtype tensor.DType, shape tensor.Partial) *Variable {
	v := &Variable{name: name, dtype: dtype, shape: shape, trainable: true}
	v.handle = Computed(nil, variableHandle{handle, v})
	return v
}

// RemoteDevice returns the name of the variable's device if that is on another task, or else "".
func (v *Variable) RemoteDevice() string {
	if v.handle == nil || v.state != nil {
		return ""
	}
	return Eager(v.handle.Value(0)).Device().Name
}
