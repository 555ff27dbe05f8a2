package main

// #include "internal.h"
import "C"

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/oplist"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/pb"
)

var (
	apiDefMaps table[*C.TF_ApiDefMap, oplist.APIDefs]
	attrNames  cStrings // never freed
)

func sizedString(text *C.char, size C.size_t) string {
	return string(bytesAt(unsafe.Pointer(text), size))
}

//export TF_GetAllOpList
func TF_GetAllOpList() *C.TF_Buffer {
	defer guard(nil)
	return newBuffer(encode(oplist.All()))
}

//export TF_GetAllRegisteredKernels
func TF_GetAllRegisteredKernels(s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(encode(oplist.Kernels(ops.Builtin(), ops.Builtin().Names()...)))
}

//export TF_GetRegisteredKernelsForOp
func TF_GetRegisteredKernelsForOp(op *C.const_char, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(encode(oplist.Kernels(ops.Builtin(), goString(op))))
}

//export TF_OpIsStateful
func TF_OpIsStateful(op *C.const_char, s *C.TF_Status) C.int {
	defer guard(s)
	return C.int(cBool(must(oplist.Find(goString(op))).IsStateful))
}

//export TF_GetNumberAttrForOpListInput
func TF_GetNumberAttrForOpListInput(op *C.const_char, input C.int, s *C.TF_Status) *C.const_char {
	defer guard(s)
	return attrNames.get(must(oplist.NumberAttr(goString(op), int(input))))
}

//export TF_NewApiDefMap
func TF_NewApiDefMap(list *C.TF_Buffer, s *C.TF_Status) *C.TF_ApiDefMap {
	defer guard(s)
	return apiDefMaps.add(oplist.NewAPIDefs(parse[pb.OpList](contents(list))))
}

//export TF_DeleteApiDefMap
func TF_DeleteApiDefMap(m *C.TF_ApiDefMap) {
	defer guard(nil)
	apiDefMaps.remove(m)
}

//export TF_ApiDefMapPut
func TF_ApiDefMapPut(m *C.TF_ApiDefMap, text *C.const_char, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	check(apiDefMaps.get(m).Put(sizedString(text, size)))
}

//export TF_ApiDefMapGet
func TF_ApiDefMapGet(m *C.TF_ApiDefMap, op *C.const_char, size C.size_t, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(encode(must(apiDefMaps.get(m).Get(sizedString(op, size)))))
}
