package grad

func signalRules(t table) {
	for i, suffix := range []string{"", "2D", "3D"} {
		axes := i + 1
		points := func(v val) val { return v.shape().from(-axes).product().castLike(v) }
		adjointFFT := func(_ *call, g val) val { return g.apply("IFFT" + suffix).mul(points(g)) }
		t.each("FFT"+suffix, shapesOnly, adjointFFT)
		t.each("IFFT"+suffix, shapesOnly, func(_ *call, g val) val { return g.apply("FFT" + suffix).div(points(g)) })
		t.each("RFFT"+suffix, in1, func(c *call, g val) val {
			spectrum := g.resized(c.join(g.shape().span(0, -axes), c.in(1)))
			return adjointFFT(c, spectrum).part("Real").resized(c.in(0).shape())
		})
		t.each("IRFFT"+suffix, in1, func(c *call, g val) val {
			spectrum := c.sibling("RFFT"+suffix, g.div(points(g)), c.in(1))
			// Every bin but the first and the middle stands for its mirror image too.
			twice := spectrum.dim(-1).upTo().times(2)
			single := twice.isZero().apply("LogicalOr", twice.equal(c.in(1).at(-1)))
			return spectrum.mul(spectrum.number(2).oneWhere(single)).resized(c.in(0).shape())
		})
	}
}

// resized crops v, or pads it with zeros, at the end of each axis.
func (v val) resized(shape val) val {
	if v.hasShape(shape) {
		return v
	}
	origin := shape.zerosLike()
	return v.apply("Slice", origin, shape.apply("Minimum", v.shape())).padTo(shape, origin)
}
