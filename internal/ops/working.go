package ops

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
)

// hungry lists, by parts of their names, the ops whose kernels sort, hash or widen their inputs into
// arrays several times as large. The figures are rounded up from their allocations on large inputs.
var hungry = []struct {
	kernel.Working
	names []string
}{
	{kernel.Working{Element: 16}, []string{"FillEmptyRowsGrad"}},
	{kernel.Working{Element: 128}, []string{"CountSparseOutput"}},
	{indexing, []string{
		"Gather", "Scatter", "Segment", "SparseApply", "Inplace", "Dynamic", "Bincount", "OneHot", "UnravelIndex",
		"InvertPermutation", "DimMap", "ReverseSequence", "InTopK", "IndexShuffle",
		"WithArgmax", "Ragged", "AccidentalHits", "Broadcast", "ConcatOffset",
	}},
	{kernel.Working{Element: 64, Output: 96}, []string{"UniqueV2", "UniqueWithCountsV2"}}, // even empty slices have numbers
	{kernel.Working{Element: 64}, []string{"Sparse", "SetOperation", "Unique", "ListDiff", "EditDistance", "ScalarSummary"}},
	{kernel.Working{Element: 64, Text: 32}, []string{"StringSplit", "UnicodeDecode"}},
	{kernel.Working{Text: 8}, []string{"StringFormat", "Print", "UnicodeTranscode"}},
	{kernel.Working{Text: 4}, []string{"Base64", "StringLower", "StringUpper", "RegexReplace"}},
	{kernel.Working{Element: 16, Text: 4}, []string{"TensorMap", "HistogramSummary"}},
	{kernel.Working{Element: 192}, []string{"CombinedNonMax"}},
	{kernel.Working{Element: 32, Output: 32}, []string{"Fractional", "CTC"}},
	{kernel.Working{Element: 12, Output: 96}, []string{"EncodeJpeg", "EncodePng", "EncodeWav"}},
	{kernel.Working{Output: 96}, []string{"BiasAddGrad"}},
	{kernel.Working{Output: 32}, []string{"CandidateSampler"}},
	{kernel.Working{Element: 8, Output: 8}, []string{"QuantizedAdd", "QuantizedMul", "Projective", "LRN"}},
	{kernel.Working{Element: 24}, []string{"QuantizedMaxPool", "QuantizedAvgPool"}},
	{kernel.Working{Element: 1}, []string{"Where"}},
	{kernel.Working{Element: 32}, []string{"NonMaxSuppression", "UnicodeEncode", "Substr", "Isotonic", "BoundingBox", "ImageSummary"}},
	{kernel.Working{Element: 24}, []string{"ReduceJoin", "PerChannel", "FFT2D", "FFT3D", "FFTND"}},
	{kernel.Working{Element: 16, Output: 24}, []string{
		"Multinomial", "HistogramFixed", "RandomGamma", "Poisson", "Binomial", "Parameterized",
	}},
	{kernel.Working{Output: 24}, []string{"MirrorPadGrad", "UpperBound", "LowerBound"}},
	{kernel.Working{Element: 8}, []string{"Quantize", "quantize"}},
}

var indexing = kernel.Working{Index: 56}

var workingByOp sync.Map

// working remembers each op's match, as it is asked for every node of every plan.
func working(n *kernel.Node) kernel.Working {
	found, known := workingByOp.Load(n.Op)
	if !known {
		found, _ = workingByOp.LoadOrStore(n.Op, match(n.Op))
	}
	w := found.(kernel.Working)
	format := n.Attr.Value("data_format").GetS()
	if (bytes.HasPrefix(format, []byte("NC")) || string(format) == "CHANNELS_FIRST") && len(n.OutTypes) > 0 {
		size := max(n.OutTypes[0].Size(), 4) // the kernel works on copies that have their channels last
		w.Element, w.Output = w.Element+size, w.Output+size
	}
	return w
}

// match returns the figures of the first entry that an op matches.
func match(op string) kernel.Working {
	if strings.Contains(op, "SparseTensorDenseMatMul") || op == "SparseMatMul" || op == "SparseSoftmaxCrossEntropyWithLogits" {
		return indexing // their large inputs are dense
	}
	for _, entry := range hungry {
		if slices.ContainsFunc(entry.names, func(part string) bool { return strings.Contains(op, part) }) {
			return entry.Working
		}
	}
	return kernel.Working{}
}
