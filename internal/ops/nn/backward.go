package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// This file has the ways by which the commonest float32 gradients reach package cpu.

// halves reports whether the windows are 2×2, and neither overlap nor reach outside the input.
func (p *pooling) halves() bool {
	pairs := func(a window.Axis) bool { return a.Size == 2 && a.Stride == 2 && a.Before+a.After == 0 }
	return p.plain() && p.Axes[0].Out == 1 && pairs(p.Axes[1]) && pairs(p.Axes[2])
}

// unpool is routeToFirstMaxima for a pool that halves.
func unpool(p *pooling, lo, hi int) {
	x, dy, dx := tensor.Data[float32](p.in[0]), tensor.Data[float32](p.in[2]), tensor.Data[float32](p.out)
	h, w := &p.Axes[1], &p.Axes[2]
	if h.In%2+w.In%2 > 0 {
		clear(imagesOf[float32](p.out, p.Batch, lo, hi))
	}
	line, pooledLine := w.In*p.Channels, w.Out*p.Channels
	for row := lo * h.Out; row < hi*h.Out; row++ {
		at := (row/h.Out*h.In + row%h.Out*2) * line
		cpu.Unpool(dx[at:], x[at:], dy[row*pooledLine:][:pooledLine], p.Channels, line)
	}
}

// readsInPlace reports whether filterGradInPlace suits the sizes.
func (v *convSizes) readsInPlace() bool {
	modest := func(a window.Axis) bool { return a.Before+a.After <= a.In }
	return v.planar() && v.groups == 1 && modest(v.Axes[1]) && modest(v.Axes[2])
}

// filterGradInPlace is filterGrad with one padded copy of the input in place of its patches.
func filterGradInPlace(team *cpu.Team, v convSizes, shards int, x, dw, dy []float32) {
	g := v.planes()
	padded := cpu.Geometry{N: g.N, H: g.PadTop + g.H + g.PadBottom, W: g.PadLeft + g.W + g.PadRight}
	if v.Padded() {
		line, bare := padded.W*v.Channels, x
		copied, memory := borrow[float32](padded.N * padded.H * line)
		defer memory.release()
		team.For(padded.N*padded.H, line/4, func(lo, hi int) {
			for row := lo; row < hi; row++ {
				clear(copied[row*line:][:line])
				if y := row%padded.H - g.PadTop; 0 <= y && y < g.H {
					copy(copied[row*line+g.PadLeft*v.Channels:][:g.W*v.Channels], bare[(row/padded.H*g.H+y)*g.W*v.Channels:])
				}
			}
		})
		x = copied
	}
	const band = 1 << 12 // pixels between two looks at cancellation
	pixels := v.Batch * v.OutPixels()
	sumShards(team, dw, shards, v.cost(pixels/shards), func(shard int, partial []float32) {
		for lo, end := share(pixels, shards, shard); lo < end && !team.Cancelled(); lo += band {
			cpu.AddFilterGradient(partial, v.Window(), x, padded, v.Channels, dy, v.filters, lo, min(lo+band, end))
		}
	})
}
