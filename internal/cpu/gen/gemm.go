package main

import "fmt"

const (
	tileRows   = 6
	gemmUnroll = 4
	rowBytes   = 16 // the size of a rowOffsets
	lineBytes  = 64
	// fmaChains independent sums keep two pipes of latency four busy.
	fmaChains = 8
)

func writeGemm(f *file) {
	for width := 1; width <= f.tileWidth; width++ {
		for rows := 1; rows <= tileRows; rows++ {
			name := fmt.Sprintf("gemm%dx%d", rows, width*f.lanes)
			f.kernel(name, slot("Gemm", (width-1)*tileRows+rows-1), "gemmArgs", func(b *builder) {
				(&tile{builder: b, rows: rows, width: width}).kernel()
			})
		}
	}
	f.kernel("peak", slot("Gemm", "gemmPeak"), "gemmArgs", peak)
	f.table("Gemm", "gemmKernels")
}

// peak does nothing but multiply-adds, a full tile's worth per unit of depth: the
// yardstick for benchmarks.
func peak(b *builder) {
	sums, x := b.filled(tileRows*b.tileWidth, 0), b.float(0)
	b.repeat("depth", func() { b.into(sums, opVFMA, 0, x, x, sums) })
}

// A tile is a block of the product held in registers.
type tile struct {
	*builder
	rows, width int
	// sums is indexed by copy, then row. Small tiles keep several copies, which take
	// turns along the depth, so as not to wait for each multiply-add.
	sums [][]vec
}

func (t *tile) kernel() {
	t.setTail(t.get("tail"))
	t.put("row", t.get("rows"))
	t.repeatSlowly("tiles", func() {
		t.put("panel", t.get("b"))
		t.put("column", t.number(0))
		t.repeatSlowly("panels", func() {
			t.prefetchOutput()
			t.start()
			t.multiply()
			t.wholeOrPartial(t.store)
			t.put("panel", t.index(t.get("panel"), t.get("panelStride")))
			t.put("column", t.addImm(t.get("column"), t.width*t.lanes))
		})
		t.put("row", t.addImm(t.get("row"), t.rows*rowBytes))
	})
}

// eachOutputRow visits the tile's rows in a matrix that is laid out like the output.
func (t *tile) eachOutputRow(matrix *reg, visit func(i int, row *reg)) {
	t.advance(matrix, t.get("column"))
	table := t.get("row")
	for i := range t.rows {
		visit(i, t.index(matrix, t.load(at(table, i*rowBytes+8))))
	}
}

func (t *tile) prefetchOutput() {
	fetch := func(matrix *reg) {
		t.eachOutputRow(matrix, func(_ int, row *reg) {
			for offset := 0; offset < t.width*t.vectorBytes(); offset += lineBytes {
				t.emit(instr{op: opPrefetchL1, mem: at(row, offset)})
			}
		})
	}
	fetch(t.get("c"))
	t.ifSet("addend", fetch)
}

// start sets the first copy of the sums to the bias, and the others to zero.
func (t *tile) start() {
	bias := t.filled(t.width, 0)
	t.ifSet("bias", func(pointer *reg) {
		t.advance(pointer, t.get("column"))
		t.wholeOrPartial(func(s span) { t.readInto(bias, s, pointer) })
	})
	copies := 1
	for copies < gemmUnroll && copies*t.rows*t.width < fmaChains {
		copies *= 2
	}
	t.sums = make([][]vec, copies)
	t.sums[0] = []vec{bias}
	for range t.rows - 1 {
		t.sums[0] = append(t.sums[0], t.apply(opVMove, bias))
	}
	for c := 1; c < copies; c++ {
		for range t.rows {
			t.sums[c] = append(t.sums[c], t.filled(t.width, 0))
		}
	}
}

func (t *tile) multiply() {
	table, base := t.get("row"), t.get("a")
	rows := make([]*reg, t.rows)
	for i := range rows {
		rows[i] = t.index(base, t.load(at(table, i*rowBytes)))
	}
	panel, stride := t.get("panel"), t.bytes("bStride")
	ahead, aheadStep, tap := t.get("prefetch"), t.get("prefetchStep"), t.get("taps")

	t.repeatSlowly("tapCount", func() {
		k, left := t.load(at(tap, 0)), t.get("depth")
		t.whileAtLeast(left, gemmUnroll, func() {
			for range max(1, t.width*t.vectorBytes()/(2*lineBytes)) {
				t.emit(instr{op: opPrefetchL2, mem: at(ahead, 0)})
				t.addReg(ahead, aheadStep)
			}
			t.steps(gemmUnroll, rows, k, panel, stride)
		})
		t.whileAtLeast(left, 1, func() { t.steps(1, rows, k, panel, stride) })
		t.addImm(tap, 8)
	})
	t.put("prefetch", ahead)
	for _, other := range t.sums[1:] {
		for i, sum := range t.sums[0] {
			t.into(sum, opVAdd, 0, sum, other[i])
		}
	}
}

// steps adds count outer products of a column of A and a row of the panel.
func (t *tile) steps(count int, rows []*reg, k, panel, stride *reg) {
	// NEON cannot address with both an index and an offset.
	offsets := t.arch == "amd64"
	for step := range count {
		weights := t.read(span{size: t.width}, panel)
		t.addReg(panel, stride)
		for i, sum := range t.sums[step%len(t.sums)] {
			m := mem{base: rows[i], index: k}
			if offsets {
				m.offset = 4 * step
			}
			x := vec{t.emit(instr{op: opVScalar, dst: &reg{vector: true}, mem: m})}
			t.into(sum, opVFMAScalar, 0, weights, x, sum)
		}
		if !offsets {
			t.addImm(k, 1)
		}
	}
	if offsets {
		t.addImm(k, count)
	}
}

// wholeOrPartial runs body on a row of the tile, avoiding partial vectors where they are slow.
func (t *tile) wholeOrPartial(body func(span)) {
	if t.freeTail {
		body(span{size: t.width, partial: true})
		return
	}
	partial, done := t.newLabel("partial"), t.newLabel("done")
	t.jumpIf(t.get("tail"), less, t.lanes, partial)
	body(span{size: t.width})
	t.jump(done)
	t.place(partial)
	body(span{size: t.width, partial: true})
	t.place(done)
}

func (t *tile) store(s span) {
	sums := t.sums[0]
	t.ifSet("addend", func(addend *reg) {
		t.eachOutputRow(addend, func(i int, row *reg) { t.into(sums[i], opVAdd, 0, sums[i], t.read(s, row)) })
	})
	t.clampIfAsked(sums...)
	t.eachOutputRow(t.get("c"), func(i int, row *reg) { t.write(s, row, sums[i]) })
}
