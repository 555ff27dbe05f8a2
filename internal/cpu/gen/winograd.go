package main

// F(4,3) interpolates at 0, ±near, ±far and infinity. These points lose about a
// quarter as much precision as ±1 and ±2, and their powers are exact in binary.
const near, far = 0.625, 1.5

// A transform maps a line of a tile to a new line. It is applied down the columns
// and then along the rows.
type transform struct {
	name    string
	in, out int
	line    func(b *builder, x []vec) []vec
	output  bool // ends with the epilogue
}

func writeWinograd(f *file) {
	for _, t := range []transform{
		{"Filter2", 3, 4, filter2, false},
		{"Input2", 4, 4, input2, false},
		{"Output2", 4, 2, output2, true},
		{"Filter4", 3, 6, filter4, false},
		{"Input4", 6, 6, input4, false},
		{"Output4", 6, 4, output4, true},
	} {
		f.kernel("winograd"+t.name, slot("Winograd", "winograd"+t.name), "winogradArgs", t.kernel)
	}
	f.table("Winograd", "winogradKernels")
}

func (t transform) kernel(b *builder) {
	b.prepareSweep("channels")
	temp := b.get("temp")
	between := func(y, x int) mem { return at(temp, (y*t.in+x)*b.vectorBytes()) }
	pointer := func(table string, i int) *reg { return b.load(b.arg(table).plus(8 * i)) }
	b.sweep("channels", 1, func(s span) {
		line := make([]vec, t.in)
		for x := range t.in {
			for y := range line {
				line[y] = b.read(s, pointer("src", y*t.in+x))
			}
			for y, v := range t.line(b, line) {
				b.emit(instr{op: opVStore, src: v, mem: between(y, x)})
			}
		}
		for y := range t.out {
			for x := range line {
				line[x] = b.readAt(between(y, x))
			}
			result := t.line(b, line)
			if t.output {
				finishLine(b, s, result, func(x int) *reg { return pointer("addend", y*t.out+x) })
			}
			for x, v := range result {
				b.write(s, pointer("dst", y*t.out+x), v)
			}
		}
	})
}

func finishLine(b *builder, s span, line []vec, addend func(x int) *reg) {
	b.ifSet("bias", func(pointer *reg) {
		bias := b.read(s, pointer)
		for _, v := range line {
			b.into(v, opVAdd, 0, v, bias)
		}
	})
	b.ifSet("addend", func(*reg) {
		for x, v := range line {
			b.into(v, opVAdd, 0, v, b.read(s, addend(x)))
		}
	})
	b.clampIfAsked(line...)
}

func filter2(b *builder, g []vec) []vec {
	half := b.float(0.5)
	even := b.mul(b.add(g[0], g[2]), half)
	return []vec{g[0], b.fma(g[1], half, even), b.fnma(g[1], half, even), g[2]}
}

func input2(b *builder, d []vec) []vec {
	return []vec{b.sub(d[0], d[2]), b.add(d[2], d[1]), b.sub(d[2], d[1]), b.sub(d[3], d[1])}
}

func output2(b *builder, m []vec) []vec {
	return []vec{b.add(b.add(m[1], m[2]), m[0]), b.add(b.sub(m[1], m[2]), m[3])}
}

func filter4(b *builder, g []vec) []vec {
	line := []vec{b.mul(g[0], b.float(1/(near*near*far*far)))}
	for _, points := range [][2]float64{{near, far}, {far, near}} {
		p, other := points[0], points[1]
		scale := 1 / (2 * p * p * (p*p - other*other))
		even := b.mul(b.fma(g[2], b.float(p*p), g[0]), b.float(scale))
		odd := b.float(p * scale)
		line = append(line, b.fma(g[1], odd, even), b.fnma(g[1], odd, even))
	}
	return append(line, g[2])
}

func input4(b *builder, d []vec) []vec {
	product, sum := b.float(near*near*far*far), b.float(near*near+far*far)
	line := []vec{b.fma(d[0], product, b.fnma(d[2], sum, d[4]))}
	last := b.fma(d[1], product, b.fnma(d[3], sum, d[5]))
	for _, points := range [][2]float64{{near, far}, {far, near}} {
		square := b.float(points[1] * points[1])
		even, odd := b.fnma(d[2], square, d[4]), b.fnma(d[1], square, d[3])
		p := b.float(points[0])
		line = append(line, b.fma(odd, p, even), b.fnma(odd, p, even))
	}
	return append(line, last)
}

func output4(b *builder, m []vec) []vec {
	nearSum, nearDiff := b.add(m[1], m[2]), b.sub(m[1], m[2])
	farSum, farDiff := b.add(m[3], m[4]), b.sub(m[3], m[4])
	return []vec{
		b.add(b.add(nearSum, farSum), m[0]),
		b.fma(farDiff, b.float(far), b.mul(nearDiff, b.float(near))),
		b.fma(farSum, b.float(far*far), b.mul(nearSum, b.float(near*near))),
		b.fma(farDiff, b.float(far*far*far), b.fma(nearDiff, b.float(near*near*near), m[5])),
	}
}
