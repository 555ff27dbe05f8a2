// Package math holds element-wise arithmetic, reductions, segments and matrix products.
package math

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops. A table may cover more types than an op's signature admits.
func Register(r *kernel.Registry) {
	r.AddFor(tensor.Float32, vectorOps()...) // first, so that they take precedence
	addFloat[float32](r)
	addFloat[float64](r)
	addComplex[float32, complex64](r)
	addComplex[float64, complex128](r)
	addInteger[int8](r)
	addInteger[int16](r)
	addInteger[int32](r)
	addInteger[int64](r)
	addInteger[uint8](r)
	addInteger[uint16](r)
	addInteger[uint32](r)
	addInteger[uint64](r)
	r.AddMovers(selectOps, selectOps, selectOps, selectOps, selectOps, selectOps, selectOps)
	r.AddFor(tensor.String, append(equalityOps[string](), kernel.Op{Name: "Add", Shape: broadcastShape, Run: joinStrings})...)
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

func addTables(r *kernel.Registry, dtype tensor.DType, tables ...[]kernel.Op) {
	for _, table := range tables {
		r.AddFor(dtype, table...)
	}
}

func addNumber[T tensor.Number](r *kernel.Registry) (sum *reducer[T]) {
	sum, prod := sumReducer[T](), prodReducer[T]()
	addTables(r, tensor.TypeOf[T](), arithmeticOps(sum), equalityOps[T](), productOps(sum), bincountOps[T](),
		segmentOps("Sum", sum, 0, always[T](0)), segmentOps("Prod", prod, 1, always[T](1)), []kernel.Op{
			reduction("Sum", sum.run),
			reduction("Prod", prod.run),
			scan("Cumsum", sum),
			scan("Cumprod", prod),
		})
	return sum
}

func addReal[T tensor.Real](r *kernel.Registry) (sum *reducer[T]) {
	sum, greatest, least := addNumber[T](r), maxReducer[T](), minReducer[T]()
	lowest := func(dtype tensor.DType) T { x, _ := finiteLimits[T](dtype); return x }
	highest := func(dtype tensor.DType) T { _, x := finiteLimits[T](dtype); return x }
	addTables(r, tensor.TypeOf[T](), orderOps[T](), argOps[T](), rangeOps[T](), countOps[T](), sparseSegmentOps(sum),
		segmentOps("Max", greatest, 0, lowest), segmentOps("Min", least, 0, highest), []kernel.Op{
			reduction("Max", greatest.run),
			reduction("Min", least.run),
			reduction("EuclideanNorm", realNorm(sum)),
			segmentMean(sum, divideByCount[T]),
			clipOp(greatest.fold, least.fold),
		})
	return sum
}

func addInteger[T tensor.Integer](r *kernel.Registry) {
	addReal[T](r)
	addTables(r, tensor.TypeOf[T](), divisionOps[T](), bitOps[T](), []kernel.Op{reduction("Mean", integerMean)})
}

func addFloat[T tensor.Float](r *kernel.Registry) {
	sum := addReal[T](r)
	addTables(r, tensor.TypeOf[T](), inexactOps[T](), floatUnaryOps[T](), floatBinaryOps[T](), sparseSegmentGradOps[T](), []kernel.Op{
		reduction("Mean", mean(sum, divideByCount[T])),
		scan("CumulativeLogsumexp", logSumExpReducer[T]()),
		{Name: "LinSpace", Shape: linSpaceShape, Run: linSpace[T]},
	})
}

// addComplex registers the ops of the complex type T, whose parts have type F.
func addComplex[F tensor.Float, T tensor.Complex](r *kernel.Registry) {
	sum := addNumber[T](r)
	addTables(r, tensor.TypeOf[T](), inexactOps[T](), complexUnaryOps[F, T](), complexBinaryOps[F, T](), []kernel.Op{
		reduction("Mean", mean(sum, divideParts[T])),
		reduction("EuclideanNorm", complexNorm(sum)),
		segmentMean(sum, divideParts[T]),
	})
}
