package opdef

import (
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Attrs is a node's attributes, with the op's defaults behind them.
// Bind has checked their types, so the getters cannot fail; they return
// the zero value for a name that the op lacks.
type Attrs struct {
	given map[string]*pb.AttrValue
	def   *pb.OpDef
}

// Given returns the attributes that the node itself states. The caller must not change them.
func (a Attrs) Given() map[string]*pb.AttrValue { return a.given }

// Value returns an attribute in its wire form, or nil.
func (a Attrs) Value(name string) *pb.AttrValue {
	if value := a.given[name]; value != nil {
		return value
	}
	for _, attr := range a.def.GetAttr() {
		if attr.Name == name {
			return attr.DefaultValue
		}
	}
	return nil
}

// Has reports whether the node or the op's defaults give the attribute.
func (a Attrs) Has(name string) bool { return a.Value(name) != nil }

// Int returns an integer attribute, saturated to int.
func (a Attrs) Int(name string) int { return tensor.ToInt(a.Int64(name)) }

// Int64 returns an integer attribute.
func (a Attrs) Int64(name string) int64 { return a.Value(name).GetI() }

// Float returns a float attribute.
func (a Attrs) Float(name string) float32 { return a.Value(name).GetF() }

// Bool returns a boolean attribute.
func (a Attrs) Bool(name string) bool { return a.Value(name).GetB() }

// String returns a string attribute.
func (a Attrs) String(name string) string { return string(a.Value(name).GetS()) }

// Type returns a type attribute.
func (a Attrs) Type(name string) tensor.DType { return tensor.DType(a.Value(name).GetType()) }

// Shape returns a shape attribute.
func (a Attrs) Shape(name string) tensor.Partial {
	shape := a.Value(name).GetShape()
	if shape == nil {
		return tensor.Partial{}
	}
	return tensor.PartialFromProto(shape)
}

// Tensor decodes a tensor attribute.
func (a Attrs) Tensor(name string) (*tensor.Tensor, error) {
	return tensor.FromProto(a.Value(name).GetTensor())
}

// Func returns a function attribute.
func (a Attrs) Func(name string) *pb.NameAttrList { return a.Value(name).GetFunc() }

// Ints returns a list of integers, saturated to int.
func (a Attrs) Ints(name string) []int { return mapSlice(a.list(name).GetI(), tensor.ToInt[int64]) }

// Floats returns a list of floats. The caller must not change it.
func (a Attrs) Floats(name string) []float32 { return a.list(name).GetF() }

// Bools returns a list of booleans. The caller must not change it.
func (a Attrs) Bools(name string) []bool { return a.list(name).GetB() }

// Strings returns a list of strings.
func (a Attrs) Strings(name string) []string {
	return mapSlice(a.list(name).GetS(), func(s []byte) string { return string(s) })
}

// Types returns a list of types.
func (a Attrs) Types(name string) []tensor.DType {
	return mapSlice(a.list(name).GetType(), func(t pb.DataType) tensor.DType { return tensor.DType(t) })
}

// Shapes returns a list of shapes.
func (a Attrs) Shapes(name string) []tensor.Partial {
	return mapSlice(a.list(name).GetShape(), tensor.PartialFromProto)
}

// Funcs returns a list of functions. The caller must not change it.
func (a Attrs) Funcs(name string) []*pb.NameAttrList { return a.list(name).GetFunc() }

func (a Attrs) list(name string) *pb.AttrValue_ListValue { return a.Value(name).GetList() }

func mapSlice[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
