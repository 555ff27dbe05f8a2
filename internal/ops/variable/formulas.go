package variable

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// span is a stretch of an optimiser's step, short enough to stay in the first-level cache.
type span[T tensor.Inexact] struct {
	vectors[T]
	weights, grad []T
	slots         [maxVariables - 1][]T // the other variables, in the op's order
	work          []T
	hyper         [maxScalars]T // the scalar inputs, in the op's order
	option        bool          // the optimiser's attribute, if it has one
}

// average moves mean towards x, which may be the working memory.
func (s *span[T]) average(mean, x []T, decay T) {
	s.binary(cpu.OpSub, s.work, x, mean)
	s.axpy(mean, 1-decay, s.work)
}

func (s *span[T]) averageSquares(mean, x []T, decay T) {
	s.binary(cpu.OpMul, s.work, x, x)
	s.average(mean, s.work, decay)
}

func (s *span[T]) sumSquares(sum []T) {
	s.binary(cpu.OpMul, s.work, s.grad, s.grad)
	s.binary(cpu.OpAdd, sum, sum, s.work)
}

// root returns sqrt(x+inside)+outside, in the working memory.
func (s *span[T]) root(x []T, inside, outside T) []T {
	if inside != 0 {
		s.scalar(cpu.OpAdd, s.work, x, inside)
		x = s.work
	}
	s.sqrt(s.work, x)
	if outside != 0 {
		s.scalar(cpu.OpAdd, s.work, s.work, outside)
	}
	return s.work
}

// addRatio adds rate*x/y to dst.
func (s *span[T]) addRatio(dst []T, rate T, x, y []T) {
	s.binary(cpu.OpDiv, s.work, x, y)
	s.axpy(dst, rate, s.work)
}

func gradientDescent[T tensor.Inexact](s *span[T]) { s.axpy(s.weights, -s.hyper[0], s.grad) }

func momentum[T tensor.Inexact](s *span[T]) { s.coast(1, -s.hyper[0]) }

func kerasMomentum[T tensor.Inexact](s *span[T]) { s.coast(-s.hyper[0], 1) }

// coast is a step with momentum. The learning rate applies on the way into the velocity, or out of it.
func (s *span[T]) coast(in, out T) {
	velocity, decay := s.slots[0], s.hyper[1]
	s.scalar(cpu.OpMul, velocity, velocity, decay)
	s.axpy(velocity, in, s.grad)
	if nesterov := s.option; nesterov {
		s.axpy(s.weights, in*out, s.grad)
		out *= decay
	}
	s.axpy(s.weights, out, velocity)
}

// adagrad serves both versions: the first has no epsilon.
func adagrad[T tensor.Inexact](s *span[T]) {
	squares, rate, epsilon := s.slots[0], s.hyper[0], s.hyper[1]
	if updateSlots := s.option; updateSlots {
		s.sumSquares(squares)
	}
	s.addRatio(s.weights, -rate, s.grad, s.root(squares, 0, epsilon))
}

func adadelta[T tensor.Inexact](s *span[T]) {
	squares, stepSquares, rate, decay, epsilon := s.slots[0], s.slots[1], s.hyper[0], s.hyper[1], s.hyper[2]
	s.averageSquares(squares, s.grad, decay)
	step := s.spare()
	s.binary(cpu.OpMul, step, s.grad, s.root(stepSquares, epsilon, 0))
	s.binary(cpu.OpDiv, step, step, s.root(squares, epsilon, 0))
	s.axpy(s.weights, -rate, step)
	s.averageSquares(stepSquares, step, decay)
}

// spare returns a second stretch of working memory.
func (s *span[T]) spare() []T { return s.work[len(s.work) : 2*len(s.work)] }

func rmsProp[T tensor.Inexact](s *span[T]) {
	s.averageSquares(s.slots[0], s.grad, s.hyper[1])
	s.normalizedStep(s.slots[0], s.slots[1])
}

func centeredRMSProp[T tensor.Inexact](s *span[T]) {
	mean, squares, decay := s.slots[0], s.slots[1], s.hyper[1]
	s.average(mean, s.grad, decay)
	s.averageSquares(squares, s.grad, decay)
	s.binary(cpu.OpMul, s.work, mean, mean)
	s.binary(cpu.OpSub, s.work, squares, s.work)
	s.normalizedStep(s.work, s.slots[2])
}

func (s *span[T]) normalizedStep(variance, velocity []T) {
	rate, decay, epsilon := s.hyper[0], s.hyper[2], s.hyper[3]
	s.scalar(cpu.OpMul, velocity, velocity, decay)
	s.addRatio(velocity, rate, s.grad, s.root(variance, epsilon, 0))
	s.axpy(s.weights, -1, velocity)
}

// moments updates Adam's two averages, and returns its learning rate corrected for their bias.
func (s *span[T]) moments() (rate T) {
	power1, power2, rate, decay1, decay2 := s.hyper[0], s.hyper[1], s.hyper[2], s.hyper[3], s.hyper[4]
	s.average(s.slots[0], s.grad, decay1)
	s.averageSquares(s.slots[1], s.grad, decay2)
	s.work[0] = 1 - power2
	s.sqrt(s.work[:1], s.work[:1])
	return rate * s.work[0] / (1 - power1)
}

