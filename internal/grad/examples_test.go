package grad_test

import "github.com/runnel-ml/runnel/internal/tensor"

// example is some ops that take the same attributes and inputs. An input is written as:
//
//	2x3 or .       random numbers in (0.2, 0.8), of that shape or scalar, and of each type in turn
//	2x3~           the same in (-1, 1)
//	2x3+           the same in (1.2, 1.8)
//	3x3D or 3x3H   matrices with a heavy diagonal, which with H are also Hermitian
//	!2x3           an input that is not differentiated
//	i[1,2]         an int32 literal; l, b, f and d give int64, bool, float32 and float64
type example struct {
	ops    string
	attrs  attrs
	inputs string
}

func window(padding string, rank int, more attrs) attrs {
	a := attrs{"padding": padding, "ksize": []int{1, 2, 2, 1}, "strides": []int{1, 2, 1, 1}}
	if rank == 5 {
		a["ksize"], a["strides"] = []int{1, 2, 2, 2, 1}, []int{1, 1, 2, 1, 1}
	}
	for name, value := range more {
		a[name] = value
	}
	return a
}

var pointwiseExamples = []example{
	{`Neg Square Exp Expm1 Log Log1p Sin Cos Tan Sinh Cosh Asin Acos Atan Asinh Atanh Inv Reciprocal Tanh Sigmoid Sqrt Rsqrt
		Erf Erfc Erfinv Ndtri Dawsn Expint FresnelCos FresnelSin Spence Lgamma Digamma BesselK0 BesselK0e BesselK1 BesselK1e
		BesselY0 BesselY1 Conj Real Imag Angle ComplexAbs`, nil, "2x3"},
	{`Abs Sign Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Softmax LogSoftmax L2Loss BesselI0 BesselI0e BesselI1 BesselI1e
		BesselJ0 BesselJ1`, nil, "2x3~"},
	{"Acosh", nil, "3+"},
	{"SoftplusGrad SoftsignGrad EluGrad TanhGrad", nil, "3 3~"},
	{"Cast", attrs{"DstT": tensor.Complex128}, "3"},
	{"Cast", attrs{"DstT": tensor.Float64}, "3"},
	{`Add AddV2 Sub Mul MulNoNan Div RealDiv DivNoNan FloorMod Mod TruncateMod NextAfter SquaredDifference Atan2 Pow
		Xlogy Xlog1py Xdivy Maximum Minimum Complex`, nil, "2x1x3 4x1"},
	{"Mul Sub", nil, "2x3 ."},
	{"Mul Sub", nil, "2x3 2x3"},
	{"Polygamma", nil, "d[1,2] 2"},
	{"Zeta", nil, "!2+ 3x1"},
	{"Igamma Igammac", nil, "2+ 3x1"},
	{"IgammaGradA", nil, "!2+ 2"},
	{"Betainc", nil, "!3+ !3 3"},
	{"AddN", nil, "2 2 2"},
	{"AccumulateNV2", attrs{"shape": tensor.Ranked(2)}, "2 2"},
	{"Select", nil, "b[1,0] 2x3 2x3"},
	{"SelectV2", nil, "b[1,0,1] 2x1 3"},
	{"BiasAdd BiasAddV1", nil, "2x2x3 3"},
	{"BiasAdd", attrs{"data_format": "NCHW"}, "2x3x2x2 3"},
}

var reductionExamples = []example{
	{"Sum Mean Max Min Prod EuclideanNorm", nil, "2x3x2 i[-1,1]"},
	{"Sum Mean Max Prod", attrs{"keep_dims": true}, "2x3 l0"},
	{"Sum Mean Max Prod", nil, "2x3 i[0,1]"},
	{"Sum Mean Max Prod", nil, ". i[]"},
	{"Sum Prod", nil, "0x3 i0"},
	{"Sum Mean Prod", nil, "3x0 i0"},
	{"Cumsum Cumprod CumulativeLogsumexp", nil, "2x3 i1"},
	{"Cumsum Cumprod CumulativeLogsumexp", attrs{"exclusive": true, "reverse": true}, "3x2 i-2"},
	{"NthElement TopKV2", nil, "2x4 i2"},
	{"TopK", attrs{"k": 2}, "4"},
	{"IsotonicRegression", attrs{"output_dtype": tensor.Float64}, "2x5"},
	{"SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", nil, "4x2 i[0,0,2,2]"},
	{"SegmentSumV2 SegmentMaxV2 SegmentMinV2 SegmentProdV2", nil, "3x2 i[0,0,1] i2"},
	{"UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", nil, "2x2x2 l[[1,-1],[0,1]] i2"},
	{"SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", nil, "4x2 i[3,0,3] i[0,0,1]"},
	{"SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
		attrs{"sparse_gradient": true}, "4x2 i[3,0,3] i[0,0,1] i3"},
}

