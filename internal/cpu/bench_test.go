package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The benchmarks use the layers of MobileNetV2, EfficientNet-B0, ResNet-50, a small
// BERT, an LSTM and DLRM. Set the number of threads with GOMAXPROCS:
// given a list, the -cpu flag mislabels benchmarks that use b.Loop.

func noise(n int) []float32 {
	s := aligned(n)
	for i := range s {
		s[i] = rand.Float32() - 0.5
	}
	return s
}

// measure reports the speed of the fastest of many short rounds, which other load
// on the machine disturbs far less than the mean.
func measure(b *testing.B, multiplyAdds int, run func(*Team)) {
	team := NewTeam(0)
	team.Begin(nil)
	defer team.End()
	run(team)
	round := min(100, 1+(1<<20)/multiplyAdds)
	best, start, calls := time.Hour, time.Now(), 0
	for b.Loop() {
		run(team)
		if calls++; calls%round == 0 {
			now := time.Now()
			best, start = min(best, now.Sub(start)), now
		}
	}
	nanoseconds := float64(best) / float64(round)
	b.ReportMetric(nanoseconds/1000, "best-µs")
	b.ReportMetric(2*float64(multiplyAdds)/nanoseconds, "GFLOP/s")
}

// BenchmarkPeak is the most that one core can do.
func BenchmarkPeak(b *testing.B) {
	if active == portable {
		b.Skip("needs assembly")
	}
	args := gemmArgs{depth: 10_000}
	measure(b, args.depth*tileRows*active.panel, func(*Team) { active.gemm(gemmPeak+1, 1, &args) })
}

func BenchmarkGemm(b *testing.B) {
	for _, size := range [][3]int{
		{768, 384, 1536}, {128, 384, 384}, {128, 384, 1536}, {128, 1536, 384},
		{3136, 64, 256}, {3136, 256, 64}, {784, 512, 128}, {196, 256, 1024}, {196, 1024, 256}, {49, 512, 2048}, {49, 2048, 512},
		{12544, 16, 96}, {3136, 144, 24}, {196, 576, 96}, {49, 320, 1280},
		{128, 13, 512}, {128, 761, 512}, {128, 256, 1}, {1, 32, 128}, {1, 128, 64}, {1, 128, 512}, {1, 2048, 1000},
	} {
		m, k, n := size[0], size[1], size[2]
		b.Run(fmt.Sprintf("%dx%dx%d", m, k, n), func(b *testing.B) {
			a, weights, c := noise(m*k), PackMatrix(nil, noise(k*n), k, n, n, false, nil), noise(m*n)
			ep := Epilogue{Bias: noise(n), Act: Relu()}
			measure(b, m*k*n, func(t *Team) { Gemm(t, m, a, k, weights, c, n, &ep) })
		})
	}
}

func BenchmarkMatMul(b *testing.B) {
	for _, size := range [][4]int{{128, 27, 32, 27}, {12, 128, 32, 128}, {1, 512, 512, 512}, {1, 1, 1024, 1024}} {
		batch, m, k, n := size[0], size[1], size[2], size[3]
		for _, transposed := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dx%dx%dx%d/transposed=%v", batch, m, k, n, transposed), func(b *testing.B) {
				left, right, c := Operand{noise(batch * m * k), k, m * k, false}, Operand{noise(batch * k * n), n, k * n, transposed}, noise(batch*m*n)
				if transposed {
					right.Stride = k
				}
				measure(b, batch*m*k*n, func(t *Team) { MatMul(t, batch, m, n, k, left, right, c, n, nil) })
			})
		}
	}
}

// same returns a square window on a square image, padded as TensorFlow's SAME.
func same(side, size, stride int) slide {
	pad := max(0, (ceilDiv(side, stride)-1)*stride+size-side)
	return slide{Window{size, size, stride, stride, 1, 1}, Geometry{1, side, side, pad / 2, pad - pad/2, pad / 2, pad - pad/2}}
}

// BenchmarkConv2D counts the operations of a direct convolution, whatever the algorithm.
func BenchmarkConv2D(b *testing.B) {
	for _, c := range []struct{ side, size, stride, in, out int }{
		{224, 3, 2, 3, 32}, {224, 7, 2, 3, 64}, {56, 1, 2, 256, 512},
		{56, 3, 1, 64, 64}, {28, 3, 1, 128, 128}, {14, 3, 1, 256, 256}, {7, 3, 1, 512, 512},
	} {
		for _, tile := range []int{0, 2, 4} {
			if tile > 0 && c.size*c.stride != 3 {
				continue
			}
			b.Run(fmt.Sprintf("%v/tile=%d", c, tile), func(b *testing.B) {
				s, weights := same(c.side, c.size, c.stride), noise(c.size*c.size*c.in*c.out)
				f := packFilter(nil, weights, FilterSpec{Window: s.Window, In: c.in, Out: c.out, Groups: 1}, nil, tile)
				in, out, ep := noise(s.inPixels()*c.in), noise(s.outPixels()*c.out), Epilogue{Bias: noise(c.out), Act: Relu()}
				measure(b, s.outPixels()*len(weights), func(t *Team) { Conv2D(t, f, in, s.Geometry, out, &ep) })
			})
		}
	}
}

