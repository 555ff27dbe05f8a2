package signal_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/signal"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

func ints(values ...int32) *tensor.Tensor { return tensor.Vector(values...) }

// The lengths are smooth, prime, and with a large prime factor.
func TestTransformsFollowTheDefinition(t *testing.T) {
	h, random := optest.New(t, signal.Register), rand.New(rand.NewPCG(1, 2))
	doubles := attrs{"Treal": tensor.Float64, "Tcomplex": tensor.Complex128}
	for _, n := range []int{1, 2, 3, 16, 30, 61, 67, 134, 257} {
		samples, sequence, spectrum := make([]float64, n), make([]complex128, n), make([]complex128, n)
		for i := range samples {
			samples[i] = random.NormFloat64()
			sequence[i] = complex(samples[i], 0)
			for k := range spectrum {
				spectrum[k] += sequence[i] * cmplx.Rect(1, -2*math.Pi*float64(i*k%n)/float64(n))
			}
		}
		x, z, all, half := tensor.Vector(samples...), tensor.Vector(sequence...), tensor.Vector(spectrum...), tensor.Vector(spectrum[:n/2+1]...)
		h.Check([]optest.Case{
			{Op: "FFT", In: ts{z}, Want: ts{all}, Tol: 1e-11},
			{Op: "IFFT", In: ts{all}, Want: ts{z}, Tol: 1e-11},
			{Op: "RFFT", Attrs: doubles, In: ts{x, ints(int32(n))}, Want: ts{half}, Tol: 1e-11},
			{Op: "IRFFT", Attrs: doubles, In: ts{half, ints(int32(n))}, Want: ts{x}, Tol: 1e-11},
		}...)
	}
}

func TestSeveralAxes(t *testing.T) {
	x, z, spectrum := tensor.Of([]float32{1, 2, 3, 4}, 2, 2), tensor.Of([]complex64{1, 2, 3, 4}, 2, 2), tensor.Of([]complex64{10, -2, -4, 0}, 2, 2)
	cube := func(t *tensor.Tensor) *tensor.Tensor { return t.Reshape(2, 1, 2) }
	columns := tensor.Of([]complex64{4, 6, -2, -2}, 2, 2)
	optest.New(t, signal.Register).Check([]optest.Case{
		{Op: "FFT2D", In: ts{z}, Want: ts{spectrum}},
		{Op: "IFFT2D", In: ts{spectrum}, Want: ts{z}},
		{Op: "RFFT2D", In: ts{tensor.Of([]float32{1, 2, 9, 3, 4, 9, 9, 9, 9}, 3, 3), ints(2, 2)}, Want: ts{spectrum}},
		{Op: "IRFFT2D", In: ts{spectrum, ints(2, 2)}, Want: ts{x}},
		{Op: "FFT3D", In: ts{cube(z)}, Want: ts{cube(spectrum)}},
		{Op: "IFFT3D", In: ts{cube(spectrum)}, Want: ts{cube(z)}},
		{Op: "RFFT3D", In: ts{cube(x), ints(2, 1, 2)}, Want: ts{cube(spectrum)}},
		{Op: "IRFFT3D", In: ts{cube(spectrum), ints(2, 1, 2)}, Want: ts{cube(x)}},
		{Op: "FFTND", In: ts{z, ints(2), ints(0)}, Want: ts{columns}},
		{Op: "IFFTND", In: ts{columns, ints(2), ints(-2)}, Want: ts{z}},
		{Op: "RFFTND", In: ts{tensor.Vector[float32](1, 2), ints(4), ints(0)}, Want: ts{tensor.Vector[complex64](3, 1-2i, -1)}},
		{Op: "IRFFTND", In: ts{spectrum, ints(2, 2), ints(1, 0)}, Want: ts{x}},
		{Op: "FFTND", In: ts{z, ints(2, 2), ints(0, -2)}, Code: invalid},
		{Op: "FFT3D", In: ts{z}, Code: invalid},
		{Op: "RFFT", In: ts{x, ints(3)}, Code: invalid},
		{Op: "RFFT", Attrs: attrs{"Tcomplex": tensor.Complex128}, In: ts{x, ints(2)}, Code: invalid},
	}...)
}

func TestAudio(t *testing.T) {
	const header = "RIFF\x2c\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x02\x00\x40\x1f\x00\x00\x00\x7d\x00\x00\x04\x00\x10\x00"
	const data = "data\x08\x00\x00\x00\x00\x40\x00\x80\xff\x7f\x00\x00"
	const loudest = 1 - 1./32768
	rate, file := tensor.Scalar[int32](8000), tensor.Scalar(header+data)
	audio, window := tensor.Of([]float32{0.5, -1, loudest, 0}, 2, 2), attrs{"window_size": 4, "stride": 1, "magnitude_squared": true}
	// One band peaks midway, in mel, between 0 and 4000 Hz, so the frequency of 2000 Hz is on its way down.
	share := 2 - 2*math.Log1p(2000./700)/math.Log1p(4000./700)
	mfcc, powers := attrs{"lower_frequency_limit": 0.0, "filterbank_channel_count": 1, "dct_coefficient_count": 1}, tensor.Of([]float32{7, 9, 7}, 1, 1, 3)
	h := optest.New(t, signal.Register)
	h.Check([]optest.Case{
		{Op: "EncodeWav", In: ts{tensor.Of([]float32{0.5, -3, 3, 0}, 2, 2), rate}, Want: ts{file}},
		{Op: "EncodeWav", In: ts{audio, tensor.Scalar[int32](0)}, Code: invalid},
		{Op: "DecodeWav", In: ts{tensor.Scalar(header + "LIST\x01\x00\x00\x00x\x00" + data)}, Want: ts{audio, rate}},
		{
			Op: "DecodeWav", Attrs: attrs{"desired_channels": 3, "desired_samples": 3}, In: ts{file},
			Want: ts{tensor.Of([]float32{0.5, -1, -1, loudest, 0, 0, 0, 0, 0}, 3, 3), rate},
		},
		{Op: "AudioSpectrogram", Attrs: window, In: ts{tensor.Of([]float32{1, 1, 1, 1, 1}, 5, 1)}, Want: ts{tensor.Of([]float32{4, 1, 0, 4, 1, 0}, 1, 2, 3)}},
		{Op: "AudioSpectrogram", Attrs: window, In: ts{audio}, Want: ts{tensor.Of([]float32{}, 2, 0, 3)}},
		{Op: "Mfcc", Attrs: mfcc, In: ts{powers, rate}, Want: ts{tensor.Of([]float32{float32(math.Sqrt2 * math.Log(3*share))}, 1, 1, 1)}},
		{Op: "Mfcc", Attrs: mfcc, In: ts{powers, tensor.Scalar[int32](0)}, Code: invalid},
	}...)
	for length := range len(header + data) {
		h.Check(optest.Case{Op: "DecodeWav", In: ts{tensor.Scalar((header + data)[:length])}, Code: invalid})
	}
}

func BenchmarkRFFT(b *testing.B) {
	for _, n := range []int{400, 512, 509} {
		frames := tensor.Of(slices.Repeat([]float32{1}, 100*n), 100, n)
		b.Run(fmt.Sprint(n), func(b *testing.B) { optest.New(b, signal.Register).Bench(b, "RFFT", nil, frames, ints(int32(n))) })
	}
}
