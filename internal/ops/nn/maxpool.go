package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxPoolKernels is the kernels for one element type.
type maxPoolKernels struct {
	forward, grad, grad3D, gradGrad, argmax, argmaxGrad, argmaxGradGrad func(pooling) error
}

func maxPoolOps[T tensor.Real]() []kernel.Op {
	return maxPoolKernels{
		forward: maxPool[T](), grad: byImage(routeToFirstMaxima[T]), grad3D: byImage(routeToAllMaxima[T]),
		gradGrad: byImage(takeAtMaxima[T]), argmax: byImage(locateMaxima[T]),
		argmaxGrad: routeByIndex[T], argmaxGradGrad: takeByIndex,
	}.ops()
}

func (k maxPoolKernels) ops() []kernel.Op {
	first, second := []poolRole{pooled, pooled}, []poolRole{pooled, whole}
	return []kernel.Op{
		poolForm{2, nil, pooled}.op("MaxPool", k.forward),
		poolForm{2, nil, pooled}.op("MaxPoolV2", k.forward),
		poolForm{3, nil, pooled}.op("MaxPool3D", k.forward),
		poolForm{2, first, whole}.op("MaxPoolGrad", k.grad),
		poolForm{2, first, whole}.op("MaxPoolGradV2", k.grad),
		poolForm{3, first, whole}.op("MaxPool3DGrad", k.grad3D),
		poolForm{2, second, pooled}.op("MaxPoolGradGrad", k.gradGrad),
		poolForm{2, second, pooled}.op("MaxPoolGradGradV2", k.gradGrad),
		poolForm{3, second, pooled}.op("MaxPool3DGradGrad", k.gradGrad),
		poolForm{2, nil, pooled}.op("MaxPoolWithArgmax", k.argmax),
		poolForm{2, first, whole}.op("MaxPoolGradWithArgmax", k.argmaxGrad),
		poolForm{2, []poolRole{whole, pooled}, pooled}.op("MaxPoolGradGradWithArgmax", k.argmaxGradGrad),
	}
}

func maxPool[T tensor.Real]() func(pooling) error {
	return preferring(cpu.MaxPool, byImage(windowMaxima[T]))
}

func windowMaxima[T tensor.Real](p pooling, lo, hi int) {
	x, y, room := tensor.Data[T](p.in[0]), tensor.Data[T](p.out), pixelRoom{}
	fill(imagesOf[T](p.out, p.Batch, lo, hi), lowest[T]())
	pixels := room[:]
	for out := lo * p.OutPixels(); out < hi*p.OutPixels(); out++ {
		pixels = p.pixels(pixels, out)
		for _, pixel := range pixels {
			highest := y[out*p.Channels:][:p.Channels]
			for c, v := range x[pixel*p.Channels:][:p.Channels] {
				if v > highest[c] { // which ignores NaN
					highest[c] = v
				}
			}
		}
	}
}

// firstMaxima visits each output pixel of the images [lo, hi) that pools anything. visit receives the
// pixel's offset, and for each channel the offset of the first input pixel that holds the maximum.
func firstMaxima[T tensor.Real](p *pooling, lo, hi int, visit func(out int, sources []int64)) {
	x, depth, room := tensor.Data[T](p.in[0]), p.Channels, pixelRoom{}
	best, memory := borrow[T](depth)
	defer memory.release()
	sources, moreMemory := borrow[int64](depth)
	defer moreMemory.release()
	pixels := room[:]
	for out := lo * p.OutPixels(); out < hi*p.OutPixels(); out++ {
		if pixels = p.pixels(pixels, out); len(pixels) == 0 {
			continue
		}
		copy(best, x[pixels[0]*depth:])
		fill(sources, int64(pixels[0]*depth))
		for _, pixel := range pixels[1:] {
			markGreater(sources, int64(pixel*depth), x[pixel*depth:], best)
			maxTo(best, x[pixel*depth:])
		}
		visit(out*depth, sources)
	}
}

// markGreater sets marks[i] to mark wherever x[i] > y[i], with no branch.
func markGreater[T tensor.Real](marks []int64, mark int64, x, y []T) {
	x, y = x[:len(marks)], y[:len(marks)]
	for i, old := range marks {
		marks[i] = old ^ (old^mark)&-int64(bit(x[i] > y[i]))
	}
}

