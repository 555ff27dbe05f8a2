// Package nn holds convolution, pooling, normalisation, activation and loss ops.
package nn

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(slices.Concat(patchOps(), rankingOps())...)
	r.AddFloats(floatOps, floatOps)
	r.AddFloats(realOps, realOps)
	r.AddSigned(realOps, realOps, realOps, realOps)
	r.AddUnsigned(realOps, realOps, realOps, realOps)
	r.AddComplexes(biasOps, biasOps)
	r.AddFor(tensor.Float32, slices.Concat(batchNormOps(), lrnOps(), lstmOps(), gruOps())...)
	r.AddFor(tensor.Int32, slices.Concat(convOps[int32](), fractionalOps[int32]())...)
	r.AddFor(tensor.Int64, fractionalOps[int64]()...)
	r.AddFor(tensor.QInt8, slices.Concat(rectifierOps[int8](), maxPoolOps[int8]())...)
	r.Add(kernel.Op{Name: "CTCLossV2", Shape: ctcLossShape, Run: ctcLoss[float32]})
}

func floatOps[T tensor.Float](T) []kernel.Op {
	return slices.Concat(convOps[T](), fusedConvOps[T](), avgPoolOps[T](), fractionalOps[T](),
		smoothOps[T](), softmaxOps[T](), globalNormOps[T](), ctcOps[T](), isotonicOps[T]())
}

func realOps[T tensor.Real](zero T) []kernel.Op {
	return slices.Concat(biasOps(zero), rectifierOps[T](), maxPoolOps[T](), dilationOps[T](), topOps[T]())
}
