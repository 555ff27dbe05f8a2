package main

// #include "internal.h"
import "C"

import (
	"bytes"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These copy C's forms of attribute values, for graphs and eager ops alike.

// attrOf encodes one of the Go values that opdef.Values allows.
func attrOf(value any) *pb.AttrValue { return must(opdef.Values{"": value}.Encode())[""] }

func listAttr(list *pb.AttrValue_ListValue) *pb.AttrValue {
	return &pb.AttrValue{Value: &pb.AttrValue_List{List: list}}
}

// byteStrings returns the slices of C memory that two parallel arrays describe.
func byteStrings(starts *C.const_bytes, sizes *C.size_t, count C.int) [][]byte {
	all := make([][]byte, len(items(starts, count)))
	for i, size := range items(sizes, count) {
		all[i] = bytesAt(items(starts, count)[i], size)
	}
	return all
}

func stringsAttr(starts *C.const_bytes, sizes *C.size_t, count C.int) *pb.AttrValue {
	return listAttr(&pb.AttrValue_ListValue{S: mapped(byteStrings(starts, sizes, count), bytes.Clone)})
}

func intsAttr(first *C.int64_t, count C.int) *pb.AttrValue {
	return listAttr(&pb.AttrValue_ListValue{I: mapped(items(first, count), func(v C.int64_t) int64 { return int64(v) })})
}

func floatsAttr(first *C.float, count C.int) *pb.AttrValue {
	return attrOf(mapped(items(first, count), func(v C.float) float32 { return float32(v) }))
}

func boolsAttr(first *C.uchar, count C.int) *pb.AttrValue {
	return attrOf(mapped(items(first, count), func(v C.uchar) bool { return v != 0 }))
}

func typesAttr(first *C.TF_DataType, count C.int) *pb.AttrValue {
	return attrOf(mapped(items(first, count), func(v C.TF_DataType) tensor.DType { return tensor.DType(v) }))
}

func shapesAttr[P ~*C.int64_t](dims *P, ranks *C.int, count C.int) *pb.AttrValue {
	shapes := make([]tensor.Partial, len(items(dims, count)))
	for i, rank := range items(ranks, count) {
		shapes[i] = partial(items(dims, count)[i], rank)
	}
	return attrOf(shapes)
}

func tensorProto(t *C.TF_Tensor) *pb.TensorProto { return must(keep(t).Proto()) }

func tensorAttr(t *C.TF_Tensor) *pb.AttrValue {
	return &pb.AttrValue{Value: &pb.AttrValue_Tensor{Tensor: tensorProto(t)}}
}