func adam[T tensor.Inexact](s *span[T]) {
	rate, direction, decay1, epsilon := s.moments(), s.slots[0], s.hyper[3], s.hyper[5]
	if nesterov := s.option; nesterov {
		direction = s.spare()
		copy(direction, s.slots[0])
		s.average(direction, s.grad, decay1)
	}
	s.addRatio(s.weights, -rate, direction, s.root(s.slots[1], 0, epsilon))
}

func amsgrad[T tensor.Float](s *span[T]) {
	rate, peaks, epsilon := s.moments(), s.slots[2], s.hyper[5]
	for i, square := range s.slots[1] {
		peaks[i] = max(peaks[i], square)
	}
	s.addRatio(s.weights, -rate, s.slots[0], s.root(peaks, 0, epsilon))
}

func adaMax[T tensor.Float](s *span[T]) {
	mean, peaks := s.slots[0], s.slots[1]
	power1, rate, decay1, decay2, epsilon := s.hyper[0], s.hyper[1], s.hyper[2], s.hyper[3], s.hyper[4]
	s.average(mean, s.grad, decay1)
	for i, g := range s.grad {
		peaks[i] = max(decay2*peaks[i], g, -g)
	}
	s.scalar(cpu.OpAdd, s.work, peaks, epsilon)
	s.addRatio(s.weights, -rate/(1-power1), mean, s.work)
}

func addSign[T tensor.Float](s *span[T]) {
	alpha, swing := s.hyper[1], s.hyper[2]
	signedStep(s, alpha-swing, alpha, alpha+swing)
}

func powerSign[T tensor.Float](s *span[T]) {
	factor := T(math.Exp(float64(s.hyper[1] * s.hyper[2])))
	signedStep(s, 1/factor, 1, factor)
}

// signedStep scales each gradient by whether its sign is that of its moving average.
func signedStep[T tensor.Float](s *span[T], opposed, neutral, agreed T) {
	mean, rate := s.slots[0], s.hyper[0]
	s.average(mean, s.grad, s.hyper[3])
	for i, g := range s.grad {
		scale := opposed
		if g == 0 || mean[i] == 0 {
			scale = neutral
		} else if (g > 0) == (mean[i] > 0) {
			scale = agreed
		}
		s.weights[i] -= rate * scale * g
	}
}

// shrink moves x towards zero by a positive amount, and stops there.
func shrink[T tensor.Float](x, by T) T {
	if by > 0 {
		return x - min(max(x, -by), by)
	}
	return x
}

func proximalStep[T tensor.Float](s *span[T], i int, rate T) {
	l1, l2 := s.hyper[1], s.hyper[2]
	s.weights[i] = shrink(s.weights[i]-rate*s.grad[i], rate*l1) / (1 + rate*l2)
}

func proximalGradientDescent[T tensor.Float](s *span[T]) {
	for i := range s.grad {
		proximalStep(s, i, s.hyper[0])
	}
}

func proximalAdagrad[T tensor.Float](s *span[T]) {
	s.sumSquares(s.slots[0])
	for i, root := range s.root(s.slots[0], 0, 0) {
		proximalStep(s, i, s.hyper[0]/root)
	}
}

func adagradDA[T tensor.Float](s *span[T]) {
	sum, squares, rate, l1, l2, steps := s.slots[0], s.slots[1], s.hyper[0], s.hyper[1], s.hyper[2], s.hyper[3]
	s.axpy(sum, 1, s.grad)
	s.sumSquares(squares)
	for i, divisor := range s.root(squares, 0, l2*steps*rate) {
		s.weights[i] = -rate * shrink(sum[i], l1*steps) / divisor
	}
}

func ftrl[T tensor.Float](s *span[T]) { followLeader(s, 0, s.hyper[3]) }

func ftrlV2[T tensor.Float](s *span[T]) { followLeader(s, s.hyper[3], s.hyper[4]) }

func followLeader[T tensor.Float](s *span[T], shrinkage, ratePower T) {
	squares, linear, rate := s.slots[0], s.slots[1], s.hyper[0]
	scale, divisor := T(1), rate
	if multiplyLinear := s.option; multiplyLinear {
		scale, divisor = rate, 1
	}
	l1, l2 := s.hyper[1]*scale, s.hyper[2]*scale
	before, after := s.spare(), s.work
	power(s, before, squares, -ratePower)
	s.sumSquares(squares)
	power(s, after, squares, -ratePower)
	for i, w := range s.weights {
		linear[i] += (s.grad[i]+2*shrinkage*w)*scale - (after[i]-before[i])/divisor*w
		s.weights[i] = 0
		if excess := shrink(linear[i], l1); excess != 0 {
			s.weights[i] = -excess / (after[i]/divisor + 2*l2)
		}
	}
}

func power[T tensor.Float](s *span[T], dst, src []T, exponent T) {
	if exponent == 0.5 {
		s.sqrt(dst, src)
		return
	}
	for i, x := range src {
		dst[i] = T(math.Pow(float64(x), float64(exponent)))
	}
}
