package grad

import "github.com/runnel-ml/runnel/internal/tensor"

// imageSize returns the height and width of a batch of images.
func (v val) imageSize() val { return v.shape().span(1, 3) }

// resizeBack is the partial that takes g to the size of the first input.
func resizeBack(op string) partial {
	return func(c *call, g val) val { return c.sibling(op, g, c.in(0).imageSize()) }
}

func imageRules(t table) {
	for _, op := range []string{"ResizeBilinear", "ResizeBicubic"} {
		t.each(op, in0, func(c *call, g val) val { return c.sibling(op+"Grad", g, c.in(0).widened()).castLike(c.in(0)) })
		t.each(op+"Grad", shapesOnly, resizeBack(op), flat(1))
	}
	t.each("ResizeNearestNeighbor", shapesOnly, resizeBack("ResizeNearestNeighborGrad"))
	t.each("ResizeNearestNeighborGrad", shapesOnly, resizeBack("ResizeNearestNeighbor"))
	t.each("ScaleAndTranslate", inputs, func(c *call, g val) val {
		return c.sibling("ScaleAndTranslateGrad", g, c.in(0).castLike(g), c.in(2), c.in(3)).castLike(c.in(0))
	})
	t.each("ScaleAndTranslateGrad", in2|in3, func(c *call, g val) val {
		return c.sibling("ScaleAndTranslate", g, c.in(0).imageSize(), c.in(2), c.in(3))
	}, flat(1))
	cropRules(t)
	colorRules(t)
}

func cropRules(t table) {
	toBoxes := func(c *call, g, images val) val {
		if c.Node.Attr.String("method") == "nearest" {
			return c.in(1).zerosLike()
		}
		return c.op("CropAndResizeGradBoxes", g, images, c.in(1), c.in(2))
	}
	t.each("CropAndResize", inputs,
		func(c *call, g val) val {
			a := attrs{"T": tensor.Float32, "method": c.Node.Attr.Value("method")}
			return c.opWith("CropAndResizeGradImage", a, g, c.in(1), c.in(2), c.in(0).shape()).castLike(c.in(0))
		},
		func(c *call, g val) val { return toBoxes(c, g, c.in(0)) })
	t.each("CropAndResizeGradImage", inputs,
		func(c *call, g val) val { return c.sibling("CropAndResize", g, c.in(1), c.in(2), c.in(0).imageSize()) },
		func(c *call, g val) val { return toBoxes(c, c.in(0), g) })
	t.restate("CropAndResizeGradBoxes", func(c *call, in []val) []val {
		arguments := []val{in[1], in[2], in[3], in[0].imageSize()}
		gradients := c.pullBack(arguments, []bool{false, true, false, false}, []Gradient{{Values: in[0].Value}}, func(in []val) []val {
			images, corners, size := in[0].cast(tensor.Float32).gather(in[2]), in[1].split(1, 4), in[3]
			rows := images.einsum("nih,nhwc->niwc", samplingWeights(corners[0], corners[2], images.dim(1), size.at(0)), images)
			return []val{images.einsum("njw,niwc->nijc", samplingWeights(corners[1], corners[3], images.dim(2), size.at(1)), rows)}
		})
		return []val{c.wrap(gradients[1].Dense(c.b))}
	})
}

// samplingWeights returns [box, sample, pixel]: the linear interpolation of evenly spaced
// samples between two fractions of an axis. A lone sample lies half way.
func samplingWeights(from, to, pixels, samples val) val {
	last, gaps := pixels.plus(-1).castLike(from), samples.plus(-1).castLike(from)
	step := to.sub(from).mul(last).divNoNaN(gaps)
	places := gaps.isZero().choose(from.add(to).times(0.5).mul(last), from.mul(last).add(step.mul(samples.upTo().castLike(from))))
	pixel := func(rounding string) val {
		return places.apply(rounding).cast(tensor.Int32).apply("OneHot", pixels, from.number(1), from.number(0))
	}
	below, fraction := pixel("Floor"), places.sub(places.apply("Floor")).expand(-1)
	outside := places.less(from.number(0)).apply("LogicalOr", last.less(places))
	return below.add(pixel("Ceil").sub(below).mul(fraction)).zeroWhere(outside.expand(-1))
}

func colorRules(t table) {
	t.restate("RGBToHSV", func(c *call, in []val) []val {
		rgb := in[0].unpack(-1, 3)
		r, g, b := rgb[0], rgb[1], rgb[2]
		value := r.apply("Maximum", g).apply("Maximum", b)
		chroma := value.sub(r.apply("Minimum", g).apply("Minimum", b))
		// The hue lacks the offset of its sector, which has no slope.
		hue := r.equal(value).choose(g.sub(b), g.equal(value).choose(b.sub(r), r.sub(g))).divNoNaN(chroma.times(6))
		saturation := chroma.divNoNaN(value).onlyWhere(value.number(0).less(value))
		return []val{c.pack(-1, hue, saturation, value)}
	})
	t.restate("HSVToRGB", func(c *call, in []val) []val {
		hsv := in[0].unpack(-1, 3)
		distance := func(sector float64) val { return hsv[0].times(6).plus(-sector).apply("Abs") }
		pure := c.pack(-1, distance(3).plus(-1), distance(2).neg().plus(2), distance(4).neg().plus(2))
		pure = pure.apply("ClipByValue", pure.number(0), pure.number(1))
		return []val{pure.plus(-1).mul(hsv[1].expand(-1)).plus(1).mul(hsv[2].expand(-1))}
	})
	t.restate("AdjustContrastv2", func(c *call, in []val) []val {
		mean := in[0].reduce("Mean", c.vector(-3, -2))
		return []val{in[0].sub(mean).mul(in[1].castLike(mean)).add(mean)}
	})
}
