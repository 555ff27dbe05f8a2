package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/bench"
)

// tally is the cost of some steps.
type tally struct {
	label string
	steps int
	time  time.Duration
	flops float64
}

func (t tally) plus(step bench.StepCost) tally {
	return tally{t.label, t.steps + 1, t.time + step.Time, t.flops + step.Flops*float64(step.Calls)}
}

func (t tally) gigaflopsPerSecond() float64 {
	if t.time <= 0 {
		return 0
	}
	return t.flops / float64(t.time.Nanoseconds())
}

// cells returns the columns of time, share of the total, and rate.
func (t tally) cells(total tally) string {
	rate := "-"
	if t.gigaflopsPerSecond() > 0 {
		rate = fmt.Sprintf("%.1f", t.gigaflopsPerSecond())
	}
	return fmt.Sprintf("%9.1f\t%5.1f%%\t%7s", microseconds(t.time), 100*float64(t.time)/float64(max(total.time, 1)), rate)
}

// Profile prints each step in the plan's order, and then each op, costliest first.
func Profile(w io.Writer, steps []bench.StepCost) error {
	total, byOp := tally{label: "total"}, map[string]tally{}
	for _, step := range steps {
		sum := byOp[step.Op].plus(step)
		sum.label = step.Op
		total, byOp[step.Op] = total.plus(step), sum
	}
	ops := slices.SortedFunc(maps.Values(byOp), func(a, b tally) int {
		return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.label, b.label))
	})
	const headings = "       us\t share\tGFLOP/s"
	return columns(w, func(out io.Writer) {
		fmt.Fprintf(out, "step\t%s\tcalls\top\toutputs\tnode\n", headings)
		for _, step := range steps {
			fmt.Fprintf(out, "%d\t%s\t%d\t%s\t%s\t%s\n", step.ID, tally{}.plus(step).cells(total),
				step.Calls, indentedTitle(step.StepInfo), outputs(step.StepInfo), shortName(step.Name))
		}
		fmt.Fprintf(out, "\nop\t%s\tsteps\n", headings)
		for _, op := range append(ops, total) {
			fmt.Fprintf(out, "%s\t%s\t%d\n", name(op.label), op.cells(total), op.steps)
		}
		fmt.Fprintln(out)
	})
}

type stepCostJSON struct {
	stepJSON
	Calls     int     `json:"calls"`
	MS        float64 `json:"ms"`
	Gigaflops float64 `json:"gflops_per_second,omitempty"`
}

func describeCosts(steps []bench.StepCost) (described []stepCostJSON) {
	for _, step := range steps {
		described = append(described,
			stepCostJSON{describeStep(step.StepInfo), step.Calls, milliseconds(step.Time), tally{}.plus(step).gigaflopsPerSecond()})
	}
	return described
}
