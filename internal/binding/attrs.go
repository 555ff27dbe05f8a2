package binding

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Shape is tensorflow.Shape.
type Shape interface {
	NumDimensions() int
	Size(dim int) int64
}

// Partial returns a public shape in the engine's form.
func Partial[S Shape](shape S) tensor.Partial {
	if shape.NumDimensions() < 0 {
		return tensor.Partial{}
	}
	dims := make(tensor.Shape, shape.NumDimensions())
	for i := range dims {
		dims[i] = max(tensor.ToInt(shape.Size(i)), tensor.Unknown)
	}
	return tensor.Ranked(dims...)
}

// publicTensor is tensorflow.Tensor.
type publicTensor interface {
	~struct{ value *tensor.Tensor }
}

// LowerAttrs replaces the values of the public types DataType, Shape and Tensor, which are its
// type arguments, by the engine's. It copies the slices, which belong to the user.
func LowerAttrs[D ~uint32, S Shape, T publicTensor](attrs opdef.Values) (err error) {
	for name, value := range attrs {
		switch v := value.(type) {
		case D:
			value = tensor.DType(v)
		case []D:
			value = Map(v, func(dtype D) tensor.DType { return tensor.DType(dtype) })
		case S:
			value = Partial(v)
		case []S:
			value = Map(v, Partial[S])
		case T:
			value, err = openTensor(&v)
		case *T:
			value, err = openTensor(v)
		case []*T:
			value, err = tensorList(v)
		case []int64:
			value = intList(v)
		case []float32:
			value = slices.Clone(v)
		case []bool:
			value = slices.Clone(v)
		default:
			continue
		}
		if err != nil {
			return status.Invalidf("attribute %q: %w", name, err)
		}
		attrs[name] = value
	}
	return nil
}

func openTensor[T publicTensor](t *T) (*tensor.Tensor, error) {
	var opened Tensor
	if t != nil {
		opened = Tensor(*t)
	}
	return opened.Open()
}

func listAttr(list *pb.AttrValue_ListValue) *pb.AttrValue {
	return &pb.AttrValue{Value: &pb.AttrValue_List{List: list}}
}

// intList prefers the form that eager kernels are cached by fastest, if it can hold the values.
func intList(values []int64) any {
	if slices.ContainsFunc(values, func(v int64) bool { return int64(int(v)) != v }) {
		return listAttr(&pb.AttrValue_ListValue{I: slices.Clone(values)})
	}
	return Map(values, tensor.ToInt[int64])
}

func tensorList[T publicTensor](tensors []*T) (*pb.AttrValue, error) {
	list := new(pb.AttrValue_ListValue)
	for _, t := range tensors {
		opened, err := openTensor(t)
		if err != nil {
			return nil, err
		}
		encoded, err := opened.Proto()
		if err != nil {
			return nil, err
		}
		list.Tensor = append(list.Tensor, encoded)
	}
	return listAttr(list), nil
}

// NameFunctions turns the strings given for an op's function attributes into references.
func NameFunctions(def *pb.OpDef, attrs opdef.Values) {
	refer := func(name string) *pb.NameAttrList { return &pb.NameAttrList{Name: name} }
	for _, attr := range def.GetAttr() {
		if name, ok := attrs[attr.Name].(string); ok && attr.Type == "func" {
			attrs[attr.Name] = refer(name)
		} else if names, ok := attrs[attr.Name].([]string); ok && attr.Type == "list(func)" {
			attrs[attr.Name] = Map(names, refer)
		}
	}
}

// Map converts each element. The result for no elements is nil.
func Map[From, To any](values []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(values))
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}
