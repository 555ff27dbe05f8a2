// Package quantized holds the ops that quantize tensors, imitate doing so, or compute on the results.
//
// Integer results match TensorFlow's exactly, so the precision and order of each floating-point
// step matter. A product is converted explicitly wherever Go might otherwise fuse it into a sum.
package quantized

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(conversionOps()...)
	r.Add(requantizeOps()...)
	r.Add(uniformOps()...)
	r.Add(fakeQuantOps()...)
	r.Add(arithmeticOps()...)
	r.Add(layerOps()...)
	r.Add(normalizationOps()...)
	r.AddFloats(roundTripOps, roundTripOps)
}
