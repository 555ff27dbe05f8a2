package tensorio

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"math"
	"strconv"
	"strings"

	"golang.org/x/image/draw"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	pngSignature  = "\x89PNG\r\n\x1a\n"
	jpegSignature = "\xff\xd8"
)

// Scale is the values that black and white take in each of red, green, blue and alpha.
// The zero Scale is 0 to 1 for floating-point inputs, and 0 to 255 for integers.
type Scale struct{ black, white [4]float64 }

func uniformScale(black, white float64) Scale {
	return Scale{[4]float64{black, black, black, black}, [4]float64{white, white, white, white}}
}

// ParseScale reads a range such as -1..1, or "imagenet" for that data set's means and deviations.
func ParseScale(text string) (Scale, error) {
	if text == "imagenet" {
		scale := uniformScale(0, 1)
		deviations := [...]float64{0.229, 0.224, 0.225}
		for c, mean := range [...]float64{0.485, 0.456, 0.406} {
			scale.black[c], scale.white[c] = -mean/deviations[c], (1-mean)/deviations[c]
		}
		return scale, nil
	}
	from, to, _ := strings.Cut(text, "..")
	black, blackErr := strconv.ParseFloat(from, 64)
	white, whiteErr := strconv.ParseFloat(to, 64)
	if span := white - black; blackErr != nil || whiteErr != nil || span == 0 || math.IsNaN(span) || math.IsInf(span, 0) {
		return Scale{}, fmt.Errorf("want a range from black to white, such as 0..1, 0..255 or -1..1, or imagenet")
	}
	return uniformScale(black, white), nil
}

func isImage(data []byte) bool {
	return bytes.HasPrefix(data, []byte(pngSignature)) || bytes.HasPrefix(data, []byte(jpegSignature))
}

// layout is how an input arranges one image.
type layout struct {
	height, width, channels int
	planar                  bool // a whole channel comes before the next
	shape                   tensor.Shape
}

// findLayout matches an input's shape to the usual arrangements. Unknown sizes are the image's own.
func findLayout(want tensor.Partial, size image.Point) (layout, error) {
	dims := want.Dims
	if !want.Ranked {
		dims = tensor.UnknownDims(4)
	}
	arrangements := map[int][]string{1: {"F"}, 2: {"NF", "HW"}, 3: {"HWC", "NHW", "CHW"}, 4: {"NHWC", "NCHW"}}
	for _, axes := range arrangements[len(dims)] {
		if axes == "HW" && dims[0] < 0 && dims[1] >= 0 {
			continue // a batch of feature vectors
		}
		if l, ok := arrange(axes, dims, size); ok {
			return l, nil
		}
	}
	return layout{}, status.Invalidf("an image does not fit an input of shape %v", want)
}

// arrange tries one naming of the axes, in which F is a square image, flattened.
func arrange(axes string, dims tensor.Shape, size image.Point) (l layout, ok bool) {
	l = layout{channels: 1, planar: strings.HasSuffix(axes, "CHW"), shape: dims.Clone()}
	own := map[rune]int{'N': 1, 'H': size.Y, 'W': size.X, 'C': 3}
	for i, axis := range axes {
		if dims[i] < 0 {
			l.shape[i] = own[axis]
		}
		switch n := l.shape[i]; axis {
		case 'N':
			ok = n == 1
		case 'H':
			l.height, ok = n, n > 0
		case 'W':
			l.width, ok = n, n > 0
		case 'C':
			l.channels, ok = n, n == 1 || n == 3 || n == 4
		case 'F':
			if l.width = int(math.Sqrt(float64(n))); l.width*l.width != n {
				l.channels, l.width = 3, int(math.Sqrt(float64(n/3)))
			}
			l.height, ok = l.width, n > 0 && l.width*l.width*l.channels == n
		}
		if !ok {
			break
		}
	}
	return l, ok
}

// checkPixels bounds an image, before and after resizing.
func checkPixels(width, height int, bounds limits.Set) error {
	const workingBytes = 24 // of a pixel: as decoded, upright, and in the tensor
	pixels := tensor.MulDims(width, height)
	if pixels == 0 {
		return status.Invalidf("an image of %dx%d has no pixels", width, height)
	}
	if err := bounds.Check(limits.ImagePixels, pixels, fmt.Sprintf("an image of %dx%d", width, height)); err != nil {
		return err
	}
	return limits.Reserve(tensor.MulDims(pixels, workingBytes))
}

