package image

import (
	"bytes"
	"errors"
	"fmt"
	goimage "image"
	"image/gif"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// countFrames walks a GIF's blocks, so that its size is known before any is decompressed.
func countFrames(data []byte) (frames int) {
	const extension, frame, screenSize, frameSize = 0x21, 0x2c, 13, 10
	paletteSize := func(flags byte) int { return int(flags>>7) * 3 << (flags&7 + 1) }
	for at := screenSize + paletteSize(data[10]); at < len(data); at++ {
		switch {
		case data[at] == extension:
			at += 2
		case data[at] == frame && at+frameSize < len(data):
			at += frameSize + paletteSize(data[at+frameSize-1]) + 1
			frames++
		default:
			return frames
		}
		for at < len(data) && data[at] != 0 {
			at += 1 + int(data[at])
		}
	}
	return frames
}

func decodeGIF(c *kernel.Context, data []byte) error {
	if channels := wantedChannels(c.Node); channels != 0 && channels != 3 {
		return fmt.Errorf("it cannot give %d channels", channels)
	}
	screen, err := gif.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return err
	}
	count, dims := countFrames(data), []int{screen.Height, screen.Width, 3}
	switch {
	case c.Op == "DecodeGif" || c.Attr.Bool("expand_animations"):
		dims = append([]int{count}, dims...)
	case c.Op == "DecodeImage":
		count = 1
	case count > 1:
		return fmt.Errorf("it has %d frames, which only DecodeGif and DecodeImage can give", count)
	}
	const frameOverhead = 8 << 10 // mostly its palette
	area := tensor.MulDims(screen.Height, screen.Width)
	if err := admitImage(c, tensor.MulDims(count, area), tensor.MulDims(count, tensor.AddDims(area, frameOverhead))); err != nil {
		return err
	}
	return byteImage(c, func(pixels []byte) error {
		frames, err := readFrames(data, count)
		if err != nil {
			return err
		}
		size := len(pixels) / count
		clear(pixels[:size])
		for i, frame := range frames {
			copy(pixels[i*size:][:size], pixels[max(i-1, 0)*size:]) // TensorFlow ignores how a frame asks to be disposed of
			paintFrame(pixels[i*size:], screen.Width, frame)
		}
		return nil
	}, dims...)
}

// readFrames decompresses the first frame, or all of them.
func readFrames(data []byte, count int) ([]*goimage.Paletted, error) {
	if count == 1 {
		first, err := gif.Decode(bytes.NewReader(data))
		frame, _ := first.(*goimage.Paletted)
		return []*goimage.Paletted{frame}, err
	}
	all, err := gif.DecodeAll(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if len(all.Image) != count {
		return nil, errors.New("its blocks are malformed")
	}
	return all.Image, nil
}

// paintFrame draws a frame's opaque pixels on an RGB canvas.
func paintFrame(canvas []byte, width int, frame *goimage.Paletted) {
	colors := paletteOf(frame)
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		for x := frame.Rect.Min.X; x < frame.Rect.Max.X; x++ {
			if color := &colors[frame.Pix[frame.PixOffset(x, y)]]; color[3] != 0 {
				copy(canvas[3*(y*width+x):], color[:3])
			}
		}
	}
}
