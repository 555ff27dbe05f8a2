package main

// #include "internal.h"
import "C"

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/vfs"
)

type checkpoint struct {
	*bundle.Reader
	names   []string
	strings cStrings
}

var checkpoints table[*C.TF_CheckpointReader, checkpoint]

func selectVariable(reader *C.TF_CheckpointReader, name *C.char) *bundle.Selection {
	return must(checkpoints.get(reader).Select(goString(name), nil))
}

//export TF_NewCheckpointReader
func TF_NewCheckpointReader(prefix *C.const_char, s *C.TF_Status) *C.TF_CheckpointReader {
	defer guard(s)
	reader := must(bundle.Open(vfs.System{}, goString(prefix)))
	return checkpoints.add(&checkpoint{Reader: reader, names: reader.Names()})
}

//export TF_DeleteCheckpointReader
func TF_DeleteCheckpointReader(reader *C.TF_CheckpointReader) {
	defer guard(nil)
	if c := checkpoints.remove(reader); c != nil {
		c.strings.free()
		check(c.Close())
	}
}

//export TF_CheckpointReaderSize
func TF_CheckpointReaderSize(reader *C.TF_CheckpointReader) C.int {
	defer guard(nil)
	return C.int(len(checkpoints.get(reader).names))
}

//export TF_CheckpointReaderGetVariable
func TF_CheckpointReaderGetVariable(reader *C.TF_CheckpointReader, index C.int) *C.const_char {
	defer guard(nil)
	c := checkpoints.get(reader)
	return c.strings.get(at(c.names, index, "variable"))
}

//export TF_CheckpointReaderHasTensor
func TF_CheckpointReaderHasTensor(reader *C.TF_CheckpointReader, name *C.const_char) C.int {
	defer guard(nil)
	_, found := slices.BinarySearch(checkpoints.get(reader).names, goString(name))
	return C.int(cBool(found))
}

//export TF_CheckpointReaderGetVariableDataType
func TF_CheckpointReaderGetVariableDataType(reader *C.TF_CheckpointReader, name *C.const_char) C.TF_DataType {
	defer guard(nil)
	return C.TF_DataType(selectVariable(reader, name).DType)
}

//export TF_CheckpointReaderGetVariableNumDims
func TF_CheckpointReaderGetVariableNumDims(reader *C.TF_CheckpointReader, name *C.const_char) (rank C.int) {
	defer guard(nil)
	rank = -1
	return C.int(len(selectVariable(reader, name).Shape))
}

//export TF_CheckpointReaderGetVariableShape
func TF_CheckpointReaderGetVariableShape(reader *C.TF_CheckpointReader, name *C.const_char, dims *C.int64_t, rank C.int, s *C.TF_Status) {
	defer guard(s)
	writeShape(dims, rank, selectVariable(reader, name).Shape)
}

//export TF_CheckpointReaderGetTensor
func TF_CheckpointReaderGetTensor(reader *C.TF_CheckpointReader, name *C.const_char, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	return exportOwned(must(selectVariable(reader, name).Read()))
}
