package nn

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func batchNormOps() (ops []kernel.Op) {
	for _, version := range []string{"", "V2", "V3"} {
		ops = append(ops,
			kernel.Op{Name: "FusedBatchNorm" + version, Shape: batchNormShape, New: newBatchNorm(batchNorm.forward)},
			kernel.Op{Name: "FusedBatchNormGrad" + version, Shape: batchNormGradShape, New: newBatchNorm(batchNorm.backward)})
	}
	return ops
}

// batchNorm is the attributes of a batch normalisation.
type batchNorm struct {
	epsilon, momentum float32 // momentum is the weight of the old statistics
	training, first   bool
}

func newBatchNorm(run func(batchNorm, *kernel.Context)) func(*kernel.Node) (kernel.Kernel, error) {
	return func(n *kernel.Node) (kernel.Kernel, error) {
		if statistics := n.OutTypes[1]; statistics != tensor.Float32 {
			return nil, status.Invalidf("op %s has no kernel for U=%v", n.Op, statistics)
		}
		b := batchNorm{n.Attr.Float("epsilon"), 1 - n.Attr.Float("exponential_avg_factor"), n.Attr.Bool("is_training"), channelsFirst(n)}
		return func(c *kernel.Context) error {
			run(b, c)
			return nil
		}, nil
	}
}

// normalizedShape checks an image against inputs that have a value per channel. It sets output 0, and returns the channels.
func normalizedShape(s *kernel.Shapes, image tensor.Partial, perChannel ...int) (channels int) {
	if !image.Ranked {
		channels = tensor.Unknown // and the format does not settle the rank
		for _, i := range perChannel {
			channels = s.Merge("the number of channels and the length of "+s.InputName(i), channels, s.Rank(i, 1)[0])
		}
		return channels
	}
	if rank := len(image.Dims); rank != 4 && rank != 5 {
		s.Fail("the input must have rank 4 or 5, but has shape %v", image)
		return tensor.Unknown
	}
	dims := image.Dims.Clone()
	axis := channelAxis(s.Node, len(dims))
	for _, i := range perChannel {
		dims[axis] = s.Merge("the number of channels and the length of "+s.InputName(i), dims[axis], s.Rank(i, 1)[0])
	}
	s.Set(0, dims...)
	return dims[axis]
}

func batchNormShape(s *kernel.Shapes) {
	perChannel := []int{1, 2, 3, 4}
	if s.Attr.Bool("is_training") && s.Attr.Float("exponential_avg_factor") == 1 {
		s.Rank(3, 1)
		s.Rank(4, 1)
		perChannel = perChannel[:2]
	}
	channels := normalizedShape(s, s.Partial(0), perChannel...)
	for i := 1; i < 5; i++ {
		s.Set(i, channels)
	}
	if len(s.OutTypes) > 5 {
		s.Set(5)
	}
}

func batchNormGradShape(s *kernel.Shapes) {
	channels := normalizedShape(s, s.Same(0, 1), 2, 3, 4)
	s.Set(1, channels)
	s.Set(2, channels)
	s.Set(3, 0)
	s.Set(4, 0)
}

func (b batchNorm) image(t *tensor.Tensor) []float32 {
	return tensor.Data[float32](channelsLast(t, b.first, t.Rank()-2))
}

// perChannel sets shift to -mean, and scale to 1/sqrt(variance+epsilon).
func (b batchNorm) perChannel(shift, scale, mean, variance []float32) {
	cpu.Neg(shift, mean)
	cpu.BinaryScalar(cpu.OpAdd, scale, variance, b.epsilon)
	cpu.Rsqrt(scale, scale)
}

// affineRows sets each row of dst to (x+shift)*scale + offset, plus extra*weight if there is an extra.
// The shift comes first because x*scale would lose the digits in which x differs from a large mean.
type affineRows struct {
	dst, x, shift, scale, offset []float32
	extra, weight                []float32
}

func (a affineRows) run(lo, hi int) {
	cols := len(a.shift)
	step := wholeRows(cols)
	room, memory := borrow[float32](step)
	defer memory.release()
	for at := lo * cols; at < hi*cols; at += step {
		dst := a.dst[at:min(at+step, hi*cols)]
		block := room[:len(dst)]
		mulAddRows(block, a.x[at:], nil, a.shift)
		mulAddRows(dst, block, a.scale, a.offset)
		if a.extra != nil {
			mulAddRows(block, a.extra[at:], a.weight, nil)
			addTo(dst, block)
		}
	}
}

