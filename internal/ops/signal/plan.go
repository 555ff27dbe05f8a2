package signal

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// maxRadix is the largest prime factor for which the mixed-radix algorithm, quadratic in it, is the faster.
	maxRadix = 61
	// maxLength is the longest transform.
	maxLength = 1 << 28
	// planBytes bounds a plan's memory for each element.
	planBytes = 512
	// maxCachedLengths bounds the cache of plans.
	maxCachedLengths = 64
)

// plan transforms sequences of one length, without scaling. It serves one goroutine at a time.
type plan struct {
	line    []complex128 // the sequence or spectrum in hand
	samples []float64    // a real sequence; its spectrum is the first len/2+1 elements of line

	home   *sync.Pool
	full   func([]complex128) // made on first use, as are the next two
	packed func([]complex128) // of half the length, for the pairs of an even number of samples
	roots  []complex128       // that tell a pair's spectra apart
}

var plans struct {
	sync.Mutex
	byLength map[int]*sync.Pool
}

// checkLength refuses a length for which the threads that share some lines cannot each have a plan.
func checkLength(c *kernel.Context, n, lines int) error {
	if n > maxLength || n > c.MaxBytes()/planBytes {
		return status.Errorf(status.ResourceExhausted, "a Fourier transform of length %d is too long", n)
	}
	return limits.Reserve(tensor.MulDims(n, planBytes, min(lines, c.Team.Threads())))
}

// takePlan returns a plan for a positive length, to be given back by release.
func takePlan(n int) *plan {
	plans.Lock()
	pool := plans.byLength[n]
	if pool == nil {
		if plans.byLength == nil || len(plans.byLength) == maxCachedLengths {
			plans.byLength = map[int]*sync.Pool{}
		}
		pool = new(sync.Pool)
		plans.byLength[n] = pool
	}
	plans.Unlock()
	if p, ok := pool.Get().(*plan); ok {
		return p
	}
	return &plan{line: make([]complex128, n), samples: make([]float64, n), home: pool}
}

func (p *plan) release() { p.home.Put(p) }

func powerOfTwoAtLeast(n int) int { return 1 << bits.Len(uint(n-1)) }

// newTransformer returns a function that replaces a sequence of length n by its spectrum.
func newTransformer(n int) func([]complex128) {
	if _, smooth := factorize(n); smooth {
		return newStockham(n).forward
	}
	// Other lengths go through Bluestein's convolution with a chirp.
	size := powerOfTwoAtLeast(2*n - 1)
	long, chirp, spectrum, padded := newStockham(size), make([]complex128, n), make([]complex128, size), make([]complex128, size)
	for i := range chirp {
		turns := int64(i) * int64(i) % int64(2*n) // reduced exactly, so that the angle stays accurate
		chirp[i] = cmplx.Rect(1, -math.Pi*float64(turns)/float64(n))
		spectrum[i] = times(cmplx.Conj(chirp[i]), 1/float64(size))
		spectrum[(size-i)%size] = spectrum[i]
	}
	long.forward(spectrum)
	return func(x []complex128) {
		clear(padded[n:])
		for i, z := range chirp {
			padded[i] = x[i] * z
		}
		long.forward(padded)
		for i, z := range spectrum {
			padded[i] *= z
		}
		long.forward(padded)
		for i, z := range chirp {
			x[i] = padded[(size-i)&(size-1)] * z
		}
	}
}

// forward replaces line by its spectrum.
func (p *plan) forward() {
	if p.full == nil {
		p.full = newTransformer(len(p.line))
	}
	p.full(p.line)
}

// inverse replaces the spectrum in line by its sequence, which is a forward transform read backwards.
func (p *plan) inverse() {
	p.forward()
	slices.Reverse(p.line[1:])
}

// half is the part of line that holds a real sequence's spectrum.
func (p *plan) half() []complex128 { return p.line[:len(p.line)/2+1] }

// pairs returns room for the samples as half as many complex numbers, or nil if their number is odd.
func (p *plan) pairs() []complex128 {
	n := len(p.line)
	if n%2 == 1 {
		return nil
	}
	if p.packed == nil {
		p.packed, p.roots = newTransformer(n/2), unityRoots(n, n/4+1)
	}
	return p.line[:n/2]
}

// forwardReal sets half from samples.
func (p *plan) forwardReal() {
	pairs := p.pairs()
	if pairs == nil {
		for i, x := range p.samples {
			p.line[i] = complex(x, 0)
		}
		p.forward()
		return
	}
	for i := range pairs {
		pairs[i] = complex(p.samples[2*i], p.samples[2*i+1])
	}
	p.packed(pairs)
	p.line[len(pairs)] = pairs[0]
	for i, root := range p.roots {
		a, b := p.line[i], cmplx.Conj(p.line[len(pairs)-i])
		even, odd := times(a+b, 0.5), times(quarterTurn(a-b), 0.5)*root
		p.line[i], p.line[len(pairs)-i] = even+odd, cmplx.Conj(even-odd)
	}
}

// inverseReal sets samples from half.
func (p *plan) inverseReal() {
	pairs := p.pairs()
	if pairs == nil {
		for i := len(p.half()); i < len(p.line); i++ {
			p.line[i] = cmplx.Conj(p.line[len(p.line)-i])
		}
		p.inverse()
		for i, x := range p.line {
			p.samples[i] = real(x)
		}
		return
	}
	p.line[0], p.line[len(pairs)] = complex(real(p.line[0]), 0), complex(real(p.line[len(pairs)]), 0)
	for i, root := range p.roots {
		a, b := p.line[i], cmplx.Conj(p.line[len(pairs)-i])
		even, odd := a+b, quarterTurn((a-b)*cmplx.Conj(root))
		p.line[i], p.line[len(pairs)-i] = even-odd, cmplx.Conj(even+odd)
	}
	p.packed(pairs)
	slices.Reverse(pairs[1:])
	for i, z := range pairs {
		p.samples[2*i], p.samples[2*i+1] = real(z), imag(z)
	}
}

// cost estimates one transform, in the units of Team.For.
func cost(n int) int { return n * bits.Len(uint(n)) }
