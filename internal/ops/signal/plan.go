package signal

import (
	"math"
	"math/bits"
	"math/cmplx"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// maxRadix is the largest prime factor for which the mixed-radix algorithm, quadratic in it, is the faster.
	maxRadix = 61
	// maxFactors is how many factors gonum's plans have room for, counting 4 as one.
	maxFactors = 13
	// maxLength is the longest transform whose chirp convolution has that few.
	maxLength = 1 << 25
	// planBytes bounds a plan's memory for each element.
	planBytes = 512
	// maxCachedLengths bounds the cache of plans.
	maxCachedLengths = 64
)

// plan transforms sequences of one length, without scaling. It serves one goroutine at a time.
type plan struct {
	line    []complex128 // the sequence or spectrum in hand
	samples []float64    // a real sequence; its spectrum is the first len/2+1 elements of line

	home    *sync.Pool
	complex *fourier.CmplxFFT
	real    *fourier.FFT
	// Awkward lengths go through Bluestein's convolution with a chirp, of the length of padded.
	chirp, chirpSpectrum, padded []complex128
}

var plans struct {
	sync.Mutex
	byLength map[int]*sync.Pool
}

// checkLength refuses a length for which no plan can be made.
func checkLength(c *kernel.Context, n int) error {
	if n > maxLength || n > c.MaxBytes()/planBytes {
		return status.Errorf(status.ResourceExhausted, "a Fourier transform of length %d is too long", n)
	}
	return nil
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
	p := &plan{line: make([]complex128, n), samples: make([]float64, n), home: pool}
	if isSmooth(n) {
		p.complex, p.real = fourier.NewCmplxFFT(n), fourier.NewFFT(n)
	} else {
		p.prepareChirp(n)
	}
	return p
}

func (p *plan) release() { p.home.Put(p) }

func isSmooth(n int) bool {
	twos := bits.TrailingZeros(uint(n))
	n, factors := n>>twos, (twos+1)/2
	for radix := 3; radix <= maxRadix; radix += 2 {
		for ; n%radix == 0; n /= radix {
			factors++
		}
	}
	return n == 1 && factors <= maxFactors
}

func powerOfTwoAtLeast(n int) int { return 1 << bits.Len(uint(n-1)) }

func (p *plan) prepareChirp(n int) {
	size := powerOfTwoAtLeast(2*n - 1)
	p.complex = fourier.NewCmplxFFT(size)
	p.chirp, p.chirpSpectrum, p.padded = make([]complex128, n), make([]complex128, size), make([]complex128, size)
	for i := range p.chirp {
		turns := int64(i) * int64(i) % int64(2*n) // reduced exactly, so that the angle stays accurate
		p.chirp[i] = cmplx.Rect(1, -math.Pi*float64(turns)/float64(n))
		p.padded[i] = cmplx.Conj(p.chirp[i]) / complex(float64(size), 0)
		p.padded[(size-i)%size] = p.padded[i]
	}
	p.complex.Coefficients(p.chirpSpectrum, p.padded)
}

// forward replaces line by its spectrum.
func (p *plan) forward() {
	if p.chirp == nil {
		p.complex.Coefficients(p.line, p.line)
		return
	}
	clear(p.padded[len(p.line):])
	for i, x := range p.line {
		p.padded[i] = x * p.chirp[i]
	}
	p.complex.Coefficients(p.padded, p.padded)
	for i, x := range p.chirpSpectrum {
		p.padded[i] *= x
	}
	p.complex.Sequence(p.padded, p.padded)
	for i, x := range p.chirp {
		p.line[i] = p.padded[i] * x
	}
}

// inverse replaces the spectrum in line by its sequence, which is a forward transform read backwards.
func (p *plan) inverse() {
	p.forward()
	for i, j := 1, len(p.line)-1; i < j; i, j = i+1, j-1 {
		p.line[i], p.line[j] = p.line[j], p.line[i]
	}
}

// half is the part of line that holds a real sequence's spectrum.
func (p *plan) half() []complex128 { return p.line[:len(p.line)/2+1] }

// forwardReal sets half from samples.
func (p *plan) forwardReal() {
	if p.real != nil {
		p.real.Coefficients(p.half(), p.samples)
		return
	}
	for i, x := range p.samples {
		p.line[i] = complex(x, 0)
	}
	p.forward()
}

// inverseReal sets samples from half.
func (p *plan) inverseReal() {
	if p.real != nil {
		p.real.Sequence(p.samples, p.half())
		return
	}
	for i := len(p.half()); i < len(p.line); i++ {
		p.line[i] = cmplx.Conj(p.line[len(p.line)-i])
	}
	p.inverse()
	for i, x := range p.line {
		p.samples[i] = real(x)
	}
}

// cost estimates one transform, in the units of Team.For.
func cost(n int) int { return 4 * n * bits.Len(uint(n)) }
