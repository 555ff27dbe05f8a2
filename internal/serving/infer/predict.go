package infer

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// PredictTensors computes all the outputs of a signature, from a feed or nil for each of its Inputs.
func (s *Servable) PredictTensors(ctx context.Context, signature string, feeds []*tensor.Tensor) ([]model.Port, []*tensor.Tensor, error) {
	sig, err := s.signature(signature, status.InvalidArgument)
	if err != nil {
		return nil, nil, err
	}
	return s.run(ctx, "Predict", sig, feeds, nil)
}

// Predict answers a Predict request. The response shares no memory with it.
func (s *Servable) Predict(ctx context.Context, request *servingpb.PredictRequest) (*servingpb.PredictResponse, error) {
	sig, err := s.signature(request.GetModelSpec().GetSignatureName(), status.FailedPrecondition)
	if err != nil {
		return nil, err
	}
	feeds, err := s.decodeFeeds(quota.Of(ctx), sig, request.GetInputs())
	if err != nil {
		return nil, err
	}
	outputs, results, err := s.run(ctx, "Predict", sig, feeds, request.GetOutputFilter())
	if err != nil {
		return nil, err
	}
	response := &servingpb.PredictResponse{ModelSpec: s.Spec(sig.Key), Outputs: make(map[string]*pb.TensorProto, len(results))}
	for i, result := range results {
		if response.Outputs[outputs[i].Key], err = s.encodeTensor(result); err != nil {
			return nil, fmt.Errorf("output %q: %w", outputs[i].Key, err)
		}
	}
	return response, nil
}

func (s *Servable) encodeTensor(t *tensor.Tensor) (*pb.TensorProto, error) {
	const stringBytes, widenedBytes = 32, 4
	copied := 0
	if size := t.DType().Size(); size == 0 {
		copied = t.Len()*stringBytes + t.TextBytes()
	} else if size < widenedBytes && !s.options.RawTensors {
		copied = t.Len() * widenedBytes
	}
	if err := limits.Reserve(copied); err != nil {
		return nil, err
	}
	encoded, err := t.Proto()
	if err == nil && !s.options.RawTensors {
		moveToList(encoded, t)
	}
	return encoded, err
}

func (s *Servable) decodeFeeds(account *quota.Account, sig *signature, inputs map[string]*pb.TensorProto) ([]*tensor.Tensor, error) {
	feeds, room := make([]*tensor.Tensor, len(sig.Inputs)), s.options.MaxInputBytes
	for key, encoded := range inputs {
		i, found := indexOf(sig.Inputs, key)
		if !found {
			return nil, status.Invalidf("signature %q has no input %.100q; its inputs are %q", sig.Key, key, keys(sig.Inputs))
		}
		dtype, shape := tensor.DType(encoded.GetDtype()), tensor.PartialFromProto(encoded.GetTensorShape())
		if want := sig.Inputs[i].DType; dtype != want {
			return nil, status.Invalidf("input %q must be %v, but is %v", key, want, dtype)
		}
		// A short list is padded to fill its shape, so a few bytes can ask for any amount of memory.
		size, err := tensor.SizeOf(dtype, shape.Dims, math.MaxInt)
		if room -= size; room < 0 {
			return nil, quota.TooLarge("its tensors", s.options.MaxInputBytes)
		}
		if err == nil {
			feeds[i], err = decodeTensor(account, encoded, shape, size)
		}
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", key, err)
		}
		if room -= feeds[i].TextBytes(); room < 0 {
			return nil, quota.TooLarge("its tensors", s.options.MaxInputBytes)
		}
	}
	return feeds, nil
}

// decodeTensor charges size bytes, unless the tensor can share the message's memory.
func decodeTensor(account *quota.Account, encoded *pb.TensorProto, shape tensor.Partial, size int) (*tensor.Tensor, error) {
	switch dtype, raw := tensor.DType(encoded.GetDtype()), len(encoded.GetTensorContent()) > 0; {
	case !raw && dtype == tensor.Float32 && shape.Ranked && len(encoded.FloatVal) == shape.Dims.Len():
		return tensor.Of(encoded.FloatVal, shape.Dims...), nil
	case !raw || dtype == tensor.String:
		if err := account.Take(size); err != nil {
			return nil, err
		}
	}
	return tensor.FromProto(encoded)
}

// moveToList puts a tensor's numbers in the list for their type, where most clients look for them.
func moveToList(encoded *pb.TensorProto, t *tensor.Tensor) {
	encoded.TensorContent = nil
	switch t.DType().Storage() {
	case tensor.Float32:
		encoded.FloatVal = tensor.Data[float32](t)
	case tensor.Float64:
		encoded.DoubleVal = tensor.Data[float64](t)
	case tensor.Int32:
		encoded.IntVal = tensor.Data[int32](t)
	case tensor.Int64:
		encoded.Int64Val = tensor.Data[int64](t)
	case tensor.Uint32:
		encoded.Uint32Val = tensor.Data[uint32](t)
	case tensor.Uint64:
		encoded.Uint64Val = tensor.Data[uint64](t)
	case tensor.Bool:
		encoded.BoolVal = tensor.Data[bool](t)
	case tensor.Int8:
		encoded.IntVal = widen(tensor.Data[int8](t))
	case tensor.Int16:
		encoded.IntVal = widen(tensor.Data[int16](t))
	case tensor.Uint8:
		encoded.IntVal = widen(tensor.Data[uint8](t))
	case tensor.Uint16:
		encoded.IntVal = widen(tensor.Data[uint16](t))
	case tensor.Float16, tensor.BFloat16:
		encoded.HalfVal = widen(tensor.Raw[uint16](t))
	case tensor.Complex64:
		encoded.ScomplexVal = parts[float32](tensor.Data[complex64](t))
	case tensor.Complex128:
		encoded.DcomplexVal = parts[float64](tensor.Data[complex128](t))
	}
}

func widen[T tensor.Integer](values []T) []int32 {
	wide := make([]int32, len(values))
	for i, value := range values {
		wide[i] = int32(value)
	}
	return wide
}

// parts views complex numbers as their alternating real and imaginary parts.
func parts[F tensor.Float, C tensor.Complex](values []C) []F {
	return unsafe.Slice((*F)(unsafe.Pointer(unsafe.SliceData(values))), 2*len(values))
}
