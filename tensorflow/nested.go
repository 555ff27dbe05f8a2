package tensorflow

import (
	"reflect"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// encode copies nested slices and arrays into a tensor.
func encode(value reflect.Value) (*tensor.Tensor, error) {
	e, shape, err := measure(value)
	if err == nil { // rows may share their memory, and be too many even to look at
		_, err = tensor.SizeOf(e.dtype, shape, tensor.MaxBytes())
	}
	if err == nil {
		err = checkEven(value, shape)
	}
	if err != nil {
		return nil, err
	}
	t, err := tensor.New(e.dtype, shape)
	if err != nil {
		return nil, err
	}
	if flat := e.flat(t); len(shape) == 0 {
		flat.Index(0).Set(value.Convert(e.goType))
	} else if t.Len() > 0 {
		flatten(flat, 0, value, len(shape))
	}
	return t, nil
}

// measure finds the element type, and the shape that the first element of each level shows.
func measure(value reflect.Value) (*element, tensor.Shape, error) {
	if !value.IsValid() {
		return nil, nil, status.Invalidf("nil cannot be a tensor")
	}
	var shape tensor.Shape
	whole, typ := value.Type(), value.Type()
	for ; typ.Kind() == reflect.Slice || typ.Kind() == reflect.Array; typ = typ.Elem() {
		if len(shape) == tensor.MaxRank {
			return nil, nil, status.Invalidf("a %v has more than the limit of %d dimensions", whole, tensor.MaxRank)
		}
		shape = append(shape, value.Len())
		if value.Len() > 0 {
			value = value.Index(0)
		} else {
			value = reflect.Zero(typ.Elem())
		}
	}
	e := elementOfKind(typ.Kind())
	if e == nil {
		return nil, nil, status.Invalidf("a value of type %v cannot be a tensor: the elements must be booleans, strings or numbers of a fixed size, such as int32", whole)
	}
	return e, shape, nil
}

func checkEven(value reflect.Value, shape tensor.Shape) error {
	if len(shape) > 0 && value.Len() != shape[0] {
		return status.Invalidf("mismatched slice lengths: %d and %d", shape[0], value.Len())
	}
	for i := 0; len(shape) > 1 && i < shape[0]; i++ {
		if err := checkEven(value.Index(i), shape[1:]); err != nil {
			return err
		}
	}
	return nil
}

// flatten copies a value of the given rank into flat from an offset on, and returns where it ended.
func flatten(flat reflect.Value, offset int, value reflect.Value, rank int) int {
	count, elem := value.Len(), flat.Type().Elem()
	switch {
	case rank > 1:
		for i := range count {
			offset = flatten(flat, offset, value.Index(i), rank-1)
		}
		return offset
	case value.Type().Elem() == elem:
		reflect.Copy(flat.Slice(offset, offset+count), value)
	default:
		for i := range count {
			flat.Index(offset + i).Set(value.Index(i).Convert(elem))
		}
	}
	return offset + count
}

// decodedBytes returns the memory that decode takes, or -1 if that overflows. Even an empty tensor may have many rows.
func decodedBytes(t *tensor.Tensor) int {
	const sliceBytes = 24
	size, shape := t.Footprint(), t.Shape()
	if t.DType().IsHalf() {
		size *= 4 // as float32, twice
	}
	for axis := 1; axis < len(shape); axis++ {
		size = tensor.AddDims(size, tensor.MulDims(shape[:axis].Len(), sliceBytes))
	}
	return size
}

// decode copies a tensor into nested slices, with one allocation for each level.
func decode(t *tensor.Tensor) reflect.Value {
	flat, shape := elementOfType(t.DType()).flat(tensor.Widen(t)), t.Shape()
	if len(shape) == 0 {
		return flat.Index(0)
	}
	level := reflect.MakeSlice(flat.Type(), t.Len(), t.Len())
	reflect.Copy(level, flat)
	for axis := len(shape) - 1; axis > 0; axis-- {
		count, size := shape[:axis].Len(), shape[axis]
		rows := reflect.MakeSlice(reflect.SliceOf(level.Type()), count, count)
		for i := range count {
			rows.Index(i).Set(level.Slice3(i*size, (i+1)*size, (i+1)*size))
		}
		level = rows
	}
	return level
}
