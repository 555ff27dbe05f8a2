package train_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

// weight is one element under a rule, worked out by the formulas in the rule's documentation.
type weight struct{ w, m, v float64 }

func (x *weight) sgd(g, rate, momentum float64, nesterov bool) {
	if x.m = momentum*x.m - rate*g; nesterov {
		x.w += momentum*x.m - rate*g
	} else {
		x.w += x.m
	}
}

func (x *weight) adam(g, t, rate, decay float64) {
	x.w -= rate * decay * x.w
	x.m += 0.1 * (g - x.m)
	x.v += 0.001 * (g*g - x.v)
	x.w -= rate * math.Sqrt(1-math.Pow(0.999, t)) / (1 - math.Pow(0.9, t)) * x.m / (math.Sqrt(x.v) + 1e-7)
}

func TestRulesFollowTheirFormulas(t *testing.T) {
	const rate = 0.125
	lookups := [][]int32{{0, 2, 0}, {1, 1, 1}, {2, 0, 2}, {1, 0, 0}}
	for _, lazy := range []bool{false, true} {
		for _, c := range []struct {
			rule   train.Rule
			update func(x *weight, g, t float64)
		}{
			{train.SGD{LearningRate: rate}, func(x *weight, g, _ float64) { x.sgd(g, rate, 0, false) }},
			{train.SGD{LearningRate: rate, Momentum: 0.5, Lazy: lazy}, func(x *weight, g, _ float64) { x.sgd(g, rate, 0.5, false) }},
			{train.SGD{LearningRate: rate, Momentum: 0.5, Nesterov: true, Lazy: lazy}, func(x *weight, g, _ float64) { x.sgd(g, rate, 0.5, true) }},
			{train.Adam{LearningRate: rate, Lazy: lazy}, func(x *weight, g, t float64) { x.adam(g, t, rate, 0) }},
			{train.AdamW{LearningRate: rate, Lazy: lazy}, func(x *weight, g, t float64) { x.adam(g, t, rate, 0.004) }},
		} {
			// The table has a sparse gradient, and the scale a dense one. The loss is half the square of each.
			table, scale := []weight{{w: 1}, {w: -2}, {w: 3}}, weight{w: 4}
			for step, rows := range lookups {
				uses := make([]float64, len(table))
				for _, row := range rows {
					uses[row]++
				}
				for row := range table {
					if uses[row] > 0 || !lazy {
						c.update(&table[row], uses[row]*table[row].w, float64(step+1))
					}
				}
				c.update(&scale, scale.w, float64(step+1))
			}
			t.Run(fmt.Sprintf("%T%v", c.rule, c.rule), func(t *testing.T) {
				eagerAndTraced(t, func(t *testing.T, prepare func(op.Body) op.Body) {
					s := newScope(t)
					sparse, dense, unused := variable(s, "table", [][]float64{{1}, {-2}, {3}}), variable(s, "scale", 4.0), variable(s, "unused", float32(5))
					optimizer := train.NewOptimizer(s, c.rule, sparse, unused, dense)
					step := prepare(func(s *op.Scope, in []tf.Output) []tf.Output {
						return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output {
							return op.AddV2(s, op.L2Loss(s, op.ResourceGather(s, sparse.Handle(), in[0], tf.Double)), op.L2Loss(s, dense.Read(s)))
						})}
					})
					for _, rows := range lookups {
						step(s, []tf.Output{op.Const(s, rows)})
					}
					expectHolds(t, s, sparse, [][]float64{{table[0].w}, {table[1].w}, {table[2].w}})
					expectHolds(t, s, dense, scale.w)
					expectHolds(t, s, unused, float32(5))
					expectHolds(t, s, optimizer.Iterations(), int64(len(lookups)))
				})
			})
		}
	}
}

