package main

// writeMaps writes the element-wise kernels. They all work on rows of dst, a, b
// and c, and on the parameters p and q.
func writeMaps(f *file) {
	writeUnary(f)
	writeMap(f, "mulAdd", "mapMulAdd", []string{"a", "b", "c"}, func(b *builder, x []source) vec {
		return b.fma(x[0](), x[1](), x[2]())
	})
	writeMap(f, "axpy", "mapAxpy", []string{"a", "b"}, func(b *builder, x []source) vec {
		return b.fma(x[0](), b.param("p"), x[1]())
	})
	writeMap(f, "slope", "mapSlope", []string{"a", "b"}, slope)
	writeBinary(f, "mapBinary", []string{"a", "b"}, func(_ *builder, x []source) (vec, vec) { return x[0](), x[1]() })
	writeBinary(f, "mapScalarRight", []string{"a"}, func(b *builder, x []source) (vec, vec) { return x[0](), b.param("p") })
	writeBinary(f, "mapScalarLeft", []string{"a"}, func(b *builder, x []source) (vec, vec) { return b.param("p"), x[0]() })
	f.table("Map", "mapKernels")
}

func writeUnary(f *file) {
	reloading := func(name string, of func(*builder, source) vec) {
		writeMap(f, "map"+name, "map"+name, []string{"a"}, func(b *builder, x []source) vec { return of(b, x[0]) })
	}
	plain := func(name string, of func(*builder, vec) vec) {
		reloading(name, func(b *builder, load source) vec { return of(b, load()) })
	}
	plain("Copy", func(_ *builder, x vec) vec { return x })
	plain("Clamp", func(b *builder, x vec) vec { return b.atMost(b.atLeast(x, b.param("p")), b.param("q")) })
	plain("LeakyRelu", func(b *builder, x vec) vec {
		return b.apply(opVSelectLess, b.float(0), x, x, b.mul(x, b.param("p")))
	})
	plain("Sigmoid", (*builder).sigmoid)
	plain("Tanh", (*builder).tanh)
	reloading("Swish", (*builder).swish)
	plain("HardSwish", (*builder).hardSwish)
	reloading("GeluErf", (*builder).geluErf)
	reloading("GeluTanh", (*builder).geluTanh)
	plain("Exp", (*builder).exp)
	plain("Erf", (*builder).erf)
	plain("Log", (*builder).log)
	plain("Sqrt", func(b *builder, x vec) vec { return b.apply(opVSqrt, x) })
	plain("Rsqrt", func(b *builder, x vec) vec { return b.div(b.float(1), b.apply(opVSqrt, x)) })
	plain("Neg", func(b *builder, x vec) vec { return b.apply(opVXor, x, b.bits(signBit)) })
	plain("Abs", (*builder).abs)
}

func writeBinary(f *file, form string, inputs []string, operands func(*builder, []source) (x, y vec)) {
	for _, binary := range []struct {
		name string
		op   opcode
	}{
		{"Add", opVAdd}, {"Sub", opVSub}, {"Mul", opVMul}, {"Div", opVDiv},
		{"Min", opVMin}, {"Max", opVMax}, {"SquaredDiff", opVSub},
	} {
		writeMap(f, form+binary.name, form+"+8*const_Op"+binary.name, inputs, func(b *builder, loaded []source) vec {
			x, y := operands(b, loaded)
			z := b.combine(newVec(max(len(x), len(y))), binary.op, x, y)
			if binary.name == "SquaredDiff" {
				z = b.mul(z, z)
			}
			return z
		})
	}
}

func writeMap(f *file, name, index string, inputs []string, body func(*builder, []source) vec) {
	f.widest(name, slot("Map", index), "mapArgs", 4, func(b *builder, group int) {
		b.eachRow(append([]string{"dst"}, inputs...), func(rows []*reg) {
			b.sweep("cols", group, func(s span) {
				var operands []source
				for _, row := range rows[1:] {
					operands = append(operands, func() vec { return b.read(s, row) })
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
