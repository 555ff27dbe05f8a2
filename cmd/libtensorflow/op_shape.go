package main

// #include "kernel.h"
import "C"

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// inference is a TF_ShapeInferenceContext.
type inference struct {
	node            *kernel.Node
	inputs, outputs []tensor.Partial
}

var (
	inferences       table[*C.TF_ShapeInferenceContext, inference]
	shapeHandles     table[*C.TF_ShapeHandle, tensor.Partial]
	dimensionHandles table[*C.TF_DimensionHandle, int]
)

func (b *opBuilder) infer(n *kernel.Node, inputs []tensor.Partial) ([]tensor.Partial, error) {
	if b.shape == nil {
		return nil, status.Invalidf("op %s has no shape function, which a graph needs; TF_ShapeInferenceContextSetUnknownShape will do", n.Op)
	}
	in := &inference{n, inputs, make([]tensor.Partial, len(n.OutTypes))}
	p := inferences.add(in)
	defer inferences.remove(p)
	err := callback(func(s *C.TF_Status) { C.rn_op_shape(b.shape, p, s) })
	return in.outputs, err
}

func shapeAt(shapes []tensor.Partial, i C.int, what string) *tensor.Partial {
	if i < 0 || int(i) >= len(shapes) {
		failf("the op has no %s %d", what, int(i))
	}
	return &shapes[i]
}

//export TF_ShapeInferenceContextNumInputs
func TF_ShapeInferenceContextNumInputs(p *C.TF_ShapeInferenceContext) C.int64_t {
	defer guard(nil)
	return cInt64(len(inferences.get(p).inputs))
}

//export TF_ShapeInferenceContextGetInput
func TF_ShapeInferenceContextGetInput(p *C.TF_ShapeInferenceContext, i C.int, h *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	*shapeHandles.get(h) = *shapeAt(inferences.get(p).inputs, i, "input")
}

//export TF_ShapeInferenceContextSetOutput
func TF_ShapeInferenceContextSetOutput(p *C.TF_ShapeInferenceContext, i C.int, h *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	*shapeAt(inferences.get(p).outputs, i, "output") = *shapeHandles.get(h)
}

//export TF_ShapeInferenceContextSetUnknownShape
func TF_ShapeInferenceContextSetUnknownShape(p *C.TF_ShapeInferenceContext, s *C.TF_Status) {
	defer guard(s)
	clear(inferences.get(p).outputs)
}

//export TF_ShapeInferenceContext_GetAttrType
func TF_ShapeInferenceContext_GetAttrType(p *C.TF_ShapeInferenceContext, name *C.const_char, out *C.TF_DataType, s *C.TF_Status) {
	defer guard(s)
	*place(out) = C.TF_DataType(nodeAttr[*pb.AttrValue_Type](inferences.get(p).node, name, "a type").Type)
}

//export TF_NewShapeHandle
func TF_NewShapeHandle() *C.TF_ShapeHandle {
	defer guard(nil)
	return shapeHandles.add(new(tensor.Partial))
}

//export TF_ShapeInferenceContextScalar
func TF_ShapeInferenceContextScalar(p *C.TF_ShapeInferenceContext) *C.TF_ShapeHandle {
	defer guard(nil)
	return shapeHandles.add(&tensor.Partial{Ranked: true})
}

//export TF_ShapeInferenceContextVectorFromSize
func TF_ShapeInferenceContextVectorFromSize(p *C.TF_ShapeInferenceContext, size C.size_t) *C.TF_ShapeHandle {
	defer guard(nil)
	shape := tensor.Ranked(max(int(size), tensor.Unknown))
	return shapeHandles.add(&shape)
}

//export TF_DeleteShapeHandle
func TF_DeleteShapeHandle(h *C.TF_ShapeHandle) {
	defer guard(nil)
	shapeHandles.remove(h)
}

//export TF_ShapeInferenceContextRank
func TF_ShapeInferenceContextRank(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle) (rank C.int64_t) {
	defer guard(nil)
	rank = -1
	return C.int64_t(rankOf(*shapeHandles.get(h)))
}

//export TF_ShapeInferenceContextRankKnown
func TF_ShapeInferenceContextRankKnown(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle) C.int {
	defer guard(nil)
	return C.int(cBool(shapeHandles.get(h).Ranked))
}