var arrayExamples = []example{
	{"Identity IdentityN Snapshot DeepCopy GuaranteeConst DebugGradientIdentity _EagerConst Diag MatrixDiag MatrixDiagPart", nil, "2x3"},
	{"EnsureShape PlaceholderWithDefault", attrs{"shape": tensor.Ranked(2)}, "2"},
	{"CheckNumerics CheckNumericsV2", attrs{"message": "x"}, "2"},
	{"Reshape BroadcastTo Tile", nil, "2x1 i[2,1]"},
	{"BroadcastTo", nil, "2x1 i[2,2,3]"},
	{"Tile Transpose", nil, "2x3 l[1,0]"},
	{"Tile", nil, "2x3 i[2,3]"},
	{"Transpose ConjugateTranspose", nil, "2x3x4 i[1,2,0]"},
	{"ExpandDims", nil, "2x3 i1"},
	{"Squeeze", nil, "2x1x3"},
	{"Fill", nil, "i[2,3] ."},
	{"OneHot", nil, "i[2,0] i3 . ."},
	{"Concat", nil, "i1 2x1 2x3"},
	{"ConcatV2", nil, "2x1 2x3 !2x2 i-1"},
	{"Split", attrs{"num_split": 2}, "i1 2x4"},
	{"SplitV", attrs{"num_split": 2}, "4x2 l[1,-1] i0"},
	{"Pack", attrs{"axis": -1}, "3 3"},
	{"Unpack", attrs{"axis": 1, "num": 3}, "2x3"},
	{"Slice", nil, "3x4 l[1,1] l[-1,2]"},
	{"Pad", nil, "2x3 i[[1,0],[2,1]]"},
	{"PadV2", nil, "2x3 l[[1,0],[2,1]] ."},
	{"MirrorPad", attrs{"mode": "REFLECT"}, "2x3 i[[1,0],[2,1]]"},
	{"StridedSlice", attrs{"shrink_axis_mask": 1}, "3x5 i[1,4] i[2,0] i[1,-2]"},
	{"TensorStridedSliceUpdate", nil, "3x5 i[1,0] i[3,4] i[1,2] 2x2"},
	{"Reverse", nil, "2x3 b[0,1]"},
	{"ReverseV2", nil, "2x3 i[1]"},
	{"ReverseSequence", attrs{"seq_dim": 1}, "2x3 l[2,3]"},
	{"Roll", nil, "2x3 i[1] i[1]"},
	{"DepthToSpace SpaceToDepth", attrs{"block_size": 2}, "1x2x2x4"},
	{"BatchToSpace SpaceToBatch", attrs{"block_size": 2}, "4x2x2x1 i[[1,1],[0,0]]"},
	{"BatchToSpaceND SpaceToBatchND", nil, "2x3x1 i[2] i[[1,0]]"},
	{"DiagPart", nil, "3x3"},
	{"MatrixBandPart", nil, "3x4 l1 l0"},
	{"MatrixSetDiag", nil, "2x3 2"},
	{"MatrixDiagV2 MatrixDiagV3", nil, "2x3 i[-1,0] i-1 i-1 ."},
	{"MatrixDiagPartV2 MatrixDiagPartV3", nil, "3x3 i[-1,1] ."},
	{"MatrixSetDiagV2 MatrixSetDiagV3", nil, "3x3 2x3 i[0,1]"},

	{"Gather", nil, "4x2 l[[3,1],[1,0]]"},
	{"GatherV2", nil, "4x2 i2 i0"},
	{"GatherV2", nil, "2x4x2 i[3,1,3] i-2"},
	{"GatherV2", attrs{"batch_dims": 1}, "2x2x3 i[[2,2],[0,1]] i2"},
	{"GatherV2", attrs{"batch_dims": -1}, "2x3 l[[2,2],[0,1]] l1"},
	{"GatherNd", nil, "3x2x2 i[[2,1],[0,0],[2,1]]"},
	{"GatherNd", nil, "3x2x2 l[2,1]"},
	{"GatherNd", nil, "3x2 i[[],[]]"},
	{"ScatterNd", nil, "i[[2],[0],[2]] 3x2 i[4,2]"},
	{"TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin ScatterNdNonAliasingAdd", nil, "3x2 i[[2],[0],[2]] 3x2"},
	{"TensorScatterAdd TensorScatterMax TensorScatterUpdate", nil, "3 i[2,0] 2"},
	{"TensorScatterUpdate", nil, "3x2 i[[2],[0]] 2x2"},
	{"DynamicPartition", attrs{"num_partitions": 3}, "2x2x2 i[[2,0],[0,2]]"},
	{"DynamicStitch ParallelDynamicStitch", attrs{"N": 2}, "i[2,0] i1 2x2 2"},
	{"ExtractImagePatches", window("SAME", 4, attrs{"ksizes": []int{1, 2, 2, 1}, "rates": []int{1, 1, 2, 1}}), "1x3x3x2"},
	{"ExtractVolumePatches", window("SAME", 5, attrs{"ksizes": []int{1, 2, 1, 2, 1}}), "1x2x3x2x1"},
	{"StatelessShuffle", nil, "5x2 u[1] u[2,3] i1"},
}

