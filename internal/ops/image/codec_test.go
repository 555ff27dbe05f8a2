package image_test

import (
	"bytes"
	"errors"
	goimage "image"
	"image/color"
	"image/gif"
	gojpeg "image/jpeg"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/image"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func text(outputs ts) string { return tensor.Data[string](outputs[0])[0] }

func noise(dims ...int) *tensor.Tensor {
	pixels := tensor.Zeros(tensor.Uint8, dims)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels.Bytes())
	return pixels
}

// ramp is a smooth picture, which JPEG keeps well.
func ramp(height, width, channels int) *tensor.Tensor {
	pixels := tensor.Zeros(tensor.Uint8, tensor.Shape{height, width, channels})
	for i := range pixels.Len() {
		pixels.Bytes()[i] = byte(i/channels/width*80/height + i/channels%width*80/width + i%channels*40)
	}
	return pixels
}

func largestDifference(a, b []byte) (most int) {
	for i := range a {
		most = max(most, int(a[i])-int(b[i]), int(b[i])-int(a[i]))
	}
	return most
}

func TestPNGRoundTrips(t *testing.T) {
	h := optest.New(t, image.Register)
	for channels := 1; channels <= 4; channels++ {
		wide := tensor.Zeros(tensor.Uint16, tensor.Shape{5, 7, channels})
		copy(wide.Bytes(), noise(2*wide.Len()).Bytes())
		for _, pixels := range (ts{noise(5, 7, channels), wide}) {
			h.Check(optest.Case{Op: "DecodePng", Attrs: attrs{"dtype": pixels.DType()}, In: h.Do("EncodePng", nil, pixels), Want: ts{pixels}})
		}
	}
	batch := noise(2, 3, 4, 3)
	second := h.Do("EncodePng", attrs{"compression": 9}, batch)[0].Row(1)
	red := h.Do("EncodePng", nil, tensor.Of([]uint8{255, 0, 0}, 1, 1, 3))
	h.Check([]optest.Case{
		{Op: "DecodeImage", In: ts{second}, Want: ts{batch.Row(1)}},
		{Op: "DecodePng", Attrs: attrs{"channels": 1}, In: red, Want: ts{tensor.Of([]uint8{76}, 1, 1, 1)}},
		{Op: "DecodeImage", Attrs: attrs{"channels": 4, "dtype": tensor.Float32}, In: red, Want: ts{tensor.Of([]float32{1, 0, 0, 1}, 1, 1, 4)}},
		{Op: "DecodeBmp", In: red, Code: invalid},
		{Op: "EncodePng", In: ts{noise(1, 1, 5)}, Code: invalid},
	}...)
}

func TestJPEGRoundTrips(t *testing.T) {
	h := optest.New(t, image.Register)
	for _, a := range []attrs{nil, {"progressive": true}, {"optimize_size": true}, {"chroma_downsampling": false}, {"xmp_metadata": "<x/>"}} {
		for _, pixels := range (ts{ramp(35, 50, 1), ramp(35, 50, 3)}) {
			file := h.Do("EncodeJpeg", a, pixels)
			if _, err := gojpeg.Decode(strings.NewReader(text(file))); err != nil {
				t.Errorf("%v: image/jpeg refuses the file: %v", a, err)
			}
			for _, method := range []string{"INTEGER_FAST", "INTEGER_ACCURATE"} {
				if most := largestDifference(pixels.Bytes(), h.Do("DecodeJpeg", attrs{"dct_method": method}, file...)[0].Bytes()); most > 5 {
					t.Errorf("%v, %s: a sample is off by %d", a, method, most)
				}
			}
		}
	}
	flat := func(side int) ts { return ts{tensor.Of(bytes.Repeat([]byte{90}, side*side), side, side, 1)} }
	file := h.Do("EncodeJpegVariableQuality", nil, flat(16)[0], tensor.Scalar[int32](100))
	h.Check([]optest.Case{
		{Op: "ExtractJpegShape", In: file, Want: ts{tensor.Vector[int32](16, 16, 1)}},
		{Op: "DecodeJpeg", Attrs: attrs{"ratio": 2}, In: file, Want: flat(8)},
		{Op: "DecodeJpeg", Attrs: attrs{"ratio": 4}, In: file, Want: flat(4)},
		{Op: "DecodeJpeg", Attrs: attrs{"ratio": 8}, In: file, Want: flat(2)},
		{Op: "DecodeAndCropJpeg", In: ts{file[0], tensor.Vector[int32](9, 3, 7, 7)}, Want: flat(7)},
		{Op: "DecodeAndCropJpeg", In: ts{file[0], tensor.Vector[int32](10, 3, 7, 7)}, Code: invalid},
		{Op: "EncodeJpeg", Attrs: attrs{"quality": 101}, In: flat(1), Code: invalid},
	}...)
}

