package main

import "math"

// A vec is a group of vector registers that go through the same operations side by
// side, which hides their latency. A group of one combines with a group of any size.
type vec []*reg

func (v vec) member(i int) *reg { return v[i%len(v)] }

func newVec(size int) vec {
	v := make(vec, size)
	for i := range v {
		v[i] = &reg{vector: true}
	}
	return v
}

// into applies op to each member of the operands, overwriting dst.
func (b *builder) into(dst vec, op opcode, imm int, operands ...vec) vec {
	for i, d := range dst {
		in := instr{op: op, dst: d, imm: imm}
		for _, o := range operands {
			in.src = append(in.src, o.member(i))
		}
		if op == opVSelectLess || op == opVSelectEqual || op == opVKeepTail {
			in.temp = &reg{vector: true}
		}
		b.emit(in)
	}
	return dst
}

func (b *builder) apply(op opcode, operands ...vec) vec {
	size := 1
	for _, o := range operands {
		size = max(size, len(o))
	}
	return b.into(newVec(size), op, 0, operands...)
}

func (b *builder) applyImm(op opcode, x vec, imm int) vec {
	return b.into(newVec(len(x)), op, imm, x)
}

func (b *builder) add(x, y vec) vec     { return b.apply(opVAdd, x, y) }
func (b *builder) sub(x, y vec) vec     { return b.apply(opVSub, x, y) }
func (b *builder) mul(x, y vec) vec     { return b.apply(opVMul, x, y) }
func (b *builder) div(x, y vec) vec     { return b.apply(opVDiv, x, y) }
func (b *builder) fma(x, y, z vec) vec  { return b.apply(opVFMA, x, y, z) }
func (b *builder) fnma(x, y, z vec) vec { return b.apply(opVFNMA, x, y, z) }

// atMost and atLeast bound x, keeping a NaN in it.
func (b *builder) atMost(x, bound vec) vec  { return b.apply(opVMin, bound, x) }
func (b *builder) atLeast(x, bound vec) vec { return b.apply(opVMax, bound, x) }

// combine sets dst to op(x, y), with a minimum or maximum that keeps a NaN from either side.
func (b *builder) combine(dst vec, op opcode, x, y vec) vec {
	if b.arch != "amd64" || op != opVMin && op != opVMax {
		return b.into(dst, op, 0, x, y)
	}
	// One of the two orders yields the NaN, whose bits survive an OR.
	return b.into(dst, opVOr, 0, b.apply(op, x, y), b.apply(op, y, x))
}

// across reduces the lanes of the members of v with op, leaving the result in every lane.
func (b *builder) across(op opcode, v vec) vec {
	for len(v) > 1 {
		v = append(v[2:len(v):len(v)], b.combine(newVec(1), op, v[:1], v[1:2])...)
	}
	for distance := b.lanes / 2; distance > 0; distance /= 2 {
		v = b.combine(newVec(1), op, v, b.applyImm(opVSwap, v, distance))
	}
	return v
}

func (b *builder) bits(word uint32) vec { return b.into(newVec(1), opVConst, int(word)) }
func (b *builder) float(x float64) vec  { return b.bits(math.Float32bits(float32(x))) }

// filled returns size separate registers that hold x.
func (b *builder) filled(size int, x float64) vec {
	return b.into(newVec(size), opVConst, int(math.Float32bits(float32(x))))
}

func (b *builder) broadcast(m mem) vec {
	return vec{b.emit(instr{op: opVBroadcast, dst: &reg{vector: true}, mem: m})}
}

// param broadcasts a float argument.
func (b *builder) param(name string) vec { return b.broadcast(b.arg(name)) }

// clampIfAsked bounds each of vs in place by as many of the arguments lo and hi as
// the argument clamp says.
func (b *builder) clampIfAsked(vs ...vec) {
	bound := func(op opcode, limit vec) {
		for _, v := range vs {
			b.into(v, op, 0, limit, v)
		}
	}
	b.ifSet("clamp", func(count *reg) {
		bound(opVMax, b.param("lo"))
		b.unless(count, equal, 1, func() { bound(opVMin, b.param("hi")) })
	})
}

// A span is a run of adjacent vectors, index floats from the start of a row. If
// partial, its last vector has only the lanes of the tail.
type span struct {
	index   *reg // may be nil
	size    int
	partial bool
}

func (b *builder) vectorBytes() int { return 4 * b.lanes }

func (b *builder) spanMem(s span, row *reg, i int) mem {
	return mem{base: row, index: s.index, offset: i * b.vectorBytes()}
}

func (b *builder) read(s span, row *reg) vec { return b.readInto(newVec(s.size), s, row) }

func (b *builder) readInto(v vec, s span, row *reg) vec {
	for i, r := range v {
		op := opVLoad
		if s.partial && i == s.size-1 {
			op = opVLoadTail
		}
		b.emit(instr{op: op, dst: r, mem: b.spanMem(s, row, i)})
	}
	return v
}

func (b *builder) write(s span, row *reg, v vec) {
	for i := range s.size {
		op := opVStore
		if s.partial && i == s.size-1 {
			op = opVStoreTail
		}
		b.emit(instr{op: op, src: v[i : i+1], mem: b.spanMem(s, row, i)})
	}
}

// readAt loads one whole vector.
func (b *builder) readAt(m mem) vec {
	return vec{b.emit(instr{op: opVLoad, dst: &reg{vector: true}, mem: m})}
}

// setTail sets how many lanes partial spans have.
func (b *builder) setTail(count *reg) {
	b.emit(instr{op: opSetTail, src: []*reg{count}, temp: &reg{}})
}

// prepareSweep sets the tail for sweeps over as many floats as the argument says.
func (b *builder) prepareSweep(length string) {
	b.setTail(b.update(opAndImm, b.get(length), b.lanes-1))
}

// sweep calls body for spans that cover a row: groups, then single vectors, then the tail.
func (b *builder) sweep(length string, group int, body func(span)) {
	index, left := b.number(0), b.get(length)
	whole := func(size int) {
		b.whileAtLeast(left, size*b.lanes, func() {
			body(span{index: index, size: size})
			b.addImm(index, size*b.lanes)
		})
	}
	if group > 1 {
		whole(group)
	}
	whole(1)
	b.unless(left, equal, 0, func() { body(span{index: index, size: 1, partial: true}) })
}

// padded replaces the lanes of v that lie past the span by fill.
func (b *builder) padded(s span, v vec, fill float64) vec {
	if !s.partial {
		return v
	}
	return b.apply(opVKeepTail, v, b.float(fill))
}
