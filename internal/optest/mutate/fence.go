package mutate

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/tensor"
)

var fences = sync.OnceValue(func() [][]byte { return several(8, func() []byte { return fenced(16 * maxLen()) }) })

// Fence returns a borrowed copy of input i of a case that starts or ends at memory which
// faults, so that assembly cannot read past it unseen. It is valid until the next case.
func (s *Source) Fence(i int, t *tensor.Tensor) *tensor.Tensor {
	if size := len(t.Bytes()); i < len(fences()) && 0 < size && size <= len(fences()[i]) {
		memory, loan := fences()[i], new(tensor.Tensor)
		if !s.OneIn(4) {
			memory = memory[len(memory)-size:]
		}
		copy(memory, t.Bytes())
		if loan.SetForeign(t.DType(), t.Shape(), memory) == nil {
			return loan
		}
	}
	return t.Clone().Lend()
}
