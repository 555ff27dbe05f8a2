package image

import (
	"encoding/binary"
	goimage "image"
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func boxOps() []kernel.Op {
	return []kernel.Op{
		{Name: "DrawBoundingBoxes", Shape: drawShape, Run: drawBoxes},
		{Name: "DrawBoundingBoxesV2", Shape: drawShape, Run: drawBoxes},
		{Name: "SampleDistortedBoundingBox", Shape: distortedShape, Run: sampleDistorted},
		{Name: "SampleDistortedBoundingBoxV2", Shape: distortedShape, Run: sampleDistorted},
		{Name: "StatelessSampleDistortedBoundingBox", Shape: distortedShape, Run: sampleDistorted},
	}
}

func drawShape(s *kernel.Shapes) {
	dims := s.Rank(0, 4)
	s.Want(1, dims[0], tensor.Unknown, 4)
	if depth := dims[3]; depth == 0 || depth == 2 || depth > 4 {
		s.Fail("the images must have 1, 3 or 4 channels, not %d", depth)
	}
	if s.NumInputs() > 2 {
		if depth := s.Rank(2, 2)[1]; depth >= 0 && depth < dims[3] {
			s.Fail("the colors have %d channels, but the images have %d", depth, dims[3])
		}
	}
	s.Set(0, dims...)
}

// boxColors returns the colours that boxes take in turn, and the number of values in each.
func boxColors(c *kernel.Context) (colors []float32, stride int) {
	switch {
	case len(c.Inputs) > 2 && c.In(2).Len() > 0:
		return kernel.In[float32](c, 2), c.In(2).Dim(1)
	case c.In(0).Dim(3) == 1:
		return []float32{1}, 1
	}
	return []float32{
		1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
		0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1, 0, 1, 1,
	}, 4
}

// scaleBox turns a box's relative coordinates into pixels.
func scaleBox(box []float32, height, width int) goimage.Rectangle {
	corner := func(y, x float32) goimage.Point {
		return goimage.Pt(truncate(x*float32(width)), truncate(y*float32(height)))
	}
	return goimage.Rectangle{Min: corner(box[0], box[1]), Max: corner(box[2], box[3])}
}

func drawBoxes(c *kernel.Context) error {
	l, boxes, count := layoutOf(c.In(0).Shape()), kernel.In[float32](c, 1), c.In(1).Dim(1)
	colors, stride := boxColors(c)
	return floatOutput(c, func(out []float32) error {
		readFloats(out, c.In(0), 0)
		for i := 0; i < len(boxes)/4 && len(out) > 0 && !c.Team.Cancelled(); i++ {
			r, color := scaleBox(boxes[4*i:], l.height-1, l.width-1), colors[i%count*stride%len(colors):][:l.depth]
			if r.Dx() < 0 || r.Dy() < 0 {
				continue
			}
			paint := func(top, left, bottom, right int) {
				for y := max(top, 0); y <= min(bottom, l.height-1); y++ {
					for x := max(left, 0); x <= min(right, l.width-1); x++ {
						copy(out[l.at(i/count, y, x):], color)
					}
				}
			}
			paint(r.Min.Y, r.Min.X, r.Min.Y, r.Max.X)
			paint(r.Max.Y, r.Min.X, r.Max.Y, r.Max.X)
			paint(r.Min.Y, r.Min.X, r.Max.Y, r.Min.X)
			paint(r.Min.Y, r.Max.X, r.Max.Y, r.Max.X)
		}
		return nil
	})
}

func distortedShape(s *kernel.Shapes) {
	s.Want(0, 3)
	s.Want(1, tensor.Unknown, tensor.Unknown, 4)
	if s.NumInputs() > 2 {
		s.Scalars(2)
	}
	if s.NumInputs() > 3 {
		s.Want(3, 2)
	}
	if aspects := s.Attr.Floats("aspect_ratio_range"); len(aspects) != 2 || !(slices.Min(aspects) > 0) {
		s.Fail("aspect_ratio_range must be two positive numbers, not %v", aspects)
	}
	if areas := s.Attr.Floats("area_range"); len(areas) != 2 || !(slices.Min(areas) > 0) || slices.Max(areas) > 1 {
		s.Fail("area_range must be two numbers in (0, 1], not %v", areas)
	}
	if attempts := s.Attr.Int("max_attempts"); attempts <= 0 {
		s.Fail("max_attempts must be positive, but is %d", attempts)
	}
	s.Set(0, 3)
	s.Set(1, 3)
	s.Set(2, 1, 1, 4)
}

// objectsOf returns the boxes of which a crop must cover one.
func objectsOf(c *kernel.Context, whole goimage.Rectangle) (objects []goimage.Rectangle, err error) {
	for box := range slices.Chunk(kernel.In[float32](c, 1), 4) {
		if !(slices.Min(box) >= 0 && slices.Max(box) <= 1) {
			return nil, status.Invalidf("box %v has a coordinate outside [0, 1]", box)
		}
		objects = append(objects, scaleBox(box, whole.Dy(), whole.Dx()))
	}
	switch {
	case objects != nil:
		return objects, nil
	case c.Attr.Bool("use_image_if_no_bounding_boxes"):
		return []goimage.Rectangle{whole}, nil
	}
	return nil, status.Invalidf("there are no bounding boxes, and use_image_if_no_bounding_boxes is false")
}

func areaOf(r goimage.Rectangle) float32 { return float32(int64(r.Dx()) * int64(r.Dy())) }

func sampleDistorted(c *kernel.Context) error {
	size, coverage := c.Ints(0), c.Attr.Float("min_object_covered")
	if len(c.Inputs) > 2 {
		coverage = scalar(c, 2)
	}
	if min(size[0], size[1]) < 0 || max(size[0], size[1]) >= math.MaxInt32 || !(coverage >= 0) {
		return status.Invalidf("image_size %v or min_object_covered %v is out of range", size, coverage)
	}
	whole := goimage.Rect(0, 0, size[1], size[0])
	objects, err := objectsOf(c, whole)
	if err != nil {
		return err
	}
	const drawsPerAttempt = 4
	var stream philox.Generator
	attempts := c.Attr.Int("max_attempts")
	if c.Stateful() {
		stream, err = philox.ReserveWords(c, drawsPerAttempt*uint64(attempts))
	} else {
		stream, err = philox.FromSeed(c.In(3))
	}
	random, chosen := stream.Sampler(), whole
	aspects, areas := c.Attr.Floats("aspect_ratio_range"), c.Attr.Floats("area_range")
	for ; attempts > 0 && err == nil; attempts, err = attempts-1, c.Interrupted() {
		crop := randomCrop(&random, whole.Max, float32(random.Float32()*(aspects[1]-aspects[0]))+aspects[0], areas)
		if !crop.Empty() && slices.ContainsFunc(objects, func(object goimage.Rectangle) bool {
			return areaOf(object) >= 1 && areaOf(crop.Intersect(object))/areaOf(object) >= coverage
		}) {
			chosen = crop
			break
		}
	}
	storeInts(c.Out(0), chosen.Min.Y, chosen.Min.X, 0)
	storeInts(c.Out(1), chosen.Dy(), chosen.Dx(), -1)
	box := kernel.Out[float32](c, 2)
	for i, edge := range []int{chosen.Min.Y, chosen.Min.X, chosen.Max.Y, chosen.Max.X} {
		box[i] = float32(edge) / float32(size[i%2])
	}
	return err
}

// storeInts fills a tensor of any integer type.
func storeInts(t *tensor.Tensor, values ...int) {
	var word [8]byte
	size := t.DType().Size()
	for i, value := range values {
		binary.LittleEndian.PutUint64(word[:], uint64(value))
		copy(t.Bytes()[i*size:], word[:size])
	}
}

// randomCrop draws a rectangle with an aspect ratio and a share of the image's area in a range.
// It is empty if rounding leaves none. The draws and their order are TensorFlow's.
func randomCrop(random *philox.Sampler, image goimage.Point, aspect float32, shares []float32) goimage.Rectangle {
	if image.X == 0 || image.Y == 0 || shares[0] > shares[1] {
		return goimage.Rectangle{}
	}
	least, most := shares[0]*float32(image.X)*float32(image.Y), shares[1]*float32(image.X)*float32(image.Y)
	heightFor := func(area float32) int { return roundEven(float32(math.Sqrt(float64(area / aspect)))) }
	shaped := func(height int) goimage.Rectangle {
		return goimage.Rectangle{Max: goimage.Pt(roundEven(float32(height)*aspect), height)}
	}
	tallest := heightFor(most)
	if shaped(tallest).Dx() > image.X {
		if tallest = int((float64(image.X) + 0.5 - 1e-7) / float64(aspect)); shaped(tallest).Dx() > image.X {
			tallest--
		}
	}
	tallest = min(tallest, image.Y)
	height := min(heightFor(least), tallest)
	if height < tallest {
		height += int(random.Uniform(uint32(tallest - height + 1)))
	}
	if areaOf(shaped(height)) < least {
		height++
	}
	if areaOf(shaped(height)) > most {
		height--
	}
	crop := shaped(height)
	slack := image.Sub(crop.Max)
	if crop.Empty() || areaOf(crop) < least || areaOf(crop) > most || slack.X < 0 || slack.Y < 0 {
		return goimage.Rectangle{}
	}
	for _, room := range []*int{&slack.Y, &slack.X} {
		if *room > 0 {
			*room = int(random.Uniform(uint32(*room)))
		}
	}
	return crop.Add(slack)
}