func TestScheduleAndExemption(t *testing.T) {
	eagerAndTraced(t, func(t *testing.T, prepare func(op.Body) op.Body) {
		s := newScope(t)
		decaying, exempt := variable(s, "decaying", float32(8)), variable(s, "exempt", float32(8))
		optimizer := train.NewOptimizer(s, train.AdamW{WeightDecay: 1, Exempt: []*op.Variable{exempt}}, decaying, exempt)
		step := prepare(func(s *op.Scope, _ []tf.Output) []tf.Output {
			zero := op.Gradient{Values: op.Const(s, float32(0))}
			optimizer.Apply(s, []op.Gradient{zero, zero})
			return nil
		})
		for _, rate := range []float32{0.5, 0.25, 0} {
			optimizer.LearningRate().Assign(s, op.Const(s, rate))
			step(s, nil)
		}
		expectHolds(t, s, decaying, float32(3))
		expectHolds(t, s, exempt, float32(8))
	})
}

func TestOptimizerRefuses(t *testing.T) {
	build := func(rule train.Rule) func(*op.Scope, *op.Variable) {
		return func(s *op.Scope, v *op.Variable) { train.NewOptimizer(s, rule, v) }
	}
	apply := func(values ...any) func(*op.Scope, *op.Variable) {
		return func(s *op.Scope, v *op.Variable) {
			gradients := make([]op.Gradient, len(values))
			for i, value := range values {
				if value != nil {
					gradients[i].Values = op.Const(s, value)
				}
			}
			train.NewOptimizer(s, train.SGD{}, v, variable(s, "second", []float32{1, 2})).Apply(s, gradients)
		}
	}
	for want, misuse := range map[string]func(*op.Scope, *op.Variable){
		"needs a rule":               build(nil),
		"LearningRate must":          build(train.SGD{LearningRate: -1}),
		"Momentum must":              build(train.SGD{Momentum: 1}),
		"Beta2 must":                 build(train.Adam{Beta2: math.NaN()}),
		"WeightDecay must":           build(train.AdamW{WeightDecay: math.Inf(1)}),
		"1 gradients for 2":          apply(float32(1)),
		"no variable has a gradient": apply(nil, nil),
		`[3] does not fit variable`:  apply(float32(1), []float32{1, 2, 3}),
		`[2] does not fit variable`:  apply(float32(1), []float64{1, 2}),
		"listed twice":               func(s *op.Scope, v *op.Variable) { train.NewOptimizer(s, train.SGD{}, v, v) },
		"variable 1 is nil":          func(s *op.Scope, v *op.Variable) { train.NewOptimizer(s, train.SGD{}, v, nil) },
		"cannot be trained":          func(s *op.Scope, _ *op.Variable) { train.NewOptimizer(s, train.SGD{}, variable(s, "n", int32(1))) },
		"successful NewOptimizer":    func(s *op.Scope, _ *op.Variable) { new(train.Optimizer).Apply(s, nil) },
	} {
		sound, s := newScope(t), newScope(t)
		v := variable(sound, "v", float32(7))
		if misuse(s, v); s.Err() == nil || !strings.Contains(s.Err().Error(), want) {
			t.Errorf("got %v, want an error with %q", s.Err(), want)
		}
		expectHolds(t, sound, v, float32(7))
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsFlat(t *testing.T) {
	const warmUp, measured, mostPerStep = 200, 10_000, 8 // one pointer a step would be too much
	eagerAndTraced(t, func(t *testing.T, prepare func(op.Body) op.Body) {
		s, random := newScope(t), rand.New(rand.NewPCG(1, 1))
		net := newNetwork(s, []int64{3, 3, 1, 2}, []int64{8, 3})
		optimizer := train.NewOptimizer(s, train.Adam{}, net...)
		step := prepare(net.step(optimizer))
		var before int64
		for i := range warmUp + measured {
			if i == warmUp {
				before = liveBytes()
			}
			step(s, []tf.Output{op.Const(s, normal(random, 1, 2, 4, 4, 1)), op.Const(s, integers(random, 3, 2))})
		}
		if grown := liveBytes() - before; grown >= mostPerStep*measured {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		expectNear(t, "steps", valueOf(t, s, optimizer.Iterations().Read(s)), tensor.Scalar[int64](warmUp+measured), 0)
		runtime.KeepAlive(step)
	})
}