var matrixExamples = []example{
	{"MatMul SparseMatMul BatchMatMul", nil, "2x3 3x4"},
	{"MatMul", attrs{"transpose_a": true}, "3x2 3x4"},
	{"MatMul", attrs{"transpose_b": true}, "2x3 4x3"},
	{"MatMul", attrs{"transpose_a": true, "transpose_b": true}, "3x2 4x3"},
	{"BatchMatMulV2", nil, "2x2x3 3x4"},
	{"BatchMatMulV2", attrs{"adj_y": true}, "2x2x3 4x3"},
	{"BatchMatMulV2", attrs{"adj_x": true}, "2x1x3x2 2x3x4"},
	{"BatchMatMulV3", attrs{"adj_x": true, "adj_y": true, "Tout": tensor.Float64}, "3x2 2x4x3"},
	{"Einsum", attrs{"equation": "ij,jk->ki"}, "2x3 3x4"},
	{"Einsum", attrs{"equation": "i...jj,k...->...k"}, "2x1x3x3 2x2x3"},
	{"Einsum", attrs{"equation": "ab,...bc->...a"}, "2x3 2x3x2"},
	{"Einsum", attrs{"equation": "iij->j"}, "2x2x3"},
	{"Einsum", attrs{"equation": "i->ii"}, "3"},
	{"Cross", nil, "2x3 2x3"},
	{"MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSquareRoot SelfAdjointEigV2", nil, "2x3x3D"},
	{"MatrixInverse SelfAdjointEigV2", attrs{"adjoint": true, "compute_v": false}, "3x3D"},
	{"Cholesky", nil, "2x3x3H"},
	{"MatrixSolve MatrixTriangularSolve", nil, "2x3x3D 2x3x2"},
	{"MatrixSolve MatrixTriangularSolve", attrs{"adjoint": true, "lower": false}, "3x3D 3x2"},
	{"MatrixTriangularSolve", nil, "3x3D 2x3x2"},
	{"BandedTriangularSolve", nil, "2x2x3+ 3x2"},
	{"BandedTriangularSolve", attrs{"adjoint": true, "lower": false}, "2x3+ 3x2"},
	{"BandedTriangularSolve", nil, "1x3+ 3x2"},
	{"MatrixSolveLs", nil, "4x2D 4x2 d0.5"},
	{"MatrixSolveLs", nil, "2x2x4D 2x2x3 d0.5"},
	{"MatrixSolveLs", attrs{"fast": false}, "2x4D 2x3 d0.5"},
	{"TridiagonalMatMul", nil, "2x1x3 2x1x3 2x1x3 2x3x2"},
	{"TridiagonalSolve", nil, "3x4~ 4x2"},
	{"Qr Svd", attrs{"compute_uv": false}, "2x4x3D"},
	{"Qr Svd", attrs{"compute_uv": false}, "2x4D"},
	{"Eig", attrs{"Tout": tensor.Complex128, "compute_v": false}, "3x3D"},
	{"FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", nil, "2x3x4"},
	{"RFFT IRFFT", nil, "2x6 i[5]"},
	{"RFFT IRFFT", nil, "2x4 i[4]"},
	{"RFFT2D IRFFT2D", nil, "3x4 i[3,4]"},
	{"RFFT3D IRFFT3D", nil, "2x3x3 i[2,2,3]"},
}

