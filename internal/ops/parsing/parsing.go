// Package parsing holds the ops that turn serialized examples, tensors and records into tensors.
package parsing

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for _, name := range []string{
		"ParseExample", "ParseExampleV2", "ParseSingleExample",
		"ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample",
	} {
		r.Add(kernel.Op{Name: name, Shape: exampleShape, New: newExampleParser})
	}
	r.Add([]kernel.Op{
		{Name: "DecodeCSV", Shape: csvShape, Run: decodeCSV},
		{Name: "DecodeRaw", Shape: rawShape, Run: decodeRaw},
		{Name: "DecodePaddedRaw", Shape: paddedRawShape, Run: decodePaddedRaw},
		{Name: "DecodeCompressed", Shape: compressedShape, Run: decompress},
		{Name: "DecodeJSONExample", Shape: kernel.Unchanged, Run: decodeJSONExample},
		{Name: "ParseTensor", Shape: func(s *kernel.Shapes) { s.Scalars(0) }, Run: parseTensor},
		{Name: "SerializeTensor", Shape: kernel.ScalarOutputs, Run: serializeTensor},
	}...)
}

// bytesOf views text as bytes, for a function that only reads them.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// stringOf views bytes that never change as a string.
func stringOf(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
