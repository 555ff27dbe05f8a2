package main

import "math"

// writeRows writes the kernels that are not element-wise. They take the same
// arguments as those that are.
func writeRows(f *file) {
	for _, k := range []struct {
		name string
		body func(b *builder, group int)
	}{
		{"Sum", reduction(opVAdd, 0)},
		{"Max", reduction(opVMax, math.Inf(-1))},
		{"Min", reduction(opVMin, math.Inf(1))},
		{"Dot", dot},
		{"ColumnSums", columnSums},
		{"Unpool", unpool},
		{"Softmax", softmax},
		{"LayerNorm", layerNorm},
		{"LSTM", lstm},
		{"Transpose", transpose},
	} {
		f.widest("row"+k.name, slot("Row", "row"+k.name), "mapArgs", 4, k.body)
	}
	f.table("Row", "rowKernels")
}

// fold reduces the values that term gives along a row, into every lane of the result.
func (b *builder) fold(op opcode, identity float64, group int, term func(span) vec) vec {
	partial := b.filled(group, identity)
	b.sweep("cols", group, func(s span) {
		b.combine(partial[:s.size], op, partial[:s.size], b.padded(s, term(s), identity))
	})
	return b.across(op, partial)
}

func (b *builder) writeScalar(dst *reg, v vec) {
	b.emit(instr{op: opVStoreScalar, src: v, mem: at(dst, 0)})
}

func reduction(op opcode, identity float64) func(*builder, int) {
	return func(b *builder, group int) {
		b.eachRow([]string{"dst", "a"}, func(rows []*reg) {
			b.writeScalar(rows[0], b.fold(op, identity, group, func(s span) vec { return b.read(s, rows[1]) }))
		})
	}
}

func dot(b *builder, group int) {
	b.eachRow([]string{"dst", "a", "b"}, func(rows []*reg) {
		sums := b.filled(group, 0)
		b.sweep("cols", group, func(s span) {
			b.into(sums[:s.size], opVFMA, 0, b.read(s, rows[1]), b.read(s, rows[2]), sums)
		})
		b.writeScalar(rows[0], b.across(opVAdd, sums))
	})
}

func columnSums(b *builder, group int) {
	b.prepareSweep("cols")
	dst, stride := b.get("dst"), b.bytes("aStride")
	b.sweep("cols", group, func(s span) {
		sums, row := b.filled(s.size, 0), b.get("a")
		b.repeat("rows", func() {
			b.into(sums, opVAdd, 0, sums, b.read(s, row))
			b.addReg(row, stride)
		})
		b.write(s, dst, b.add(sums, b.read(s, dst)))
	})
}

func softmax(b *builder, group int) {
	b.eachRow([]string{"dst", "a"}, func(rows []*reg) {
		dst, src := rows[0], rows[1]
		// A NaN that the plain maximum drops still reaches the sum.
		highest := b.filled(group, math.Inf(-1))
		b.sweep("cols", group, func(s span) {
			b.into(highest[:s.size], opVMax, 0, highest, b.padded(s, b.read(s, src), math.Inf(-1)))
		})
		shift, total := b.across(opVMax, highest), b.float(0)
		b.sweep("cols", group, func(s span) {
			e := b.expNonPositive(b.sub(b.read(s, src), shift))
			b.write(s, dst, e)
			e = b.padded(s, e, 0)
			for i := 1; i < len(e); i++ {
				b.into(e[:1], opVAdd, 0, e[:1], e[i:i+1])
			}
			b.into(total, opVAdd, 0, total, e)
		})
		total = b.across(opVAdd, total)
		scale := b.div(b.float(1), total)
		b.sweep("cols", group, func(s span) { b.write(s, dst, b.mul(b.read(s, dst), scale)) })
	})
}

// layerNorm takes gamma in b and beta in c, either of which may be nil, epsilon in
// p and the number of columns in q.
func layerNorm(b *builder, group int) {
	b.eachRow([]string{"dst", "a"}, func(rows []*reg) {
		dst, src := rows[0], rows[1]
		mean := b.div(b.fold(opVAdd, 0, group, func(s span) vec { return b.read(s, src) }), b.param("q"))
		centred := func(s span) vec { return b.sub(b.read(s, src), mean) }
		squares := b.fold(opVAdd, 0, group, func(s span) vec {
			d := centred(s)
			return b.mul(d, d)
		})
		scale := b.div(b.float(1), b.apply(opVSqrt, b.add(b.div(squares, b.param("q")), b.param("p"))))
		b.sweep("cols", group, func(s span) {
			y := b.mul(centred(s), scale)
			b.ifSet("b", func(gamma *reg) { b.into(y, opVMul, 0, y, b.read(s, gamma)) })
			b.ifSet("c", func(beta *reg) { b.into(y, opVAdd, 0, y, b.read(s, beta)) })
			b.write(s, dst, y)
		})
	})
}

// lstm reads the gates from a and the cell from b, and writes the new cell to c.
// The two halves are separate loops, whose shorter chains overlap better.
func lstm(b *builder, group int) {
	b.eachRow([]string{"dst", "a", "b", "c"}, func(rows []*reg) {
		hidden, input, cell, newCell := rows[0], rows[1], rows[2], rows[3]
		units := b.get("cols")
		forget := b.index(input, units)
		candidate := b.index(forget, units)
		output := b.index(candidate, units)
		gated := func(s span, x vec, gate *reg) vec { return b.logistic(b.read(s, gate), func() vec { return x }) }
		b.sweep("cols", group, func(s span) {
			fresh := gated(s, b.tanh(b.read(s, candidate)), input)
			kept := b.logistic(b.read(s, forget), func() vec { return b.read(s, cell) })
			b.write(s, newCell, b.add(kept, fresh))
		})
		b.sweep("cols", group, func(s span) { b.write(s, hidden, gated(s, b.tanh(b.read(s, newCell)), output)) })
	})
}

// transpose turns a vector's worth of rows of a, four columns at a time, into rows
// of dst. cols counts the groups of four.
func transpose(b *builder, _ int) {
	dst, dstStride, srcStride, column := b.get("dst"), b.bytes("dstStride"), b.bytes("aStride"), b.number(0)
	b.repeat("cols", func() {
		row, v := b.index(b.get("a"), column), newVec(4)
		for i := range b.lanes {
			b.emit(instr{op: opVLoadQuad, dst: v[i%4], imm: i / 4, mem: at(row, 0)})
			b.addReg(row, srcStride)
		}
		even, odd := vec{v[0], v[2]}, vec{v[1], v[3]}
		for _, pairs := range []vec{b.apply(opVZipLow32, even, odd), b.apply(opVZipHigh32, even, odd)} {
			for _, op := range []opcode{opVZipLow64, opVZipHigh64} {
				b.write(span{size: 1}, dst, b.apply(op, pairs[:1], pairs[1:]))
				b.addReg(dst, dstStride)
			}
		}
		b.addImm(column, 4)
	})
}