// animation is a red pixel and a blue one, and then a frame that turns the second red.
func animation() string {
	colors := color.Palette{color.RGBA{R: 255, A: 255}, color.RGBA{B: 255, A: 255}}
	first, second := goimage.NewPaletted(goimage.Rect(0, 0, 2, 1), colors), goimage.NewPaletted(goimage.Rect(1, 0, 2, 1), colors)
	first.Pix[1] = 1
	var file strings.Builder
	return must(&file, gif.EncodeAll(&file, &gif.GIF{Image: []*goimage.Paletted{first, second}, Delay: []int{0, 0}})).String()
}

// bitmap is one column of two pixels, stored from the bottom up.
func bitmap() string {
	header := make([]byte, 54)
	header[0], header[1], header[10], header[18], header[22], header[28] = 'B', 'M', 54, 1, 2, 24
	return string(append(header, 1, 2, 3, 0, 4, 5, 6, 0))
}

func TestGIFAndBMP(t *testing.T) {
	frames := tensor.Of([]uint8{255, 0, 0, 0, 0, 255, 255, 0, 0, 255, 0, 0}, 2, 1, 2, 3)
	animated := ts{tensor.Scalar(animation())}
	optest.New(t, image.Register).Check([]optest.Case{
		{Op: "DecodeGif", In: animated, Want: ts{frames}},
		{Op: "DecodeImage", Attrs: attrs{"expand_animations": false}, In: animated, Want: ts{frames.Row(0)}},
		{Op: "DecodePng", In: animated, Code: invalid},
		{Op: "DecodeBmp", In: ts{tensor.Scalar(bitmap())}, Want: ts{tensor.Of([]uint8{6, 5, 4, 3, 2, 1}, 2, 1, 3)}},
		{Op: "DecodeImage", In: ts{tensor.Scalar("text")}, Code: invalid},
	}...)
}

func TestDecodersKeepToTheMemoryLimit(t *testing.T) {
	h := optest.New(t, image.Register)
	files := []ts{h.Do("EncodePng", nil, ramp(64, 64, 3)), h.Do("EncodeJpeg", nil, ramp(64, 64, 3)), {tensor.Scalar(animation())}}
	h.Limits[limits.Memory] = 4096
	for _, file := range files {
		h.Check(optest.Case{Op: "DecodeImage", In: file, Code: status.ResourceExhausted})
	}
}

func FuzzDecode(f *testing.F) {
	h := optest.New(f, image.Register)
	for _, file := range []string{
		animation(), bitmap(), text(h.Do("EncodePng", nil, noise(3, 3, 3))),
		text(h.Do("EncodeJpeg", attrs{"optimize_size": true}, noise(17, 9, 3))), text(h.Do("EncodeJpeg", attrs{"progressive": true}, noise(9, 17, 3))),
	} {
		f.Add(file, uint8(0))
		f.Add(file[:len(file)*7/8], uint8(5))
	}
	h.Limits[limits.Memory] = 1 << 18
	f.Fuzz(func(t *testing.T, file string, options uint8) {
		_, err := h.Try("DecodeImage", nil, tensor.Scalar(file))
		_, jpegErr := h.Try("DecodeJpeg", attrs{"ratio": 1 << (options & 3), "try_recover_truncated": options&4 != 0, "acceptable_fraction": float32(0)}, tensor.Scalar(file))
		if err = errors.Join(err, jpegErr); errors.Is(err, status.ErrPanic) {
			t.Fatal(err)
		}
	})
}

func BenchmarkDecodeJpeg(b *testing.B) {
	h := optest.New(b, image.Register)
	pixels := ramp(480, 640, 3)
	for i, grain := range noise(pixels.Len()).Bytes() {
		pixels.Bytes()[i] += grain / 16
	}
	h.Bench(b, "DecodeJpeg", nil, h.Do("EncodeJpeg", attrs{"quality": 90}, pixels)...)
}