// decodeImage turns a picture upright and gives it the input's size, channels and type.
func decodeImage(data []byte, spec Spec, options Options) (*tensor.Tensor, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, status.Invalidf("not a readable PNG or JPEG image: %w", err)
	}
	if err := checkPixels(config.Width, config.Height, options.Limits); err != nil {
		return nil, err
	}
	turn := findOrientation(data)
	l, err := findLayout(spec.Shape, turn.size(config.Width, config.Height))
	if err != nil {
		return nil, err
	}
	if err := checkPixels(l.width, l.height, options.Limits); err != nil {
		return nil, err
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, status.Invalidf("the image is damaged or cut short: %w", err)
	}
	colors, alpha, alphaOnly := separate(picture, turn)
	if alphaOnly && l.channels != 4 {
		return nil, status.Invalidf("the picture lies wholly in its transparency, which the input lacks; save it on a background")
	}
	colors = resize(colors, l, image.NewRGBA64)
	if l.channels == 4 {
		alpha = resize(alpha, l, image.NewGray16)
	}
	scale := options.Scale
	if scale == (Scale{}) {
		if scale = uniformScale(0, 255); spec.DType.IsFloat() {
			scale = uniformScale(0, 1)
		}
	}
	return pixelTensor(colors, alpha, l, scale, !spec.DType.IsFloat())
}

// separate returns the upright picture's colours and its alpha, which like
// TensorFlow's decoders it does not apply, and whether only the alpha varies.
func separate(picture image.Image, turn orientation) (colors *image.RGBA64, alpha *image.Gray16, alphaOnly bool) {
	bounds := picture.Bounds()
	upright := image.Rectangle{Max: turn.size(bounds.Dx(), bounds.Dy())}
	colors, alpha = image.NewRGBA64(upright), image.NewGray16(upright)
	first := straight(picture.At(bounds.Min.X, bounds.Min.Y))
	var colorVaries, alphaVaries bool
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			c, at := straight(picture.At(bounds.Min.X+x, bounds.Min.Y+y)), turn.place(x, y, upright.Max)
			colors.SetRGBA64(at.X, at.Y, color.RGBA64{R: c.R, G: c.G, B: c.B, A: math.MaxUint16})
			alpha.SetGray16(at.X, at.Y, color.Gray16{Y: c.A})
			colorVaries = colorVaries || c.R != first.R || c.G != first.G || c.B != first.B
			alphaVaries = alphaVaries || c.A != first.A
		}
	}
	return colors, alpha, alphaVaries && !colorVaries
}

// straight avoids the round trip through premultiplied alpha, which loses the colour of faint pixels.
func straight(c color.Color) color.NRGBA64 {
	if c, ok := c.(color.NRGBA); ok {
		const widen = 0x101
		return color.NRGBA64{R: widen * uint16(c.R), G: widen * uint16(c.G), B: widen * uint16(c.B), A: widen * uint16(c.A)}
	}
	return color.NRGBA64Model.Convert(c).(color.NRGBA64)
}

func resize[I draw.Image](source I, l layout, newImage func(image.Rectangle) I) I {
	bounds := image.Rect(0, 0, l.width, l.height)
	if source.Bounds() == bounds {
		return source
	}
	resized := newImage(bounds)
	draw.BiLinear.Scale(resized, bounds, source, source.Bounds(), draw.Src, nil)
	return resized
}

func pixelTensor(colors *image.RGBA64, alpha *image.Gray16, l layout, scale Scale, whole bool) (*tensor.Tensor, error) {
	t, err := tensor.New(tensor.Float32, l.shape)
	if err != nil {
		return nil, err
	}
	values := tensor.Data[float32](t)
	pixelStride, channelStride := l.channels, 1
	if l.planar {
		pixelStride, channelStride = 1, l.width*l.height
	}
	for i := range l.width * l.height {
		x, y := i%l.width, i/l.width
		c := colors.RGBA64At(x, y)
		samples := [4]uint16{c.R, c.G, c.B}
		switch l.channels {
		case 1:
			samples[0] = color.Gray16Model.Convert(c).(color.Gray16).Y
		case 4:
			samples[3] = alpha.Gray16At(x, y).Y
		}
		for channel, sample := range samples[:l.channels] {
			v := scale.black[channel] + (scale.white[channel]-scale.black[channel])*float64(sample)/math.MaxUint16
			if whole {
				v = math.Round(v)
			}
			values[i*pixelStride+channel*channelStride] = float32(v)
		}
	}
	return t, nil
}
