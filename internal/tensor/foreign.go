package tensor

import (
	"math"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/status"
)

// SetForeign makes t a borrowed numeric or boolean tensor at the start of memory, which must be
// aligned for the type and need not be Go's. It shares the shape.
func (t *Tensor) SetForeign(dtype DType, shape Shape, memory []byte) error {
	size, err := SizeOf(dtype, shape, math.MaxInt)
	if err != nil {
		return err
	}
	if dtype.Size() == 0 || size > len(memory) {
		return status.Invalidf("%d bytes cannot make a %v tensor of shape %v", len(memory), dtype, shape.String())
	}
	if dtype == Bool && size > 0 && slices.Max(memory[:size]) > 1 {
		memory = normalBools(memory[:size])
	}
	*t = Tensor{data: unsafe.Pointer(unsafe.SliceData(memory)), shape: shape, count: shape.Len(), dtype: dtype, borrowed: true}
	return nil
}
