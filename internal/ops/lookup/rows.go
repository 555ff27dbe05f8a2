package lookup

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// rowBatch is how many keys are located before their values are fetched.
const rowBatch = 512

var rowBuffers = sync.Pool{New: func() any { return new([rowBatch]int) }}

// findRows fills out with the rows of values that locate gives for count keys, or with their defaults.
func findRows(count int, values, defaults, out *tensor.Tensor, locate func(rows []int, start int)) {
	buffer := rowBuffers.Get().(*[rowBatch]int)
	defer rowBuffers.Put(buffer)
	for start := 0; start < count; start += rowBatch {
		rows, width := buffer[:min(rowBatch, count-start)], out.Len()/count
		locate(rows, start)
		switch scalars := width == 1 && defaults.Len() == 1; {
		case scalars && out.DType().Size() == 8:
			fetchScalars[uint64](rows, start, values, defaults, out)
		case scalars && out.DType().Size() == 4:
			fetchScalars[uint32](rows, start, values, defaults, out)
		case scalars && out.DType() == tensor.String:
			fetchScalars[string](rows, start, values, defaults, out)
		default:
			fetchRows(rows, start, width, values, defaults, out)
		}
	}
}

func fetchScalars[T any](rows []int, start int, values, defaults, out *tensor.Tensor) {
	dst, src, fallback := tensor.Raw[T](out)[start:], tensor.Raw[T](values), tensor.Raw[T](defaults)[0]
	for i, row := range rows {
		if row == absent {
			dst[i] = fallback
		} else {
			dst[i] = src[row]
		}
	}
}

func fetchRows(rows []int, start, width int, values, defaults, out *tensor.Tensor) {
	for i, row := range rows {
		switch offset := (start + i) * width; {
		case row != absent:
			tensor.Copy(out, offset, values, row*width, width)
		case defaults.Len() == out.Len():
			tensor.Copy(out, offset, defaults, offset, width)
		default:
			tensor.Copy(out, offset, defaults, 0, width)
		}
	}
}
