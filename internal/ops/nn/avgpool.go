package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func avgPoolOps[T tensor.Float]() []kernel.Op {
	forward, backward, grad := avgPool[T](), byImage(spreadMeans[T]), []poolRole{pooled}
	return []kernel.Op{
		poolForm{2, nil, pooled}.op("AvgPool", forward),
		poolForm{3, nil, pooled}.op("AvgPool3D", forward),
		poolForm{2, grad, whole}.op("AvgPoolGrad", backward),
		poolForm{3, grad, whole}.op("AvgPool3DGrad", backward),
	}
}

func avgPool[T tensor.Real]() func(pooling) error {
	return preferring(cpu.AvgPool, byImage(windowMeans[T]))
}

// preferring makes a kernel that uses a routine of package cpu where it can.
func preferring(
	fast func(*cpu.Team, cpu.Window, int, []float32, cpu.Geometry, []float32), general func(pooling) error,
) func(pooling) error {
	return func(p pooling) error {
		if !p.plain() {
			return general(p)
		}
		fast(p.c.Team, p.Window(), p.Channels, tensor.Data[float32](p.in[0]), p.Geometry(), tensor.Data[float32](p.out))
		return nil
	}
}

func windowMeans[T tensor.Real](p pooling, lo, hi int) {
	x, y, room := tensor.Data[T](p.in[0]), tensor.Data[T](p.out), pixelRoom{}
	pixels := room[:]
	for out := lo * p.OutPixels(); out < hi*p.OutPixels(); out++ {
		mean := y[out*p.Channels:][:p.Channels]
		clear(mean)
		pixels = p.pixels(pixels, out)
		for _, pixel := range pixels {
			addTo(mean, x[pixel*p.Channels:])
		}
		divideBy(mean, mean, T(len(pixels)))
	}
}

func spreadMeans[T tensor.Float](p pooling, lo, hi int) {
	dy, dx, room := tensor.Data[T](p.in[1]), tensor.Data[T](p.out), pixelRoom{}
	clear(imagesOf[T](p.out, p.Batch, lo, hi))
	part, memory := borrow[T](p.Channels)
	defer memory.release()
	pixels := room[:]
	for out := lo * p.OutPixels(); out < hi*p.OutPixels(); out++ {
		pixels = p.pixels(pixels, out)
		divideBy(part, dy[out*p.Channels:], T(len(pixels)))
		for _, pixel := range pixels {
			addTo(dx[pixel*p.Channels:][:p.Channels], part)
		}
	}
}
