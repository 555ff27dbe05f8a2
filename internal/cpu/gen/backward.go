package main

// slope multiplies b by 1 where a is positive, and by p elsewhere.
func slope(b *builder, x []source) vec {
	return b.mul(x[1](), b.apply(opVSelectLess, b.float(0), x[0](), b.float(1), b.param("p")))
}

// unpool sends b to the first maximum of a 2×2 window of a, whose lines are cStride apart.
func unpool(b *builder, _ int) {
	b.eachRow([]string{"dst", "a", "b"}, func(rows []*reg) {
		corner := func(row *reg, i int) *reg {
			if i%2 == 1 {
				row = b.index(row, b.get("cols"))
			}
			if i >= 2 {
				row = b.index(row, b.get("cStride"))
			}
			return row
		}
		b.sweep("cols", 1, func(s span) {
			var x, best [4]vec // best[i] is the first maximum of the corners up to i
			for i := range x {
				x[i] = b.read(s, corner(rows[1], i))
			}
			best[0] = x[0]
			for i := 1; i < 3; i++ {
				best[i] = b.apply(opVSelectLess, best[i-1], x[i], x[i], best[i-1])
			}
			left, zero := b.read(s, rows[2]), b.float(0)
			for i := 3; i > 0; i-- {
				b.write(s, corner(rows[0], i), b.apply(opVSelectLess, best[i-1], x[i], left, zero))
				left = b.apply(opVSelectLess, best[i-1], x[i], zero, left)
			}
			b.write(s, rows[0], left)
		})
	})
}
