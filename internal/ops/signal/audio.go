package signal

import (
	"math"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func spectrogramShape(s *kernel.Shapes) {
	audio, size, stride := s.Rank(0, 2), s.Attr.Int("window_size"), s.Attr.Int("stride")
	if size < 2 || size > maxLength || stride < 1 {
		s.Fail("window_size must lie in [2, %d] and stride be positive, but they are %d and %d", maxLength, size, stride)
		return
	}
	frames := tensor.Unknown
	if audio[0] >= size {
		frames = (audio[0]-size)/stride + 1
	} else if audio[0] >= 0 {
		frames = 0
	}
	s.Set(0, audio[1], frames, halved(powerOfTwoAtLeast(size)))
}

func spectrogram(c *kernel.Context) error {
	audio, out, shape := kernel.In[float32](c, 0), kernel.Out[float32](c, 0), c.OutShape(0)
	size, stride, squared := c.Attr.Int("window_size"), c.Attr.Int("stride"), c.Attr.Bool("magnitude_squared")
	channels, frames, bins, n := shape[0], shape[1], shape[2], powerOfTwoAtLeast(size)
	if err := checkLength(c, n, channels*frames); err != nil || len(out) == 0 {
		return err
	}
	hann := make([]float64, size)
	for i := range hann {
		hann[i] = 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(size))
	}
	c.Team.For(channels*frames, cost(n), func(lo, hi int) {
		p := takePlan(n)
		defer p.release()
		clear(p.samples)
		for row := lo; row < hi; row++ {
			frame := audio[row%frames*stride*channels+row/frames:]
			for i, weight := range hann {
				p.samples[i] = weight * float64(frame[i*channels])
			}
			p.forwardReal()
			for i, x := range p.half() {
				power := real(x)*real(x) + imag(x)*imag(x)
				if !squared {
					power = math.Sqrt(power)
				}
				out[row*bins+i] = float32(power)
			}
		}
	})
	return nil
}

func mfccShape(s *kernel.Shapes) {
	input, bands, count := s.Rank(0, 3), s.Attr.Int("filterbank_channel_count"), s.Attr.Int("dct_coefficient_count")
	s.Scalars(1)
	if count < 1 || count > bands {
		s.Fail("dct_coefficient_count must lie in [1, %d], the filterbank_channel_count, but is %d", bands, count)
		return
	}
	if low, high := s.Attr.Float("lower_frequency_limit"), s.Attr.Float("upper_frequency_limit"); !(0 <= low && low < high) {
		s.Fail("the frequency limits must rise and not be negative, but are %v and %v", low, high)
	}
	if input[2] == 0 || input[2] == 1 {
		s.Fail("the spectrogram must have at least 2 frequencies, but has shape %v", input)
	}
	s.Set(0, input[0], input[1], count)
}

// cepstrum turns power spectra into mel-frequency cepstral coefficients. It is immutable.
//
// Its bands are triangles, evenly spaced in mel. Each rises from the peak of the one before, so
// a frequency between two peaks is split between them. The ends of the range are peaks with no band.
type cepstrum struct {
	rate, bins, bands int
	firstBin          int
	splits            []split   // from firstBin on
	cosines           []float64 // a row of the cosine transform for each coefficient
}

// split gives a share of a frequency to a peak, and the rest to the next.
type split struct {
	peak  int
	share float64
}

func mel(hertz float64) float64 { return 1127 * math.Log1p(hertz/700) }

func newCepstrum(c *kernel.Context, rate, bins int) (_ *cepstrum, err error) {
	if rate <= 0 {
		return nil, status.Invalidf("the sample rate must be positive, but is %d", rate)
	}
	m := &cepstrum{rate: rate, bins: bins, bands: c.Attr.Int("filterbank_channel_count")}
	if m.cosines, err = kernel.Make[float64](c, c.Attr.Int("dct_coefficient_count"), m.bands); err != nil {
		return nil, err
	}
	low, high := float64(c.Attr.Float("lower_frequency_limit")), float64(c.Attr.Float("upper_frequency_limit"))
	binWidth, spacing := 0.5*float64(rate)/float64(bins-1), (mel(high)-mel(low))/float64(m.bands+1)
	if high/binWidth >= float64(bins) {
		return m, nil // TensorFlow gives zeros for a range beyond the spectrum
	}
	m.firstBin = int(1.5 + low/binWidth)
	if m.splits, err = kernel.Make[split](c, max(int(high/binWidth)+1-m.firstBin, 0)); err != nil {
		return nil, err
	}
	for i := range m.splits {
		position := (mel(float64(m.firstBin+i)*binWidth) - mel(low)) / spacing
		peak := min(max(int(position), 0), m.bands)
		m.splits[i] = split{peak, float64(peak+1) - position}
	}
	for i := range m.cosines {
		m.cosines[i] = math.Sqrt(2/float64(m.bands)) * math.Cos(math.Pi*float64(i/m.bands)*(float64(i%m.bands)+0.5)/float64(m.bands))
	}
	return m, nil
}

// apply computes one frame's coefficients. peaks has room for two more than the bands.
func (m *cepstrum) apply(coefficients, powers []float32, peaks []float64) {
	const quietest = 1e-12
	clear(peaks)
	for i, s := range m.splits {
		magnitude := math.Sqrt(float64(powers[m.firstBin+i]))
		peaks[s.peak] += magnitude * s.share
		peaks[s.peak+1] += magnitude * (1 - s.share)
	}
	bands := peaks[1 : 1+m.bands]
	for i, energy := range bands {
		bands[i] = math.Log(max(energy, quietest))
	}
	for i := range coefficients {
		sum := 0.0
		for j, cosine := range m.cosines[i*m.bands:][:m.bands] {
			sum += cosine * bands[j]
		}
		coefficients[i] = float32(sum)
	}
}

func newMfcc(*kernel.Node) (kernel.Kernel, error) {
	var latest atomic.Pointer[cepstrum]
	return func(c *kernel.Context) (err error) {
		m, rate, bins, count := latest.Load(), c.Int(1), c.In(0).Dim(2), c.OutShape(0)[2]
		if m == nil || m.rate != rate || m.bins != bins {
			if m, err = newCepstrum(c, rate, bins); err != nil {
				return err
			}
			latest.Store(m)
		}
		peaks, err := kernel.Make[float64](c, m.bands+2)
		if err != nil {
			return err
		}
		powers, out := kernel.In[float32](c, 0), kernel.Out[float32](c, 0)
		for frame := 0; frame < len(out)/count && !c.Team.Cancelled(); frame++ {
			m.apply(out[frame*count:][:count], powers[frame*bins:], peaks)
		}
		return nil
	}, nil
}
