package files

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"math"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/format/wav"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// eachOfBatch summarizes the first few rows of a batch, each under a numbered tag.
func eachOfBatch(ctx context.Context, tag string, batch *tensor.Tensor, most int, fill func(*pb.Summary_Value, *tensor.Tensor) error) (values, error) {
	if batch.Dim(0) > 0 && batch.Len() == 0 {
		return nil, status.Invalidf("a batch of shape %v has nothing to summarize", batch.Shape())
	}
	const valueBytes = 512 // a message and a file's header, twice over once they are encoded
	if err := limits.Reserve(tensor.MulDims(min(most, batch.Dim(0)), valueBytes+2*len(tag))); err != nil {
		return nil, err
	}
	var content values
	for i := range min(most, batch.Dim(0)) {
		if err := status.FromContext(ctx); err != nil {
			return nil, err
		}
		value := &pb.Summary_Value{Tag: tag}
		if most > 1 {
			value.Tag += "/" + strconv.Itoa(i)
		}
		if err := fill(value, batch.Row(i)); err != nil {
			return nil, err
		}
		content = append(content, value)
	}
	return content, nil
}

func imageValues(ctx context.Context, tag string, batch *tensor.Tensor, most int, badColor *tensor.Tensor) (values, error) {
	if batch.Rank() != 4 || !slices.Contains([]int{1, 3, 4}, batch.Dim(3)) {
		return nil, status.Invalidf("images must have rank 4 and 1, 3 or 4 channels, but have shape %v", batch.Shape())
	}
	depth := batch.Dim(3)
	if badColor.DType() != tensor.Uint8 || batch.DType() != tensor.Uint8 && badColor.Len() < depth {
		return nil, status.Invalidf("bad_color must be a uint8 for each of %d channels, but is %v", depth, badColor)
	}
	return eachOfBatch(ctx, tag+"/image", batch, most, func(value *pb.Summary_Value, picture *tensor.Tensor) error {
		samples := picture.Bytes()
		if picture.DType() != tensor.Uint8 {
			elements, err := numbers(picture)
			if err != nil {
				return err
			}
			samples = normalize(elements, badColor.Bytes()[:depth])
		}
		height, width := picture.Dim(0), picture.Dim(1)
		var encoded bytes.Buffer
		err := png.Encode(&encoded, asImage(samples, image.Rect(0, 0, width, height), depth))
		value.Value = &pb.Summary_Value_Image{Image: &pb.Summary_Image{
			Height: int32(height), Width: int32(width), Colorspace: int32(depth), EncodedImageString: encoded.Bytes(),
		}}
		return err
	})
}

// normalize stretches an image over a byte's range, with zero as mid-grey if any value is negative.
// A pixel that is not finite becomes badColor, which has one byte per channel.
func normalize(elements []float64, badColor []byte) []byte {
	isBad := func(pixel []float64) bool {
		return slices.ContainsFunc(pixel, func(x float64) bool { return !finite(x) })
	}
	var low, high float64
	for pixel := range slices.Chunk(elements, len(badColor)) {
		if !isBad(pixel) {
			low, high = min(low, slices.Min(pixel)), max(high, slices.Max(pixel))
		}
	}
	var scale, offset float32 = 255, 0
	if low < 0 {
		scale, offset = 127, 128
	}
	if peak := max(-low, high); peak < 1e-6 {
		scale = 0
	} else {
		scale /= float32(peak)
	}
	samples := make([]byte, 0, len(elements))
	for pixel := range slices.Chunk(elements, len(badColor)) {
		if isBad(pixel) {
			samples = append(samples, badColor...)
			continue
		}
		for _, x := range pixel {
			samples = append(samples, byte(min(float32(float32(x)*scale)+offset, 255)))
		}
	}
	return samples
}

func asImage(samples []byte, bounds image.Rectangle, depth int) image.Image {
	if depth == 1 {
		return &image.Gray{Pix: samples, Stride: bounds.Dx(), Rect: bounds}
	}
	picture := image.NewNRGBA(bounds)
	for i := range len(samples) / depth {
		picture.Pix[4*i+3] = math.MaxUint8
		copy(picture.Pix[4*i:], samples[i*depth:][:depth])
	}
	return picture
}

func audioValues(ctx context.Context, tag string, batch *tensor.Tensor, most int, rate float32) (values, error) {
	switch {
	case batch.Rank() != 2 && batch.Rank() != 3:
		return nil, status.Invalidf("audio must have rank 2 or 3, but has shape %v", batch.Shape())
	case !(rate > 0 && rate <= math.MaxInt32):
		return nil, status.Invalidf("the sample rate must be positive and fit 32 bits, but is %v", rate)
	}
	return eachOfBatch(ctx, tag+"/audio", batch, most, func(value *pb.Summary_Value, clip *tensor.Tensor) error {
		frames := clip.Dim(0)
		channels := clip.Len() / frames
		file, err := wav.Encode(tensor.Data[float32](clip), channels, max(int64(rate+0.5), 1))
		if err != nil {
			return err
		}
		value.Value = &pb.Summary_Value_Audio{Audio: &pb.Summary_Audio{
			SampleRate: rate, NumChannels: int64(channels), LengthFrames: int64(frames), ContentType: "audio/wav",
			EncodedAudioString: file,
		}}
		return nil
	})
}