// constrain stores a shape in result, unless it is known to have a rank that does not fit. Result is then unknown.
func constrain(h, result *C.TF_ShapeHandle, wanted string, rank C.int64_t, fits func(C.int64_t) bool) *tensor.Partial {
	shape, out := *shapeHandles.get(h), shapeHandles.get(result)
	if shape.Ranked && !fits(cInt64(len(shape.Dims))) {
		*out = tensor.Partial{}
		failf("shape %v must have rank %s%d", shape, wanted, int64(rank))
	}
	*out = shape
	return out
}

//export TF_ShapeInferenceContextWithRank
func TF_ShapeInferenceContextWithRank(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle, rank C.int64_t, result *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	if rank < 0 || rank > tensor.MaxRank {
		failf("no shape has rank %d", int64(rank))
	}
	if out := constrain(h, result, "", rank, func(has C.int64_t) bool { return has == rank }); !out.Ranked {
		*out = tensor.Ranked(tensor.UnknownDims(int(rank))...)
	}
}

//export TF_ShapeInferenceContextWithRankAtLeast
func TF_ShapeInferenceContextWithRankAtLeast(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle, rank C.int64_t, result *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	constrain(h, result, "at least ", rank, func(has C.int64_t) bool { return has >= rank })
}

//export TF_ShapeInferenceContextWithRankAtMost
func TF_ShapeInferenceContextWithRankAtMost(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle, rank C.int64_t, result *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	constrain(h, result, "at most ", rank, func(has C.int64_t) bool { return has <= rank })
}

//export TF_ShapeInferenceContextSubshape
func TF_ShapeInferenceContextSubshape(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle, start, end C.int64_t, result *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	shape, out := *shapeHandles.get(h), shapeHandles.get(result)
	if *out = (tensor.Partial{}); !shape.Ranked {
		return
	}
	from, to := min(fromEnd(start, shape), cInt64(len(shape.Dims))), min(fromEnd(end, shape), cInt64(len(shape.Dims)))
	if from < 0 || from > to {
		failf("shape %v has no part from %d to %d", shape, int64(start), int64(end))
	}
	*out = tensor.Ranked(shape.Dims[from:to]...)
}

// fromEnd resolves a negative index.
func fromEnd(i C.int64_t, shape tensor.Partial) C.int64_t {
	if i < 0 {
		return i + cInt64(len(shape.Dims))
	}
	return i
}

//export TF_ShapeInferenceContextConcatenateShapes
func TF_ShapeInferenceContextConcatenateShapes(p *C.TF_ShapeInferenceContext, first, second, result *C.TF_ShapeHandle, s *C.TF_Status) {
	defer guard(s)
	var joined tensor.Partial
	if a, b := shapeHandles.get(first), shapeHandles.get(second); a.Ranked && b.Ranked {
		joined = tensor.Ranked(slices.Concat(a.Dims, b.Dims)...)
	}
	*shapeHandles.get(result) = joined
}

//export TF_NewDimensionHandle
func TF_NewDimensionHandle() *C.TF_DimensionHandle {
	defer guard(nil)
	size := tensor.Unknown
	return dimensionHandles.add(&size)
}

//export TF_DeleteDimensionHandle
func TF_DeleteDimensionHandle(h *C.TF_DimensionHandle) {
	defer guard(nil)
	dimensionHandles.remove(h)
}

//export TF_ShapeInferenceContextDim
func TF_ShapeInferenceContextDim(p *C.TF_ShapeInferenceContext, h *C.TF_ShapeHandle, i C.int64_t, result *C.TF_DimensionHandle) {
	defer guard(nil)
	shape, size := *shapeHandles.get(h), tensor.Unknown
	if i = fromEnd(i, shape); i >= 0 && i < cInt64(len(shape.Dims)) {
		size = shape.Dims[i]
	}
	*dimensionHandles.get(result) = size
}

//export TF_DimensionHandleValueKnown
func TF_DimensionHandleValueKnown(h *C.TF_DimensionHandle) C.int {
	defer guard(nil)
	return C.int(cBool(*dimensionHandles.get(h) >= 0))
}

//export TF_DimensionHandleValue
func TF_DimensionHandleValue(h *C.TF_DimensionHandle) (size C.int64_t) {
	defer guard(nil)
	size = -1
	return cInt64(*dimensionHandles.get(h))
}
