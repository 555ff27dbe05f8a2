package tensorflow

import (
	"fmt"
	"io"
	"reflect"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/handoff"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Tensor is a dense array of elements of one type.
//
// It holds the same thing as a [runnel.Tensor]: [NewTensor] and [Tensor.Runnel]
// go from one to the other without a copy.
type Tensor binding.Tensor

func wrapTensor(value *tensor.Tensor) *Tensor { return (*Tensor)(binding.NewTensor(value)) }

func (t *Tensor) open() (*tensor.Tensor, error) { return (*binding.Tensor)(t).Open() }

// NewTensor copies a Go value into a tensor. The value is a bool, a string or a number of
// a fixed size (not int or uint), or slices and arrays of those, nested evenly to any depth.
//
// The value may also be a [*runnel.Tensor]. Its memory is then shared, and must not change
// while the tensor, or anything that was given it, is in use.
func NewTensor(value any) (*Tensor, error) {
	var t *tensor.Tensor
	var err error
	switch v := value.(type) {
	case *runnel.Tensor:
		t, err = handoff.OpenTensor(v)
	case float32:
		t = tensor.Scalar(v)
	case int32:
		t = tensor.Scalar(v)
	default:
		t, err = encode(reflect.ValueOf(value))
	}
	if err != nil {
		return nil, binding.Error(err)
	}
	return wrapTensor(t), nil
}

// ReadTensor reads what [Tensor.WriteContentsTo] wrote, and no further.
func ReadTensor(dataType DataType, shape []int64, r io.Reader) (*Tensor, error) {
	dtype := tensor.DType(dataType)
	if err := checkFixedSize(dtype); err != nil {
		return nil, binding.Error(err)
	}
	t, err := tensor.New(dtype, binding.Dims(shape))
	if err != nil {
		return nil, binding.Error(err)
	}
	content := t.Bytes()
	if _, err := io.ReadFull(r, content); err != nil {
		return nil, err // as it is, since callers compare it with io.EOF
	}
	if dtype == tensor.Bool {
		for i, b := range content {
			content[i] = min(b, 1)
		}
	}
	return wrapTensor(t), nil
}

func checkFixedSize(dtype tensor.DType) error {
	if !dtype.Valid() || dtype.Size() == 0 {
		return status.Invalidf("a tensor of %v has no raw form: only numbers and booleans do", dtype)
	}
	return nil
}

// WriteContentsTo writes the elements of a numeric or boolean tensor, little-endian,
// without its type or shape. It returns the number of bytes written.
func (t *Tensor) WriteContentsTo(w io.Writer) (int64, error) {
	value, err := t.open()
	if err == nil {
		err = checkFixedSize(value.DType())
	}
	if err != nil {
		return 0, binding.Error(err)
	}
	n, err := w.Write(value.Bytes())
	return int64(n), err
}

// DataType returns the type of the elements.
func (t *Tensor) DataType() DataType {
	value, err := t.open()
	if err != nil {
		return 0
	}
	return DataType(value.DType())
}

// Shape returns the sizes of the dimensions, which is nil for a scalar.
func (t *Tensor) Shape() []int64 {
	value, err := t.open()
	if err != nil || value.Rank() == 0 {
		return nil
	}
	return binding.Sizes(value.Shape())
}

// Reshape gives t another shape with the same number of elements.
func (t *Tensor) Reshape(newShape []int64) error {
	value, err := t.open()
	if err != nil {
		return binding.Error(err)
	}
	dims := binding.Dims(newShape)
	if len(dims) > tensor.MaxRank || !dims.Known() || dims.Len() != value.Len() {
		return binding.Error(status.Invalidf("a tensor of shape %v cannot take shape %v", value.Shape(), newShape))
	}
	*t = *wrapTensor(value.Reshape(dims...))
	return nil
}

// Value returns a copy of the elements: a float32 for a scalar [Float], a [][]int64 for
// a matrix of [Int64], and so on. 16-bit floats come as float32, and quantized types as
// their integers. The value of a [Resource] or [Variant] is nil, as is one that the process has no room for.
func (t *Tensor) Value() any {
	value, err := t.open()
	if err != nil || elementOfType(value.DType()) == nil || limits.Reserve(decodedBytes(value)) != nil {
		return nil
	}
	return decode(value).Interface()
}

// Runnel returns t as the root package's tensor, sharing its memory.
// [runnel.Data] then gives the elements with no copy; do not change them.
func (t *Tensor) Runnel() *runnel.Tensor {
	value, _ := t.open() // a runnel.Tensor reports for itself that it holds nothing
	return handoff.WrapTensor(value).(*runnel.Tensor)
}

// String shows the type, the shape and the first few elements, as float32[2,2]{1 2 3 4}.
func (t *Tensor) String() string { return fmt.Sprint(t.Runnel()) }
