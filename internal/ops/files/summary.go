package files

import (
	"math"
	"slices"
	"sort"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type values = []*pb.Summary_Value

// summarizer makes the content of a summary from a node's inputs.
type summarizer func(c *kernel.Context) (values, error)

// summaryOps are the ops that return an encoded Summary.
func summaryOps() []kernel.Op {
	op := func(name string, rule kernel.Rule, summarize summarizer) kernel.Op {
		return kernel.Op{Name: name, Shape: rule, Run: func(c *kernel.Context) error {
			content, err := summarize(c)
			if err != nil {
				return err
			}
			summary := &pb.Summary{Value: content}
			if err := limits.Reserve(tensor.MulDims(2, proto.Size(summary))); err != nil {
				return err
			}
			encoded, err := proto.Marshal(summary)
			if err != nil {
				return status.Invalidf("encoding the summary: %w", err)
			}
			return setText(c, string(encoded))
		}}
	}
	return []kernel.Op{
		op("ScalarSummary", func(s *kernel.Shapes) { s.Same(0, 1); s.Set(0) }, func(c *kernel.Context) (values, error) {
			return scalarValues(kernel.In[string](c, 0), c.In(1))
		}),
		op("HistogramSummary", scalars(0), func(c *kernel.Context) (values, error) { return histogramValue(text(c, 0), c.In(1)) }),
		op("TensorSummary", scalars(), func(c *kernel.Context) (values, error) {
			content, err := c.In(0).Proto()
			return values{{NodeName: c.Name, Value: &pb.Summary_Value_Tensor{Tensor: content}}}, err
		}),
		op("TensorSummaryV2", scalars(0, 2), func(c *kernel.Context) (values, error) { return tensorValue(text(c, 0), c.In(1), text(c, 2)) }),
		op("ImageSummary", scalars(0), func(c *kernel.Context) (values, error) {
			badColor, err := c.Decode(c.Attr.Value("bad_color").GetTensor())
			if err != nil {
				return nil, err
			}
			return imageValues(c.Ctx, text(c, 0), c.In(1), c.Attr.Int("max_images"), badColor)
		}),
		op("AudioSummary", scalars(0), func(c *kernel.Context) (values, error) {
			return audioValues(c.Ctx, text(c, 0), c.In(1), c.Attr.Int("max_outputs"), c.Attr.Float("sample_rate"))
		}),
		op("AudioSummaryV2", scalars(0, 2), func(c *kernel.Context) (values, error) {
			return audioValues(c.Ctx, text(c, 0), c.In(1), c.Attr.Int("max_outputs"), kernel.In[float32](c, 2)[0])
		}),
		op("MergeSummary", scalars(), mergeSummaries),
	}
}

func mergeSummaries(c *kernel.Context) (values, error) {
	merged, err := decodeSummaries(c.Inputs...)
	seen := map[string]bool{}
	for _, value := range merged {
		if value.Tag != "" && seen[value.Tag] {
			return nil, status.Invalidf("two summaries have the tag %q", value.Tag)
		}
		seen[value.Tag] = true
	}
	return merged, err
}

func decodeSummaries(tensors ...*tensor.Tensor) (all values, err error) {
	for _, t := range tensors {
		for _, encoded := range tensor.Data[string](t) {
			summary := new(pb.Summary)
			if err := reserveDecoded(encoded, summary); err != nil {
				return nil, err
			}
			if err := proto.Unmarshal([]byte(encoded), summary); err != nil {
				return nil, status.Invalidf("an input is not an encoded Summary: %w", err)
			}
			all = append(all, summary.Value...)
		}
	}
	return all, nil
}

// reserveDecoded makes sure of room for a copy of a message, and for its decoded form.
func reserveDecoded(encoded string, into proto.Message) error {
	return limits.Reserve(tensor.AddDims(len(encoded), footprint.Of(unsafe.Slice(unsafe.StringData(encoded), len(encoded)), into)))
}

// numbers returns the elements of a tensor of real numbers.
func numbers(t *tensor.Tensor) ([]float64, error) {
	switch dtype := t.DType(); {
	case dtype == tensor.Float64:
		return tensor.Data[float64](t), nil
	case dtype.IsFloat():
		return widen(tensor.Data[float32](tensor.Widen(t))), nil
	case dtype == tensor.Int64:
		return widen(tensor.Data[int64](t)), nil
	case dtype == tensor.Uint64:
		return widen(tensor.Data[uint64](t)), nil
	case dtype.Storage().IsInteger():
		return widen(tensor.Ints(t)), nil
	}
	return nil, status.Invalidf("a tensor of type %v cannot be summarized", t.DType())
}

func widen[T float32 | int | int64 | uint64](elements []T) []float64 {
	wide := make([]float64, len(elements))
	for i, element := range elements {
		wide[i] = float64(element)
	}
	return wide
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func scalarValues(tags []string, t *tensor.Tensor) (content values, err error) {
	if err := limits.Reserve(tensor.MulDims(t.Len(), footprint.Message)); err != nil {
		return nil, err
	}
	elements, err := numbers(t)
	for i, element := range elements {
		content = append(content, &pb.Summary_Value{Tag: tags[i], Value: &pb.Summary_Value_SimpleValue{SimpleValue: float32(element)}})
	}
	return content, err
}

func tensorValue(tag string, t *tensor.Tensor, metadata string) (values, error) {
	content, err := t.Proto()
	value := &pb.Summary_Value{Tag: tag, Value: &pb.Summary_Value_Tensor{Tensor: content}}
	if metadata != "" {
		value.Metadata = new(pb.SummaryMetadata)
		if err := reserveDecoded(metadata, value.Metadata); err != nil {
			return nil, err
		}
		if err := proto.Unmarshal([]byte(metadata), value.Metadata); err != nil {
			return nil, status.Invalidf("the metadata of summary %q is malformed: %w", tag, err)
		}
	}
	return values{value}, err
}

// bucketLimits are the upper edges of TensorFlow's histogram buckets, which grow by a tenth on each side of zero.
var bucketLimits = sync.OnceValue(func() []float64 {
	limits := []float64{-math.MaxFloat64, 0, math.MaxFloat64}
	for edge := 1e-12; edge < 1e20; edge *= 1.1 {
		limits = append(limits, -edge, edge)
	}
	slices.Sort(limits)
	return limits
})

func histogramValue(tag string, t *tensor.Tensor) (values, error) {
	elements, err := numbers(t)
	if err != nil {
		return nil, err
	}
	limits := bucketLimits()
	counts := make([]float64, len(limits))
	h := &pb.HistogramProto{Min: math.MaxFloat64, Max: -math.MaxFloat64, Num: float64(len(elements))}
	for _, x := range elements {
		if !finite(x) {
			return nil, status.Invalidf("the values of histogram %q include %v", tag, x)
		}
		counts[sort.Search(len(limits)-1, func(i int) bool { return limits[i] > x })]++
		h.Min, h.Max, h.Sum, h.SumSquares = min(h.Min, x), max(h.Max, x), h.Sum+x, h.SumSquares+x*x
	}
	for i, count := range counts {
		if count > 0 || i == len(counts)-1 || counts[i+1] > 0 { // a run of empty buckets becomes one
			h.BucketLimit, h.Bucket = append(h.BucketLimit, limits[i]), append(h.Bucket, count)
		}
	}
	return values{{Tag: tag, Value: &pb.Summary_Value_Histo{Histo: h}}}, nil
}
