// Package math holds element-wise arithmetic, reductions, segments and matrix products.
package math

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops. A table may cover more types than an op's signature admits.
func Register(r *kernel.Registry) {
	r.AddFor(tensor.Float32, vectorOps()...) // first, so that they take precedence
	r.AddFloats(floatOps, floatOps)
	r.AddComplexes(complexOps[float32], complexOps[float64])
	r.AddSigned(integerOps, integerOps, integerOps, integerOps)
	r.AddUnsigned(integerOps, integerOps, integerOps, integerOps)
	r.AddMovers(selectOps, selectOps, selectOps, selectOps, selectOps, selectOps, selectOps)
	r.AddFor(tensor.String, append(equalityOps[string](), binary("Add", concatenate))...)
	r.AddFor(tensor.Bool, append(equalityOps[bool](), argOps[uint8]()...)...)
	r.AddFor(tensor.QInt8, equalityOps[int8]()...)
	r.AddFor(tensor.QUint8, equalityOps[uint8]()...)
	r.AddFor(tensor.QInt16, equalityOps[int16]()...)
	r.AddFor(tensor.QUint16, equalityOps[uint16]()...)
	r.AddFor(tensor.QInt32, equalityOps[int32]()...)
	r.AddFor(tensor.Variant, kernel.Op{Name: "AddN", Shape: sameShapes, Run: addVariants})
	r.Add(logicalOps()...)
	r.Add(kernel.Op{Name: "SparseMatMul", Shape: matMulShape, New: newMatMul[float32]})
	r.Add(kernel.Op{Name: "Cast", Shape: kernel.Unchanged, New: newCast})
}

func numberOps[T tensor.Number](sum *reducer[T]) []kernel.Op {
	prod := prodReducer[T]()
	return slices.Concat(arithmeticOps(sum), equalityOps[T](), productOps(sum), bincountOps[T](), []kernel.Op{
		reduction("Sum", sum.run),
		reduction("Prod", prod.run),
		scan("Cumsum", sum),
		scan("Cumprod", prod),
	}, segmentOps("Sum", sum, 0, always[T](0)), segmentOps("Prod", prod, 1, always[T](1)))
}

func realOps[T tensor.Real]() []kernel.Op {
	sum, greatest, least := sumReducer[T](), maxReducer[T](), minReducer[T]()
	lowest := func(dtype tensor.DType) T { x, _ := finiteLimits[T](dtype); return x }
	highest := func(dtype tensor.DType) T { _, x := finiteLimits[T](dtype); return x }
	return slices.Concat(numberOps(sum), orderOps[T](), argOps[T](), rangeOps[T](), countOps[T](),
		segmentOps("Max", greatest, 0, lowest), segmentOps("Min", least, 0, highest), sparseSegmentOps(sum), []kernel.Op{
			reduction("Max", greatest.run),
			reduction("Min", least.run),
			reduction("EuclideanNorm", realNorm(sum)),
			segmentMean(sum, divideByCount[T]),
			clipOp(greatest.fold, least.fold),
		})
}

func integerOps[T tensor.Integer](T) []kernel.Op {
	return slices.Concat(realOps[T](), divisionOps[T](), bitOps[T](), []kernel.Op{reduction("Mean", integerMean)})
}

func floatOps[T tensor.Float](T) []kernel.Op {
	sum := sumReducer[T]()
	return slices.Concat(realOps[T](), inexactOps[T](), floatUnaryOps[T](), floatBinaryOps[T](), sparseSegmentGradOps[T](), []kernel.Op{
		reduction("Mean", mean(sum, divideByCount[T])),
		scan("CumulativeLogsumexp", logSumExpReducer[T]()),
		{Name: "LinSpace", Shape: linSpaceShape, Run: linSpace[T]},
	})
}

// complexOps is the table of the complex type T, whose parts have type F.
func complexOps[F tensor.Float, T tensor.Complex](T) []kernel.Op {
	sum := sumReducer[T]()
	return slices.Concat(numberOps(sum), inexactOps[T](), complexUnaryOps[F, T](), complexBinaryOps[F, T](), []kernel.Op{
		reduction("Mean", mean(sum, divideParts[T])),
		reduction("EuclideanNorm", complexNorm(sum)),
		segmentMean(sum, divideParts[T]),
	})
}
