package train

import (
	"cmp"
	"math"
	"slices"

	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// SGD is gradient descent, with momentum if that is not zero:
//
//	m = Momentum*m - LearningRate*g
//	w += m
type SGD struct {
	// LearningRate is 0.01 if it is zero.
	LearningRate float64
	// Momentum is from 0 to below 1.
	Momentum float64
	// Nesterov looks ahead: w += Momentum*m - LearningRate*g.
	Nesterov bool
	// Lazy lets momentum move only the rows that a sparse gradient names, which is far
	// cheaper for a large embedding. Without momentum the other rows never move anyway.
	Lazy bool
}

func (r SGD) formula() (formula, error) {
	f := formula{rate: cmp.Or(r.LearningRate, 0.01), begin: descend}
	if r.Momentum != 0 {
		f.slots, f.begin = []string{"momentums"}, r.coast
	}
	return f, cmp.Or(checkRange("LearningRate", f.rate, math.Inf(1)), checkRange("Momentum", r.Momentum, 1))
}

func descend(s step) update {
	return func(v *op.Variable, _ []tf.Output, g op.Gradient) {
		if isSparse(g) {
			op.ResourceScatterSub(s.Scope, v.Handle(), g.Indices, op.Mul(s.Scope, g.Values, s.rate))
		} else {
			op.ResourceApplyGradientDescent(s.Scope, v.Handle(), s.rate, g.Values)
		}
	}
}

func (r SGD) coast(s step) update {
	momentum := s.constant(r.Momentum)
	return func(v *op.Variable, slots []tf.Output, g op.Gradient) {
		if r.Lazy && isSparse(g) {
			rows, values := distinctRows(s.Scope, g)
			op.ResourceSparseApplyKerasMomentum(s.Scope, v.Handle(), slots[0], s.rate, values, rows, momentum,
				op.ResourceSparseApplyKerasMomentumUseNesterov(r.Nesterov))
		} else {
			op.ResourceApplyKerasMomentum(s.Scope, v.Handle(), slots[0], s.rate, g.Dense(s.Scope), momentum,
				op.ResourceApplyKerasMomentumUseNesterov(r.Nesterov))
		}
	}
}

// Adam scales each step by running averages of the gradient and of its square. At step t:
//
//	m += (1-Beta1) * (g-m)
//	v += (1-Beta2) * (g*g-v)
//	w -= LearningRate * sqrt(1-Beta2^t) / (1-Beta1^t) * m / (sqrt(v)+Epsilon)
type Adam struct {
	// Zero stands for Keras's default: 0.001, 0.9, 0.999 and 1e-7. For a beta of nought, give a tiny one.
	LearningRate, Beta1, Beta2, Epsilon float64
	// Lazy updates only the rows that a sparse gradient names, which is far cheaper for a large embedding.
	Lazy bool
}

func (r Adam) formula() (formula, error) {
	r.Beta1, r.Beta2, r.Epsilon = cmp.Or(r.Beta1, 0.9), cmp.Or(r.Beta2, 0.999), cmp.Or(r.Epsilon, 1e-7)
	f := formula{rate: cmp.Or(r.LearningRate, 0.001), slots: []string{"_momentums", "_velocities"}, begin: r.begin}
	return f, cmp.Or(checkRange("LearningRate", f.rate, math.Inf(1)), checkRange("Beta1", r.Beta1, 1),
		checkRange("Beta2", r.Beta2, 1), checkRange("Epsilon", r.Epsilon, math.Inf(1)))
}

func (r Adam) begin(st step) update {
	s, number := st.Scope, st.number()
	beta1, beta2, epsilon := st.constant(r.Beta1), st.constant(r.Beta2), st.constant(r.Epsilon)
	power1, power2 := op.Pow(s, beta1, number), op.Pow(s, beta2, number)
	return func(v *op.Variable, slots []tf.Output, g op.Gradient) {
		if !r.Lazy || !isSparse(g) {
			op.ResourceApplyAdam(s, v.Handle(), slots[0], slots[1], power1, power2, st.rate, beta1, beta2, epsilon, g.Dense(s))
			return
		}
		rows, values := distinctRows(s, g)
		rest := func(x tf.Output) tf.Output { return op.Sub(s, st.constant(1), x) }
		average := func(slot, x, beta tf.Output) tf.Output {
			mean := op.ResourceGather(s, slot, rows, v.DataType())
			mean = op.AddV2(s, mean, op.Mul(s, op.Sub(s, x, mean), rest(beta)))
			op.ResourceScatterUpdate(s, slot, rows, mean)
			return mean
		}
		mean, square := average(slots[0], values, beta1), average(slots[1], op.Square(s, values), beta2)
		rate := op.RealDiv(s, op.Mul(s, st.rate, op.Sqrt(s, rest(power2))), rest(power1))
		op.ResourceScatterSub(s, v.Handle(), rows, op.RealDiv(s, op.Mul(s, mean, rate), op.AddV2(s, op.Sqrt(s, square), epsilon)))
	}
}

// AdamW is [Adam] after a decay of each weight: w -= LearningRate * WeightDecay * w.
type AdamW struct {
	// These are as for Adam.
	LearningRate, Beta1, Beta2, Epsilon float64
	// WeightDecay is 0.004 if it is zero.
	WeightDecay float64
	// Exempt lists variables that do not decay, such as biases.
	Exempt []*op.Variable
	// Lazy decays and updates only the rows that a sparse gradient names.
	Lazy bool
}

func (r AdamW) formula() (formula, error) {
	f, err := Adam{r.LearningRate, r.Beta1, r.Beta2, r.Epsilon, r.Lazy}.formula()
	adam, decay, exempt := f.begin, cmp.Or(r.WeightDecay, 0.004), slices.Clone(r.Exempt)
	f.begin = func(s step) update {
		proceed, share := adam(s), op.Mul(s.Scope, s.rate, s.constant(decay))
		return func(v *op.Variable, slots []tf.Output, g op.Gradient) {
			switch {
			case slices.Contains(exempt, v):
			case r.Lazy && isSparse(g):
				rows, _ := op.Unique(s.Scope, g.Indices)
				op.ResourceScatterMul(s.Scope, v.Handle(), rows, op.Sub(s.Scope, s.constant(1), share))
			default:
				op.ResourceApplyGradientDescent(s.Scope, v.Handle(), share, v.Read(s.Scope))
			}
			proceed(v, slots, g)
		}
	}
	return f, cmp.Or(err, checkRange("WeightDecay", decay, math.Inf(1)))
}

func isSparse(g op.Gradient) bool { return g.Indices.Op != nil }

// distinctRows adds up the parts of a sparse gradient that belong to the same row.
func distinctRows(s *op.Scope, g op.Gradient) (rows, values tf.Output) {
	rows, places := op.Unique(s, g.Indices)
	return rows, op.UnsortedSegmentSum(s, g.Values, places, op.Size(s, rows))
}
