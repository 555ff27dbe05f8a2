package ragged

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type stepper interface{ int32 | int64 | tensor.Float }

func rangeOps[T stepper](T) []kernel.Op {
	return []kernel.Op{{Name: "RaggedRange", Shape: rangeShape, Run: ranges[T]}}
}

func rangeShape(s *kernel.Shapes) {
	rows, scalars := unknown, 0
	for i := range 3 {
		if dims, ranked := s.In(i); len(dims) > 0 {
			rows = s.Merge("the lengths of starts, limits and deltas", rows, s.Rank(i, 1)[0])
		} else if ranked {
			scalars++
		}
	}
	if scalars == 3 {
		rows = 1
	}
	s.Set(0, tensor.AddDims(rows, 1))
	s.Set(1, unknown)
}

// steps counts the values from start up to limit. It is negative if an int cannot.
func steps[T stepper](start, limit, delta T) int {
	if delta > 0 && limit <= start || delta < 0 && limit >= start {
		return 0
	}
	if tensor.TypeOf[T]().IsFloat() {
		if count := math.Ceil(math.Abs(float64((limit - start) / delta))); count < math.MaxInt {
			return int(count)
		}
		return unknown
	}
	span, step := uint64(int64(limit)-int64(start)), uint64(int64(delta))
	if delta < 0 {
		span, step = -span, -step
	}
	return tensor.AddDims(tensor.ToInt((span-1)/step), 1)
}

func ranges[T stepper](c *kernel.Context) error {
	argument := func(i, row int) T { return kernel.In[T](c, i)[row*c.In(i).Rank()] }
	splits := make([]int, c.OutShape(0)[0])
	for row := range len(splits) - 1 {
		if argument(2, row) == 0 {
			return status.Invalidf("the delta of row %d is zero", row)
		}
		if splits[row+1] = tensor.AddDims(splits[row], steps(argument(0, row), argument(1, row), argument(2, row))); splits[row+1] < 0 {
			return status.Invalidf("the number of values overflows at row %d", row)
		}
	}
	if err := putSplits(c, 0, splits); err != nil {
		return err
	}
	out, err := c.Alloc(1, splits[len(splits)-1])
	if err != nil {
		return err
	}
	values := tensor.Data[T](out)
	for row := range len(splits) - 1 {
		value, delta := argument(0, row), argument(2, row)
		for i := splits[row]; i < splits[row+1]; i++ {
			values[i], value = value, value+delta
		}
	}
	return nil
}