func routeToFirstMaxima[T tensor.Real](p pooling, lo, hi int) {
	if p.halves() {
		unpool(&p, lo, hi)
		return
	}
	dy, dx := tensor.Data[T](p.in[2]), tensor.Data[T](p.out)
	clear(imagesOf[T](p.out, p.Batch, lo, hi))
	firstMaxima[T](&p, lo, hi, func(out int, sources []int64) {
		for channel, grad := range dy[out:][:len(sources)] {
			dx[int(sources[channel])+channel] += grad
		}
	})
}

// routeToAllMaxima is the gradient of TensorFlow's 3-D pool, in which every element near the maximum has all of it.
func routeToAllMaxima[T tensor.Real](p pooling, lo, hi int) {
	const nearness = 1e-5
	x, y, dy, dx := tensor.Data[T](p.in[0]), tensor.Data[T](p.in[1]), tensor.Data[T](p.in[2]), tensor.Data[T](p.out)
	clear(imagesOf[T](p.out, p.Batch, lo, hi))
	p.eachPair(lo, hi, false, func(in, out int) {
		for i := range p.Channels {
			if abs(float64(x[in+i]-y[out+i])) < nearness {
				dx[in+i] += dy[out+i]
			}
		}
	})
}

// takeAtMaxima gives each output the third input's element where the window first holds that output's value.
func takeAtMaxima[T tensor.Real](p pooling, lo, hi int) {
	x, y, from, to := tensor.Data[T](p.in[0]), tensor.Data[T](p.in[1]), tensor.Data[T](p.in[2]), tensor.Data[T](p.out)
	clear(imagesOf[T](p.out, p.Batch, lo, hi))
	p.eachPair(lo, hi, true, func(in, out int) {
		for i := range p.Channels {
			if x[in+i] == y[out+i] {
				to[out+i] = from[in+i]
			}
		}
	})
}

// eachPair visits the offset of each output pixel of the images [lo, hi) with that of each pixel that it pools.
func (p *pooling) eachPair(lo, hi int, backwards bool, visit func(in, out int)) {
	var room pixelRoom
	pixels := room[:]
	for out := lo * p.OutPixels(); out < hi*p.OutPixels(); out++ {
		pixels = p.pixels(pixels, out)
		for i := range pixels {
			if backwards {
				i = len(pixels) - 1 - i
			}
			visit(pixels[i]*p.Channels, out*p.Channels)
		}
	}
}

// indexBase returns the input offset from which the argmax of an output element counts.
func (p *pooling) indexBase() func(out int) int {
	inLen, outLen := p.InPixels()*p.Channels*bit(!p.c.Attr.Bool("include_batch_in_index")), p.OutPixels()*p.Channels
	return func(out int) int { return out / outLen * inLen }
}

func locateMaxima[T tensor.Real](p pooling, lo, hi int) {
	x, y, indices, base := tensor.Data[T](p.in[0]), tensor.Data[T](p.out), p.c.Outputs[1], p.indexBase()
	firstMaxima[T](&p, lo, hi, func(out int, sources []int64) {
		start := int64(base(out))
		for channel, source := range sources {
			y[out+channel] = x[int(source)+channel]
			sources[channel] += int64(channel) - start
		}
		storeIndices(indices, out, sources)
	})
}

// storeIndices writes to a tensor of any signed index type.
func storeIndices(t *tensor.Tensor, offset int, indices []int64) {
	switch end := offset + len(indices); t.DType() {
	case tensor.Int16:
		convert(tensor.Data[int16](t)[offset:end], indices)
	case tensor.Int32:
		convert(tensor.Data[int32](t)[offset:end], indices)
	default:
		copy(tensor.Data[int64](t)[offset:end], indices)
	}
}

// eachIndex visits each element of the argmax input with the input offset that it names.
func (p *pooling) eachIndex(visit func(in, out int)) error {
	base, count := p.indexBase(), p.in[0].Len()
	for out, index := range p.c.Ints(2) {
		if index < -base(out) || index >= count-base(out) {
			return status.Invalidf("argmax %d is outside an input of %d elements", index, count)
		}
		visit(base(out)+index, out)
	}
	return nil
}

func routeByIndex[T tensor.Real](p pooling) error {
	dy, dx := tensor.Data[T](p.in[1]), tensor.Data[T](p.out)
	clear(dx)
	return p.eachIndex(func(in, out int) { dx[in] += dy[out] })
}

func takeByIndex(p pooling) error {
	return p.eachIndex(func(in, out int) { tensor.Copy(p.out, out, p.in[1], in, 1) })
}
