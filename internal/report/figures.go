package report

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/runnel-ml/runnel/internal/bench"
	"github.com/runnel-ml/runnel/internal/cpu"
)

type figuresJSON struct {
	FirstAnswerMS float64 `json:"first_answer_ms"`
	MedianMS      float64 `json:"median_ms"`
	P99MS         float64 `json:"p99_ms"`
	RunsPerSecond float64 `json:"runs_per_second"`
	PeakMB        float64 `json:"peak_mb"`
	Runs          int     `json:"runs"`
	Callers       int     `json:"callers"`
	ISA           string  `json:"isa"`

	Steps []stepCostJSON `json:"steps,omitempty"`
}

func describeFigures(f bench.Figures) figuresJSON {
	return figuresJSON{
		FirstAnswerMS: milliseconds(f.FirstAnswer), MedianMS: milliseconds(f.Median), P99MS: milliseconds(f.P99),
		RunsPerSecond: f.RunsPerSecond, PeakMB: float64(f.PeakBytes) / (1 << 20),
		Runs: f.Runs, Callers: f.Callers, ISA: cpu.ISA(),
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// significant writes about three digits of v, without an exponent.
func significant(v float64) string {
	if v <= 0 {
		return "0"
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)))), 64)
}

// Figures prints a benchmark's results.
func Figures(w io.Writer, figures bench.Figures) error {
	f := describeFigures(figures)
	return columns(w, func(out io.Writer) {
		fmt.Fprintf(out, "first_answer_ms\t%s\nmedian_ms\t%s\np99_ms\t%s\nruns_per_second\t%s\npeak_mb\t%s\nruns\t%d\ncallers\t%d\nisa\t%s\n",
			significant(f.FirstAnswerMS), significant(f.MedianMS), significant(f.P99MS),
			significant(f.RunsPerSecond), significant(f.PeakMB), f.Runs, f.Callers, f.ISA)
	})
}

// FiguresJSON is Figures for programs, with the steps of a profile if there are any.
func FiguresJSON(w io.Writer, figures bench.Figures, steps []bench.StepCost) error {
	described := describeFigures(figures)
	described.Steps = describeCosts(steps)
	return JSON(w, described)
}
