package runnel

import (
	"image"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

// FromImage makes a tensor of one picture that fits an input, as [Signature.Inputs] describes it.
//
// The picture is stretched bilinearly to the input's size, and made grey, RGB or RGBA, with its
// channels first or last, to suit the input's shape. Sizes that the shape leaves open are the picture's own.
// Values run from black to white, which must be those that the model was trained with: 0 and 1, -1 and 1, or 0 and 255.
func FromImage(picture image.Image, input TensorInfo, black, white float64) *Tensor {
	spec := tensorio.Spec{DType: tensor.DType(input.DType), Shape: tensor.Partial{Ranked: input.Shape != nil}}
	for _, size := range input.Shape {
		spec.Shape.Dims = append(spec.Shape.Dims, max(tensor.ToInt(size), tensor.Unknown))
	}
	value, err := tensorio.FromImage(picture, spec, black, white)
	return &Tensor{value, err}
}

// Example is the features of a tf.Example, by name.
type Example map[string]Feature

// Feature is a list of values in an [Example].
type Feature struct{ feature *pb.Feature }

// FloatFeature makes a feature of floating-point numbers.
func FloatFeature(values ...float32) Feature {
	return Feature{&pb.Feature{Kind: &pb.Feature_FloatList{FloatList: &pb.FloatList{Value: values}}}}
}

// IntFeature makes a feature of integers.
func IntFeature(values ...int64) Feature {
	return Feature{&pb.Feature{Kind: &pb.Feature_Int64List{Int64List: &pb.Int64List{Value: values}}}}
}

// StringFeature makes a feature of strings, which may hold any bytes.
func StringFeature(values ...string) Feature {
	list := &pb.BytesList{Value: make([][]byte, len(values))}
	for i, value := range values {
		list.Value[i] = []byte(value)
	}
	return Feature{&pb.Feature{Kind: &pb.Feature_BytesList{BytesList: list}}}
}

// FromExamples makes a vector of encoded tf.Examples, the input of most Estimator and TFX models.
func FromExamples(examples ...Example) *Tensor {
	encoded := make([]string, len(examples))
	for i, example := range examples {
		features := make(map[string]*pb.Feature, len(example))
		for name, feature := range example {
			features[name] = feature.feature
		}
		message, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Example{Features: &pb.Features{Feature: features}})
		if err != nil {
			return &Tensor{err: status.Invalidf("example %d: %w", i, err)}
		}
		encoded[i] = string(message)
	}
	return FromSlice(encoded)
}