func (a affineRows) apply(team *cpu.Team) { spread(team, len(a.dst)/len(a.shift), len(a.shift), a) }

func (b batchNorm) forward(c *kernel.Context) {
	y, runningMean, runningVariance := c.Out(0), kernel.Out[float32](c, 1), kernel.Out[float32](c, 2)
	mean, variance := kernel.Out[float32](c, 3), kernel.Out[float32](c, 4)
	if len(c.Outputs) > 5 {
		c.Zeros(5)
	}
	if y.Len() == 0 {
		for _, statistic := range c.Outputs[1:5] {
			fill(tensor.Data[float32](statistic), float32(math.NaN()))
		}
		return
	}
	x, channels := b.image(c.In(0)), len(mean)
	oldMean, oldVariance := kernel.In[float32](c, 3), kernel.In[float32](c, 4)
	if b.training {
		moments(c.Team, mean, variance, x)
		rows := len(x) / channels
		copy(runningMean, mean)
		cpu.BinaryScalar(cpu.OpMul, runningVariance, variance, float32(rows)/float32(max(rows-1, 1)))
		for i := 0; b.momentum != 0 && i < channels; i++ {
			runningMean[i] = b.momentum*oldMean[i] + (1-b.momentum)*runningMean[i]
			runningVariance[i] = b.momentum*oldVariance[i] + (1-b.momentum)*runningVariance[i]
		}
	} else {
		copy(mean, oldMean)
		copy(variance, oldVariance)
		copy(runningMean, oldMean)
		copy(runningVariance, oldVariance)
	}
	room, memory := borrow[float32](2 * channels)
	defer memory.release()
	shift, scale := room[:channels], room[channels:]
	b.perChannel(shift, scale, mean, variance)
	mul(scale, scale, kernel.In[float32](c, 1))
	affineRows{dst: tensor.Data[float32](y), x: x, shift: shift, scale: scale, offset: kernel.In[float32](c, 2)}.apply(c.Team)
	restoreChannels(y, b.first, y.Rank()-2)
}

// moments sets the mean and the biased variance of each column of x.
func moments(team *cpu.Team, mean, variance, x []float32) {
	rows := float32(len(x) / len(mean))
	sumBlocks(team, mean, len(x), func(room []float32, at int) []float32 { return x[at:][:len(room)] })
	divideBy(mean, mean, -rows)
	sumBlocks(team, variance, len(x), func(room []float32, at int) []float32 {
		mulAddRows(room, x[at:], nil, mean)
		mul(room, room, room)
		return room
	})
	cpu.Neg(mean, mean)
	divideBy(variance, variance, rows)
}

func (b batchNorm) backward(c *kernel.Context) {
	dx, dScale, dOffset := c.Out(0), kernel.Zeros[float32](c, 1), kernel.Zeros[float32](c, 2)
	c.Out(3)
	c.Out(4)
	if dx.Len() == 0 {
		return
	}
	dy, x, channels := b.image(c.In(0)), b.image(c.In(1)), len(dScale)
	room, memory := borrow[float32](5 * channels)
	defer memory.release()
	part := func(i int) []float32 { return room[i*channels:][:channels] }
	shift, inverse, weight, slope, offset := part(0), part(1), part(2), part(3), part(4)
	b.perChannel(shift, inverse, kernel.In[float32](c, 3), kernel.In[float32](c, 4))
	sumBlocks(c.Team, dOffset, len(x), func(room []float32, at int) []float32 { return dy[at:][:len(room)] })
	sumBlocks(c.Team, dScale, len(x), func(room []float32, at int) []float32 {
		mulAddRows(room, x[at:], nil, shift)
		mul(room, room, dy[at:])
		return room
	})
	mul(dScale, dScale, inverse)
	mul(weight, inverse, kernel.In[float32](c, 2))
	if b.training { // the statistics depend on x too
		rows := float32(len(x) / channels)
		for i, w := range weight {
			slope[i], offset[i] = -w*inverse[i]*dScale[i]/rows, -w*dOffset[i]/rows
		}
		affineRows{tensor.Data[float32](dx), x, shift, slope, offset, dy, weight}.apply(c.Team)
	} else {
		clear(shift)
		affineRows{dst: tensor.Data[float32](dx), x: dy, shift: shift, scale: weight}.apply(c.Team)
	}
	restoreChannels(dx, b.first, dx.Rank()-2)
}
