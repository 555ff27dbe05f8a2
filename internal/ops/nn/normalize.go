package nn

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func globalNormOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{
		{Name: "BatchNormWithGlobalNormalization", Shape: globalNormShape, Run: globalNorm[T]},
		{Name: "BatchNormWithGlobalNormalizationGrad", Shape: globalNormGradShape, Run: globalNormGrad[T]},
	}
}

func globalNormShape(s *kernel.Shapes) {
	normalizedShape(s, tensor.Ranked(s.Rank(0, 4)...), 1, 2, 3, 4)
}

func globalNormGradShape(s *kernel.Shapes) {
	channels := normalizedShape(s, tensor.Ranked(s.Want(4, s.Rank(0, 4)...)...), 1, 2, 3)
	for i := 1; i < 5; i++ {
		s.Set(i, channels)
	}
}

// globalScales returns 1/sqrt(variance+epsilon), and that times gamma if the node scales.
func globalScales[T tensor.Float](c *kernel.Context, gamma []T) (inverse, scale []T) {
	inverse, scale = make([]T, len(gamma)), make([]T, len(gamma))
	epsilon := T(c.Attr.Float("variance_epsilon"))
	for i, variance := range kernel.In[T](c, 2) {
		inverse[i] = T(1 / math.Sqrt(float64(variance+epsilon)))
	}
	if copy(scale, inverse); c.Attr.Bool("scale_after_normalization") {
		mul(scale, scale, gamma)
	}
	return inverse, scale
}

func globalNorm[T tensor.Float](c *kernel.Context) error {
	if y := kernel.Out[T](c, 0); len(y) > 0 {
		shift, scale := globalScales(c, kernel.In[T](c, 4))
		divideBy(shift, kernel.In[T](c, 1), -1)
		mulAddRows(y, kernel.In[T](c, 0), nil, shift)
		mulAddRows(y, y, scale, kernel.In[T](c, 3))
	}
	return nil
}

func globalNormGrad[T tensor.Float](c *kernel.Context) error {
	x, mean, dy := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.In[T](c, 4)
	dx, dMean, dVariance := kernel.Out[T](c, 0), kernel.Out[T](c, 1), kernel.Out[T](c, 2)
	dBeta, dGamma := kernel.Zeros[T](c, 3), kernel.Zeros[T](c, 4)
	inverse, scale := globalScales(c, kernel.In[T](c, 3))
	for at := 0; at < len(x); at += len(mean) {
		for i, grad := range dy[at:][:len(mean)] {
			dx[at+i] = grad * scale[i]
			dBeta[i] += grad
			dGamma[i] += grad * (x[at+i] - mean[i])
		}
	}
	for i := range mean {
		dMean[i], dVariance[i] = -dBeta[i]*scale[i], -dGamma[i]*scale[i]*inverse[i]*inverse[i]/2
	}
	if mul(dGamma, dGamma, inverse); !c.Attr.Bool("scale_after_normalization") {
		clear(dGamma)
	}
	return nil
}

func lrnOps() []kernel.Op {
	return []kernel.Op{{Name: "LRN", Shape: lrnShape, Run: lrn}, {Name: "LRNGrad", Shape: lrnShape, Run: lrnGrad}}
}

func lrnShape(s *kernel.Shapes) {
	if radius := s.Attr.Int64("depth_radius"); radius < 0 || radius >= math.MaxInt32 {
		s.Fail("depth_radius is out of range at %d", radius)
	}
	dims := s.Rank(0, 4)
	for i := 1; i < s.NumInputs(); i++ {
		dims = s.Want(i, dims...)
	}
	s.Set(0, dims...)
}

// response is a local response normalisation: x / (bias + alpha*sum of neighbouring squares)^beta.
type response struct {
	team              *cpu.Team
	radius, depth     int
	bias, alpha, beta float32
}

// eachResponse visits the offset of each pixel in parallel, with room for two more pixels.
func eachResponse(c *kernel.Context, visit func(r response, at int, room, moreRoom []float32)) {
	depth := c.In(0).Dim(3)
	r := response{c.Team, min(c.Attr.Int("depth_radius"), depth-1), depth, c.Attr.Float("bias"), c.Attr.Float("alpha"), c.Attr.Float("beta")}
	c.Team.For(c.In(0).Len()/max(depth, 1), depth*(2*expCost+r.radius), func(lo, hi int) {
		room, memory := borrow[float32](2 * depth)
		defer memory.release()
		for pixel := lo; pixel < hi; pixel++ {
			visit(r, pixel*depth, room[:depth], room[depth:])
		}
	})
}

// sumNeighbours sets each channel of dst to the sum of x within the radius.
func (r response) sumNeighbours(dst, x []float32) {
	copy(dst, x)
	for step := 1; step <= r.radius && (step%64 != 0 || !r.team.Cancelled()); step++ {
		addTo(dst[step:], x)
		addTo(dst[:r.depth-step], x[step:])
	}
}

// norms sets dst to the bases of the denominators.
func (r response) norms(dst, x, room []float32) {
	mul(room, x, x)
	r.sumNeighbours(dst, room)
	cpu.BinaryScalar(cpu.OpMul, dst, dst, r.alpha)
	addScalar(dst, dst, r.bias)
}

// damp raises norms to the power -beta.
func (r response) damp(norms []float32) {
	switch r.beta {
	case 1:
		cpu.ScalarBinary(cpu.OpDiv, norms, 1, norms)
	case 0.5:
		cpu.Rsqrt(norms, norms)
	default:
		cpu.Log(norms, norms)
		cpu.BinaryScalar(cpu.OpMul, norms, norms, -r.beta)
		cpu.Exp(norms, norms)
	}
}

func lrn(c *kernel.Context) error {
	x, y := kernel.In[float32](c, 0), kernel.Out[float32](c, 0)
	eachResponse(c, func(r response, at int, norms, room []float32) {
		r.norms(norms, x[at:], room)
		r.damp(norms)
		mul(y[at:at+r.depth], x[at:], norms)
	})
	return nil
}

func lrnGrad(c *kernel.Context) error {
	dy, x, y, out := kernel.In[float32](c, 0), kernel.In[float32](c, 1), kernel.In[float32](c, 2), kernel.Out[float32](c, 0)
	eachResponse(c, func(r response, at int, norms, room []float32) {
		dx := out[at : at+r.depth]
		r.norms(norms, x[at:], room)
		for i, norm := range norms {
			room[i] = -2 * r.alpha * r.beta * dy[at+i] * y[at+i] / norm
		}
		r.sumNeighbours(dx, room)
		r.damp(norms)
		for i, damping := range norms {
			dx[i] = dx[i]*x[at+i] + dy[at+i]*damping
		}
	})
	return nil
}
