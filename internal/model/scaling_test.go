package model_test

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// subject is a model of the zoo with its recorded inputs.
type subject struct {
	b         *testing.B
	signature *model.Signature
	inputs    tensors
}

// eachZooModel runs measure once for each model. It reports ratios, so it keeps its own time.
func eachZooModel(b *testing.B, threads int, measure func(s subject)) {
	for _, dir := range findCases(b, "RUNNEL_ZOO", ".") {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			c := readCase(b, dir)
			m, err := model.Load(b.Context(), filepath.Join(dir, c.Model), model.Options{Threads: threads})
			check(b, err)
			defer m.Close()
			signature, err := m.Signature(c.Signature)
			check(b, err)
			s := subject{b, signature, readTensors(b, dir, c.Inputs)}
			s.once(s.inputs)
			b.ResetTimer()
			measure(s)
		})
	}
}

func (s subject) once(inputs tensors) time.Duration {
	start := time.Now()
	if _, err := s.signature.Run(s.b.Context(), inputs); err != nil {
		s.b.Error(err)
	}
	return time.Since(start)
}

func (s subject) warm(inputs tensors) float64 {
	var samples []float64
	for start := time.Now(); len(samples) < 5 || time.Since(start) < 300*time.Millisecond; {
		samples = append(samples, s.once(inputs).Seconds())
	}
	return median(samples)
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// repeated returns the inputs with their batch repeated.
func (s subject) repeated(times int) tensors {
	inputs := tensors{}
	for name, input := range s.inputs {
		shape := input.Shape().Clone()
		shape[0] *= times
		inputs[name] = tensor.Zeros(input.DType(), shape)
		for i := range times {
			tensor.Copy(inputs[name], i*input.Len(), input, 0, input.Len())
		}
	}
	return inputs
}

func (s subject) runsIn(period time.Duration, callers int) float64 {
	var runs atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for range callers {
		group.Go(func() {
			count := int64(0)
			for spent := time.Duration(0); spent < period; count++ {
				spent += s.once(s.inputs)
			}
			runs.Add(count)
		})
	}
	group.Wait()
	return float64(runs.Load()) / time.Since(start).Seconds()
}

func BenchmarkWarmRun(b *testing.B) {
	eachZooModel(b, 2, func(s subject) {
		s.b.ReportAllocs()
		for s.b.Loop() {
			s.once(s.inputs)
		}
	})
}

// BenchmarkTwoCallers gives the throughput of two single-threaded callers over that of one.
func BenchmarkTwoCallers(b *testing.B) {
	const period = 500 * time.Millisecond
	eachZooModel(b, 1, func(s subject) {
		var ratios []float64
		for range 5 {
			ratios = append(ratios, s.runsIn(period, 2)/s.runsIn(period, 1))
		}
		s.b.ReportMetric(median(ratios), "two/one")
	})
}

// BenchmarkTenTimesTheBatch gives the time of ten batches at once over that of one.
func BenchmarkTenTimesTheBatch(b *testing.B) {
	eachZooModel(b, 2, func(s subject) {
		var ratios []float64
		for range 3 {
			ratios = append(ratios, s.warm(s.repeated(10))/s.warm(s.inputs))
		}
		s.b.ReportMetric(median(ratios), "ten/one")
	})
}

// BenchmarkNewBatchSize gives the first run at a larger batch than any before over a warm run at that batch.
func BenchmarkNewBatchSize(b *testing.B) {
	eachZooModel(b, 2, func(s subject) {
		var ratios []float64
		for times, last := 2, s.inputs; times <= 6; times++ {
			inputs := s.repeated(times)
			s.warm(last)
			first := s.once(inputs).Seconds()
			ratios, last = append(ratios, first/s.warm(inputs)), inputs
		}
		s.b.ReportMetric(median(ratios), "first/warm")
	})
}

// BenchmarkChangingBatchSize gives a run whose batch differs from the last one's over a warm run at that batch.
func BenchmarkChangingBatchSize(b *testing.B) {
	eachZooModel(b, 2, func(s subject) {
		other := s.repeated(2)
		var samples []float64
		for start := time.Now(); len(samples) < 5 || time.Since(start) < time.Second; {
			s.once(other)
			samples = append(samples, s.once(s.inputs).Seconds())
		}
		s.b.ReportMetric(median(samples)/s.warm(s.inputs), "changed/warm")
	})
}
