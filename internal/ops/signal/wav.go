package signal

import (
	"github.com/runnel-ml/runnel/internal/format/wav"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func decodeWavShape(s *kernel.Shapes) {
	s.Scalars(0)
	frames, channels := s.Attr.Int("desired_samples"), s.Attr.Int("desired_channels")
	if min(frames, channels) < tensor.Unknown {
		s.Fail("desired_samples and desired_channels must be -1 or more, but are %d and %d", frames, channels)
	}
	s.Set(0, frames, channels)
	s.Set(1)
}

// decodeWav pads a short file with silence, and repeats the last channel if there are too few.
func decodeWav(c *kernel.Context) error {
	file, err := wav.Decode(kernel.In[string](c, 0)[0])
	if err != nil {
		return err
	}
	frames, channels := c.OutShape(0)[0], c.OutShape(0)[1]
	if frames < 0 {
		frames = file.Frames
	}
	if channels < 0 {
		channels = file.Channels
	}
	audio, err := c.AllocZeros(0, frames, channels)
	if err != nil {
		return err
	}
	out := tensor.Data[float32](audio)
	for frame := range min(frames, file.Frames) {
		for channel := range channels {
			out[frame*channels+channel] = file.At(frame, min(channel, file.Channels-1))
		}
	}
	kernel.Out[int32](c, 1)[0] = int32(file.Rate)
	return nil
}

func encodeWavShape(s *kernel.Shapes) {
	s.Rank(0, 2)
	s.Scalars(1)
	s.Set(0)
}

func encodeWav(c *kernel.Context) error {
	file, err := wav.Encode(kernel.In[float32](c, 0), c.In(0).Dim(1), int64(c.Int(1)))
	kernel.Out[string](c, 0)[0] = string(file)
	return err
}
