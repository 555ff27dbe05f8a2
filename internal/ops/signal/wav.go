package signal

import (
	"encoding/binary"
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	wavPCM       = 1
	wavBits      = 16
	sampleBytes  = wavBits / 8
	fullScale    = 1 << (wavBits - 1)
	riffLen      = 12 // "RIFF", a length, "WAVE"
	chunkHeadLen = 8  // a name and a length
	formatLen    = 16
)

// wavFormat is the body of a WAV file's "fmt " chunk.
type wavFormat struct {
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	FrameBytes, Bits     uint16
}

// pcmFormat returns the format of 16-bit samples, and whether its fields can hold it.
func pcmFormat(channels int, rate int64) (wavFormat, bool) {
	frame := int64(channels) * sampleBytes
	return wavFormat{wavPCM, uint16(channels), uint32(rate), uint32(rate * frame), uint16(frame), wavBits},
		channels > 0 && frame <= math.MaxUint16 && rate*frame <= math.MaxUint32
}

// parseWav returns a file's format and the bytes of its samples.
func parseWav(file string) (format wavFormat, samples string, err error) {
	if len(file) < riffLen || file[:4] != "RIFF" || file[8:riffLen] != "WAVE" {
		return format, "", status.Invalidf("the contents are not a WAV file")
	}
	found := false
	for rest := file[riffLen:]; rest != ""; {
		if len(rest) < chunkHeadLen {
			return format, "", status.Invalidf("the WAV file ends within the head of a chunk")
		}
		name, size := rest[:4], int64(binary.LittleEndian.Uint32([]byte(rest[4:chunkHeadLen])))
		rest = rest[chunkHeadLen:]
		body := rest[:min(size, int64(len(rest)))]
		rest = rest[len(body):]
		if size%2 == 1 && rest != "" && rest[0] == 0 { // chunks should be padded to an even length
			rest = rest[1:]
		}
		switch {
		case name == "fmt " && format.Channels == 0:
			if format, err = parseFormat(body); err != nil {
				return format, "", err
			}
		case name != "data":
		case found || format.Channels == 0:
			return format, "", status.Invalidf("a WAV file must have one data chunk, after its format")
		case int64(len(body)) < size-size%int64(format.FrameBytes):
			return format, "", status.Invalidf("the WAV file has only %d of its %d bytes of samples", len(body), size)
		default:
			samples, found = body, true
		}
	}
	if !found {
		return format, "", status.Invalidf("the WAV file has no data chunk")
	}
	return format, samples, nil
}

func parseFormat(body string) (format wavFormat, err error) {
	if _, err := binary.Decode([]byte(body[:min(len(body), formatLen)]), binary.LittleEndian, &format); err != nil {
		return format, status.Invalidf("the WAV format chunk has only %d bytes", len(body))
	}
	if format.Encoding != wavPCM || format.Bits != wavBits {
		return format, status.Invalidf("only 16-bit PCM can be read, but the WAV file has %d bits in encoding %d", format.Bits, format.Encoding)
	}
	if want, ok := pcmFormat(int(format.Channels), int64(format.Rate)); !ok || format != want {
		return format, status.Invalidf("the WAV format %+v contradicts itself", format)
	}
	return format, nil
}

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
	format, samples, err := parseWav(kernel.In[string](c, 0)[0])
	if err != nil {
		return err
	}
	stored, frames, channels := len(samples)/int(format.FrameBytes), c.OutShape(0)[0], c.OutShape(0)[1]
	if frames < 0 {
		frames = stored
	}
	if channels < 0 {
		channels = int(format.Channels)
	}
	audio, err := c.AllocZeros(0, frames, channels)
	if err != nil {
		return err
	}
	out := tensor.Data[float32](audio)
	for frame := range min(frames, stored) {
		for channel := range channels {
			at := frame*int(format.FrameBytes) + min(channel, int(format.Channels)-1)*sampleBytes
			out[frame*channels+channel] = float32(int16(samples[at])|int16(samples[at+1])<<8) / fullScale
		}
	}
	kernel.Out[int32](c, 1)[0] = int32(format.Rate)
	return nil
}

func encodeWavShape(s *kernel.Shapes) {
	s.Rank(0, 2)
	s.Scalars(1)
	s.Set(0)
}

func encodeWav(c *kernel.Context) error {
	const headerLen = riffLen + chunkHeadLen + formatLen + chunkHeadLen
	audio, rate := kernel.In[float32](c, 0), c.Int(1)
	format, ok := pcmFormat(c.In(0).Dim(1), int64(rate))
	size := int64(len(audio)) * sampleBytes
	if !ok || rate <= 0 || size > math.MaxUint32-headerLen {
		return status.Invalidf("a WAV file cannot hold audio of shape %v at a rate of %d", c.In(0).Shape(), rate)
	}
	order := binary.LittleEndian
	file := order.AppendUint32(append(make([]byte, 0, headerLen+size), "RIFF"...), uint32(headerLen-chunkHeadLen+size))
	file, err := binary.Append(order.AppendUint32(append(file, "WAVEfmt "...), formatLen), order, format)
	if err != nil {
		return err
	}
	file = order.AppendUint32(append(file, "data"...), uint32(size))
	for _, x := range audio {
		file = order.AppendUint16(file, uint16(int16(min(max(math.Round(float64(x)*fullScale), -fullScale), fullScale-1))))
	}
	kernel.Out[string](c, 0)[0] = string(file)
	return nil
}
