package tensorio

import (
	"image"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// FromImage fits a decoded picture to an input, with values that run from black to white.
func FromImage(picture image.Image, spec Spec, black, white float64) (*tensor.Tensor, error) {
	if picture == nil || picture.Bounds().Empty() || black == white {
		return nil, status.Invalidf("there must be a picture with pixels, and different values for black and white")
	}
	size := picture.Bounds().Size()
	l, err := findLayout(spec.Shape, size)
	for _, sides := range []image.Point{size, {l.width, l.height}} {
		if err == nil {
			err = checkPixels(sides.X, sides.Y, limits.Set{})
		}
	}
	if err != nil {
		return nil, err
	}
	colors, alpha, _ := separate(picture, orientation{})
	if l.channels == 4 {
		alpha = resize(alpha, l, image.NewGray16)
	}
	pixels, err := pixelTensor(resize(colors, l, image.NewRGBA64), alpha, l, uniformScale(black, white), !spec.DType.IsFloat())
	if err != nil {
		return nil, err
	}
	return fit(pixels, spec)
}
