// Package bench measures a model's latency, throughput and memory.
package bench

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Workload is one run of a signature, to be repeated.
type Workload struct {
	call  *model.Call
	feeds []*tensor.Tensor
	// binding is how long the call took to prepare, which is part of the first answer.
	binding time.Duration
}

// NewWorkload makes up the required inputs that are not given. No outputs means all of them.
// A batch of zero means that of the given inputs, or else one.
func NewWorkload(signature *model.Signature, given map[string]*tensor.Tensor, outputs []string, batch int) (*Workload, error) {
	feeds := map[string]*tensor.Tensor{}
	maps.Copy(feeds, given)
	for _, port := range signature.Inputs {
		if t := given[port.Key]; batch == 0 && t != nil && t.Rank() > 0 && hasBatch(port) {
			batch = t.Dim(0)
		}
	}
	for _, port := range signature.Inputs {
		if given[port.Key] != nil || port.Optional {
			continue
		}
		var err error
		if feeds[port.Key], err = makeUp(port, max(batch, 1)); err != nil {
			return nil, err
		}
	}
	start := time.Now()
	call, err := signature.Bind(slices.Sorted(maps.Keys(feeds)), outputs)
	if err != nil {
		return nil, err
	}
	w := &Workload{call: call, binding: time.Since(start)}
	for _, input := range call.Inputs {
		w.feeds = append(w.feeds, feeds[input.Key])
	}
	return w, nil
}

func hasBatch(port model.Port) bool { return len(port.Shape.Dims) > 0 && port.Shape.Dims[0] < 0 }

// makeUp returns values that most models accept: floats from 0 to 1, ones for
// identifiers and masks, and empty strings, which are valid tf.Examples.
func makeUp(port model.Port, batch int) (*tensor.Tensor, error) {
	shape := port.Shape.Dims.Clone()
	if hasBatch(port) {
		shape[0] = batch
	}
	if !port.Shape.Ranked || !shape.Known() || port.DType.Storage() == tensor.Variant {
		return nil, status.Invalidf("input %q is %v with shape %v, which cannot be made up; give it with --input", port.Key, port.DType, port.Shape)
	}
	t, err := tensor.New(port.DType, shape)
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 1))
	switch dtype := port.DType; {
	case dtype == tensor.Float32:
		fill(tensor.Data[float32](t), random.Float32)
	case dtype == tensor.Float64:
		fill(tensor.Data[float64](t), random.Float64)
	case dtype.IsHalf():
		tensor.Narrow(t, fill(make([]float32, t.Len()), random.Float32))
	case dtype.IsInteger() || dtype == tensor.Bool:
		for element := range slices.Chunk(t.Bytes(), dtype.Size()) {
			element[0] = 1
		}
	}
	return t, nil
}

func fill[T tensor.Float](values []T, next func() T) []T {
	for i := range values {
		values[i] = next()
	}
	return values
}