// BenchmarkConvBlock takes zero for a missing expansion or projection. Blocks that
// expand but do not project are EfficientNet's, with swish and sums.
func BenchmarkConvBlock(b *testing.B) {
	for _, c := range []struct{ side, size, stride, in, wide, out int }{
		{112, 3, 1, 0, 32, 0}, {56, 3, 1, 0, 144, 0}, {112, 3, 2, 0, 96, 0}, {14, 5, 1, 0, 672, 0},
		{112, 3, 1, 0, 32, 16}, {112, 3, 2, 16, 96, 24}, {56, 3, 1, 24, 144, 24}, {28, 3, 1, 32, 192, 32},
		{14, 3, 1, 64, 384, 64}, {7, 3, 1, 160, 960, 160},
		{112, 3, 2, 16, 96, 0}, {28, 5, 1, 40, 240, 0}, {14, 5, 1, 112, 672, 0}, {7, 5, 1, 192, 1152, 0},
	} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			pointwise := func(in, out int) *Filter {
				if in*out == 0 {
					return nil
				}
				return PackFilter(nil, noise(in*out), FilterSpec{Window: Window{KH: 1, KW: 1}, In: in, Out: out}, nil)
			}
			s, ep := same(c.side, c.size, c.stride), Epilogue{Bias: noise(c.wide), Act: Relu6()}
			var sums []float32
			if c.in > 0 && c.out == 0 {
				ep.Act, sums = Activation{Kind: ActSwish}, noise(c.wide)
			}
			depthwise := PackDepthwise(noise(c.size*c.size*c.wide), s.Window, c.wide, 1, nil)
			block := Block{pointwise(c.in, c.wide), ep, depthwise, ep, pointwise(c.wide, c.out), Epilogue{Bias: ep.Bias}}
			in, out := noise(s.inPixels()*c.wide), noise(s.outPixels()*c.wide)
			multiplyAdds := c.wide * (s.inPixels()*c.in + s.outPixels()*(c.size*c.size+c.out))
			measure(b, multiplyAdds, func(t *Team) { ConvBlock(t, &block, in, s.Geometry, out, sums) })
		})
	}
}

func BenchmarkMaxPool(b *testing.B) {
	s := same(112, 3, 2)
	in, out := noise(s.inPixels()*64), noise(s.outPixels()*64)
	measure(b, 9*len(out), func(t *Team) { MaxPool(t, s.Window, 64, in, s.Geometry, out) })
}

func BenchmarkAttention(b *testing.B) {
	s := AttentionSpec{1, 12, 128, 128, 32, 32, 0.177}
	heads := func() Heads { return Heads{noise(128 * 384), 0, 32, 384} }
	q, k, v, out := heads(), heads(), heads(), heads()
	measure(b, 12*128*128*64, func(t *Team) { Attention(t, s, q, k, v, Heads{}, out) })
}

// BenchmarkVector counts two operations per element, whatever the function.
func BenchmarkVector(b *testing.B) {
	const n = 3072
	x, y := noise(n), noise(n)
	activation := func(kind ActKind) func() { return func() { Activate(y, x, Activation{Kind: kind}) } }
	for _, c := range []struct {
		name string
		n    int
		run  func()
	}{
		{"add", n, func() { Add(y, x, x) }},
		{"addOne", 1, func() { Add(y[:1], x, x) }},
		{"mulOne", 1, func() { Mul(y[:1], x, x) }},
		{"exp", n, func() { Exp(y, x) }},
		{"tanh", n, activation(ActTanh)},
		{"swish", n, activation(ActSwish)},
		{"gelu", n, activation(ActGeluErf)},
		{"softmax", n, func() { Softmax(y, x, 128) }},
		{"layerNorm", n, func() { LayerNorm(y, x, x, 384, x, x, 1e-5) }},
		{"transpose", n, func() { Transpose(y, 48, x, 64, 48, 64) }},
		{"lstm", 128, func() { LSTMGates(y[:128], y[128:], x, x, 128) }},
	} {
		b.Run(c.name, func(b *testing.B) { measure(b, c.n, func(*Team) { c.run() }) })
	}
}

func BenchmarkPackFilter(b *testing.B) {
	for _, tile := range []int{0, 2, 4} {
		b.Run(fmt.Sprint("tile=", tile), func(b *testing.B) {
			spec := FilterSpec{Window: Window{3, 3, 1, 1, 1, 1}, In: 256, Out: 256, Groups: 1}
			weights, scale := noise(9*256*256), slices.Repeat([]float32{2}, 256)
			b.SetBytes(int64(4 * len(weights)))
			for b.Loop() {
				packFilter(nil, weights, spec, scale, tile)
			}
		})
	}
}
