package bench

import (
	"context"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// minRuns keeps a slow model's median from resting on one sample.
	minRuns    = 5
	maxCallers = 4096
)

// Figures is what Measure found.
type Figures struct {
	FirstAnswer, Median, P99 time.Duration
	Runs, Callers            int
	RunsPerSecond            float64
	PeakBytes                uint64
}

// Measure times the first run, warms up for a quarter of the duration, and then
// times every run that the callers make. The model must not have run before.
func (w *Workload) Measure(ctx context.Context, duration time.Duration, callers int) (Figures, error) {
	figures, start := Figures{Callers: callers}, time.Now()
	if callers > maxCallers {
		return figures, status.Invalidf("%d callers is above the limit of %d", callers, maxCallers)
	}
	if err := w.call.Run(ctx, w.feeds, make([]*tensor.Tensor, len(w.call.Outputs))); err != nil {
		return figures, err
	}
	figures.FirstAnswer = w.binding + time.Since(start)

	if _, err := w.repeatTogether(ctx, callers, duration/4, 1); err != nil {
		return figures, err
	}
	start = time.Now()
	latencies, err := w.repeatTogether(ctx, callers, duration, minRuns)
	if err != nil {
		return figures, err
	}
	figures.RunsPerSecond = float64(latencies.total) / time.Since(start).Seconds()
	figures.Runs, figures.Median, figures.P99 = latencies.total, latencies.quantile(0.5), latencies.quantile(0.99)
	figures.PeakBytes = peakMemory()
	return figures, nil
}

func (w *Workload) repeatTogether(ctx context.Context, callers int, duration time.Duration, leastRuns int) (*histogram, error) {
	var (
		group   sync.WaitGroup
		mutex   sync.Mutex
		all     histogram
		failure error
	)
	for range callers {
		group.Go(func() {
			latencies, err := w.repeat(ctx, duration, leastRuns)
			mutex.Lock()
			defer mutex.Unlock()
			if all.merge(latencies); err != nil {
				failure = err
			}
		})
	}
	group.Wait()
	return &all, failure
}

// repeat reads the clock once a run, so the end of one is the start of the next.
func (w *Workload) repeat(ctx context.Context, duration time.Duration, leastRuns int) (*histogram, error) {
	latencies, results := new(histogram), make([]*tensor.Tensor, len(w.call.Outputs))
	start := time.Now()
	for last := time.Duration(0); last < duration || latencies.total < leastRuns; {
		if err := w.call.Run(ctx, w.feeds, results); err != nil {
			return latencies, err
		}
		now := time.Since(start)
		latencies.add(now - last)
		last = now
	}
	return latencies, nil
}

// peakMemory returns the process's peak resident memory on Linux, and elsewhere all that Go
// has reserved. It avoids getrusage, whose figure may be that of the program that started this one.
func peakMemory() uint64 {
	if text, err := os.ReadFile("/proc/self/status"); err == nil {
		_, rest, _ := strings.Cut(string(text), "VmHWM:")
		digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if kilobytes, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return kilobytes << 10
		}
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys
}