var layerExamples = []example{
	{"Conv2D DepthwiseConv2dNative", window("SAME", 4, attrs{"strides": []int{1, 2, 2, 1}}), "2x4x3x2 2x2x2x3"},
	{"Conv2D", window("EXPLICIT", 4, attrs{"explicit_paddings": []int{0, 0, 1, 0, 0, 2, 0, 0}}), "1x3x3x2 2x2x2x1"},
	{"Conv3D", window("SAME", 5, nil), "1x2x3x2x2 2x2x1x2x2"},
	{"AvgPool MaxPool MaxPoolWithArgmax", window("SAME", 4, nil), "2x3x2x1~"},
	{"MaxPool", window("EXPLICIT", 4, attrs{"explicit_paddings": []int{0, 0, 1, 0, 0, 1, 0, 0}}), "1x3x2x1~"},
	{"MaxPoolV2", attrs{"padding": "VALID"}, "1x3x3x1~ i[1,2,2,1] i[1,1,1,1]"},
	{"AvgPool3D MaxPool3D", window("VALID", 5, nil), "1x3x2x2x1~"},
	{"FractionalAvgPool FractionalMaxPool",
		attrs{"pooling_ratio": []float32{1, 1.5, 1.4, 1}, "overlapping": true, "deterministic": true, "seed": 1}, "1x6x5x2~"},
	{"Dilation2D", window("SAME", 4, attrs{"rates": []int{1, 1, 2, 1}}), "1x3x4x2~ 2x2x2"},
	{"SoftmaxCrossEntropyWithLogits", nil, "2x3~ d[[0.25,0.75,0],[0,0,1]]"},
	{"SparseSoftmaxCrossEntropyWithLogits", nil, "2x3~ i[2,0]"},
	{"CTCLoss CTCLossV2", nil, "3x1x4~ l[[0,0],[0,1]] i[1,2] i[3]"},
	{"LRN", attrs{"depth_radius": 1}, "1x2x1x4"},
	{"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", attrs{"epsilon": 0.5, "exponential_avg_factor": 0.25}, "2x2x1x3~ 3 3 3 3"},
	{"FusedBatchNormV3", attrs{"epsilon": 0.5, "data_format": "NCHW"}, "2x3x1x2~ 3 3 !3 !3"},
	{"FusedBatchNormV3", attrs{"is_training": false}, "2x2x1x3~ 3 3 3+ 3+"},
	{"BlockLSTM BlockLSTMV2", attrs{"use_peephole": true}, "l2 3x2x1~ 2x2~ 2x2~ 3x8~ 2~ 2~ 2~ 8~"},

	{"ResizeBilinear ResizeBicubic ResizeNearestNeighbor", attrs{"half_pixel_centers": true}, "1x2x3x2 i[3,2]"},
	{"ScaleAndTranslate", nil, "1x3x3x1 i[2,4] f[0.7,1.2] f[0.5,0]"},
	{"CropAndResize", nil, "2x3x3x1 2x4 i[1,0] i[2,1]"},
	{"CropAndResize", attrs{"method": "nearest"}, "1x3x3x1 1x4 i[0] i[2,2]"},
	{"RGBToHSV HSVToRGB", nil, "4x3"},
	{"AdjustContrastv2", nil, "2x2x2 ."},
}

var sparseExamples = []example{
	{"SparseReorder SparseSoftmax", nil, "l[[0,1],[0,2],[1,0]] 3 l[2,3]"},
	{"SparseReorder", nil, "l[[1,0],[0,2],[0,1]] 3 l[2,3]"},
	{"SparseSlice", nil, "l[[0,1],[0,2],[1,0]] 3 l[2,3] l[0,1] l[2,2]"},
	{"SparseFillEmptyRows", nil, "l[[0,1],[2,0]] 2 l[4,2] ."},
	{"SparseToDense", nil, "i[[0,1],[2,0]] i[3,2] 2 ."},
	{"SparseToDense", nil, "i[0,2] i[4] . ."},
	{"SparseAdd", nil, "l[[0,1],[1,0]] 2 l[2,2] l[[0,0],[0,1]] 2 l[2,2] d0"},
	{"SparseTensorDenseAdd", nil, "l[[0,1],[1,0]] 2 l[2,2] 2x2"},
	{"SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", nil, "l[[0,1,1],[1,1,0],[1,2,1]] 3 l[2,3,2] 3x1"},
	{"SparseReduceSum", nil, "l[[0,1],[0,2],[1,0]] 3 l[2,3] i[-1]"},
	{"SparseTensorDenseMatMul", nil, "l[[0,1],[0,2],[1,0]] 3 l[2,3] 3x2"},
	{"SparseTensorDenseMatMul", attrs{"adjoint_a": true, "adjoint_b": true}, "l[[0,1],[0,2],[1,0]] 3 l[2,3] 4x2"},
	{"RaggedFillEmptyRows", nil, "l[0,2] 2 l4 ."},
	{"RaggedGather", attrs{"OUTPUT_RAGGED_RANK": 1}, "l[0,2,2,3] 3x2 i[2,0,2]"},
	{"RaggedTensorToSparse", nil, "l[0,2,2,3] 3x2"},
	{"RaggedTensorToTensor", attrs{"row_partition_types": []string{"ROW_SPLITS"}}, "l[3,2,2] 4x2 2 l[0,3,3,4]"},
}
