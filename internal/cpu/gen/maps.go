package main

// writeMaps writes the element-wise kernels. They all work on rows of dst, a, b
// and c, and on the parameters p and q.
func writeMaps(f *file) {
	writeUnary(f)
	writeMap(f, "mulAdd", "mapMulAdd", []string{"a", "b", "c"}, func(b *builder, x []vec) vec {
		return b.fma(x[0], x[1], x[2])
	})
	writeMap(f, "axpy", "mapAxpy", []string{"a", "b"}, func(b *builder, x []vec) vec {
		return b.fma(x[0], b.param("p"), x[1])
	})
	writeBinary(f, "mapBinary", []string{"a", "b"}, func(_ *builder, x []vec) (vec, vec) { return x[0], x[1] })
	writeBinary(f, "mapScalarRight", []string{"a"}, func(b *builder, x []vec) (vec, vec) { return x[0], b.param("p") })
	writeBinary(f, "mapScalarLeft", []string{"a"}, func(b *builder, x []vec) (vec, vec) { return b.param("p"), x[0] })
	f.table("Map", "mapKernels")
}

func writeUnary(f *file) {
	for _, u := range []struct {
		name string
		of   func(*builder, vec) vec
	}{
		{"Copy", func(_ *builder, x vec) vec { return x }},
		{"Clamp", func(b *builder, x vec) vec { return b.atMost(b.atLeast(x, b.param("p")), b.param("q")) }},
		{"LeakyRelu", func(b *builder, x vec) vec {
			return b.apply(opVSelectLess, b.float(0), x, x, b.mul(x, b.param("p")))
		}},
		{"Sigmoid", (*builder).sigmoid},
		{"Tanh", (*builder).tanh},
		{"Swish", (*builder).swish},
		{"HardSwish", (*builder).hardSwish},
		{"GeluErf", (*builder).geluErf},
		{"GeluTanh", (*builder).geluTanh},
		{"Exp", (*builder).exp},
		{"Erf", (*builder).erf},
		{"Log", (*builder).log},
		{"Sqrt", func(b *builder, x vec) vec { return b.apply(opVSqrt, x) }},
		{"Rsqrt", func(b *builder, x vec) vec { return b.div(b.float(1), b.apply(opVSqrt, x)) }},
		{"Neg", func(b *builder, x vec) vec { return b.apply(opVXor, x, b.bits(signBit)) }},
		{"Abs", (*builder).abs},
	} {
		writeMap(f, "map"+u.name, "map"+u.name, []string{"a"}, func(b *builder, x []vec) vec { return u.of(b, x[0]) })
	}
}

func writeBinary(f *file, form string, inputs []string, operands func(*builder, []vec) (x, y vec)) {
	for _, binary := range []struct {
		name string
		op   opcode
	}{
		{"Add", opVAdd}, {"Sub", opVSub}, {"Mul", opVMul}, {"Div", opVDiv},
		{"Min", opVMin}, {"Max", opVMax}, {"SquaredDiff", opVSub},
	} {
		writeMap(f, form+binary.name, form+"+8*const_Op"+binary.name, inputs, func(b *builder, loaded []vec) vec {
			x, y := operands(b, loaded)
			z := b.combine(newVec(len(loaded[0])), binary.op, x, y)
			if binary.name == "SquaredDiff" {
				z = b.mul(z, z)
			}
			return z
		})
	}
}

func writeMap(f *file, name, index string, inputs []string, body func(*builder, []vec) vec) {
	f.widest(name, slot("Map", index), "mapArgs", 4, func(b *builder, group int) {
		b.eachRow(append([]string{"dst"}, inputs...), func(rows []*reg) {
			b.sweep("cols", group, func(s span) {
				var operands []vec
				for _, row := range rows[1:] {
					operands = append(operands, b.read(s, row))
				}
				b.write(s, rows[0], body(b, operands))
			})
		})
	})
}

// eachRow steps through the rows of the named matrices together.
func (b *builder) eachRow(matrices []string, body func(rows []*reg)) {
	b.prepareSweep("cols")
	var rows []*reg
	for _, name := range matrices {
		rows = append(rows, b.get(name))
	}
	b.repeat("rows", func() {
		body(rows)
		for i, name := range matrices {
			b.advance(rows[i], b.get(name+"Stride"))
		}
	})
}
