package bench

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/exec"
)

// maxProfiledRuns is enough for a steady median.
const maxProfiledRuns = 101

// Profile says where a run's time goes.
type Profile struct {
	// Steps has those that ran, in the plan's order.
	Steps []StepCost
	// Trace is the last run that was timed.
	Trace []exec.StepTiming
}

// StepCost is what a step takes in one run, over all the times that it executes.
type StepCost struct {
	exec.StepInfo
	Calls int
	// Time is the median over runs. It leaves out the steps nested in this one.
	Time time.Duration
}

// Plan returns the optimised steps that the workload runs.
func (w *Workload) Plan(ctx context.Context) ([]exec.StepInfo, error) {
	return w.call.Explain(ctx, w.feeds)
}

// Profile times each step for about so long. Call it after Measure, which warms the model.
func (w *Workload) Profile(ctx context.Context, duration time.Duration) (Profile, error) {
	var profile Profile
	costs, samples := map[int]StepCost{}, map[int][]time.Duration{}
	for runs, start := 0, time.Now(); runs < minRuns || runs < maxProfiledRuns && time.Since(start) < duration; runs++ {
		var err error
		if profile.Trace, err = w.call.Profile(ctx, w.feeds); err != nil {
			return Profile{}, err
		}
		for id, cost := range ownCosts(profile.Trace) {
			costs[id], samples[id] = cost, append(samples[id], cost.Time)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(costs)) {
		cost, times := costs[id], samples[id]
		slices.Sort(times)
		cost.Time = max(0, times[len(times)/2])
		profile.Steps = append(profile.Steps, cost)
	}
	return profile, nil
}

// ownCosts sums one run by step, charging a nested step's time to it and not to the loop or call around it.
func ownCosts(trace []exec.StepTiming) map[int]StepCost {
	costs := map[int]StepCost{}
	var enclosing []int // the latest step at each depth
	for _, timing := range trace {
		cost := costs[timing.ID]
		costs[timing.ID] = StepCost{timing.StepInfo, cost.Calls + 1, cost.Time + timing.Duration}
		if enclosing = enclosing[:min(len(enclosing), timing.Depth)]; len(enclosing) > 0 {
			parent := costs[enclosing[len(enclosing)-1]]
			parent.Time -= timing.Duration
			costs[parent.ID] = parent
		}
		enclosing = append(enclosing, timing.ID)
	}
	return costs
}
