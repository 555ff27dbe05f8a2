// Package wav reads and writes WAV files of 16-bit PCM.
package wav

import (
	"encoding/binary"
	"math"

	"github.com/runnel-ml/runnel/internal/status"
)

const (
	pcm          = 1
	sampleBits   = 16
	sampleBytes  = sampleBits / 8
	fullScale    = 1 << (sampleBits - 1)
	riffLen      = 12 // "RIFF", a length, "WAVE"
	chunkHeadLen = 8  // a name and a length
	formatLen    = 16
)

// header is the body of a WAV file's "fmt " chunk.
type header struct {
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	FrameBytes, Bits     uint16
}

// pcmFormat returns the format of 16-bit samples, and whether its fields can hold it.
func pcmFormat(channels int, rate int64) (header, bool) {
	frame := int64(channels) * sampleBytes
	return header{pcm, uint16(channels), uint32(rate), uint32(rate * frame), uint16(frame), sampleBits},
		channels > 0 && channels <= math.MaxUint16/sampleBytes && rate*frame <= math.MaxUint32
}

// parse returns a file's format and the bytes of its samples.
func parse(file string) (format header, samples string, err error) {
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

func parseFormat(body string) (format header, err error) {
	if _, err := binary.Decode([]byte(body[:min(len(body), formatLen)]), binary.LittleEndian, &format); err != nil {
		return format, status.Invalidf("the WAV format chunk has only %d bytes", len(body))
	}
	if format.Encoding != pcm || format.Bits != sampleBits {
		return format, status.Invalidf("only 16-bit PCM can be read, but the WAV file has %d bits in encoding %d", format.Bits, format.Encoding)
	}
	if want, ok := pcmFormat(int(format.Channels), int64(format.Rate)); !ok || format != want {
		return format, status.Invalidf("the WAV format %+v contradicts itself", format)
	}
	return format, nil
}

// Audio is the content of a file.
type Audio struct {
	Frames, Channels int
	Rate             int64 // in frames a second

	samples string
}

// Decode reads a file. The result shares its memory.
func Decode(file string) (Audio, error) {
	format, samples, err := parse(file)
	if err != nil {
		return Audio{}, err
	}
	return Audio{len(samples) / int(format.FrameBytes), int(format.Channels), int64(format.Rate), samples}, nil
}

// At returns a sample, from -1 to 1.
func (a Audio) At(frame, channel int) float32 {
	at := (frame*a.Channels + channel) * sampleBytes
	return float32(int16(a.samples[at])|int16(a.samples[at+1])<<8) / fullScale
}

// Encode writes interleaved samples, which it clips to the range from -1 to 1.
func Encode(samples []float32, channels int, rate int64) ([]byte, error) {
	const headerLen = riffLen + chunkHeadLen + formatLen + chunkHeadLen
	format, ok := pcmFormat(channels, rate)
	size := int64(len(samples)) * sampleBytes
	if !ok || rate <= 0 || size > math.MaxUint32-headerLen {
		return nil, status.Invalidf("a WAV file cannot hold %d samples in %d channels at a rate of %d", len(samples), channels, rate)
	}
	order := binary.LittleEndian
	file := order.AppendUint32(append(make([]byte, 0, headerLen+size), "RIFF"...), uint32(headerLen-chunkHeadLen+size))
	file, err := binary.Append(order.AppendUint32(append(file, "WAVEfmt "...), formatLen), order, format)
	if err != nil {
		return nil, err
	}
	file = order.AppendUint32(append(file, "data"...), uint32(size))
	for _, x := range samples {
		file = order.AppendUint16(file, uint16(int16(min(max(math.Round(float64(x)*fullScale), -fullScale), fullScale-1))))
	}
	return file, nil
}
