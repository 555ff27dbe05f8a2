package main

import (
	"fmt"
	"slices"
)

type opcode int

const (
	opLabel opcode = iota
	opJump
	opJumpIf    // if src[0] cond imm
	opCountDown // dst -= imm, and jump if dst cond 0
	opJumpIfBitClear
	opLoad
	opStore
	opSet
	opAdd
	opAddImm
	opAndImm
	opIndex // dst = src[0] + 4*src[1]
	opBytes // dst *= 4
	opPrefetchL1
	opPrefetchL2
	opSetTail

	opVLoad
	opVStore
	opVLoadTail // lanes past the tail become zero
	opVStoreTail
	opVKeepTail // src[0] in the tail's lanes, src[1] in the others
	opVBroadcast
	opVScalar // loads an operand for opVFMAScalar
	opVStoreScalar
	opVLoadQuad // replaces lanes 4*imm to 4*imm+3; the first also clears the rest
	opVConst
	opVMove
	opVAdd
	opVSub
	opVMul
	opVDiv
	opVMin // a NaN in src[1] propagates; one in src[0] need not
	opVMax
	opVMaxNumber // a NaN in src[0] is ignored
	opVAnd
	opVOr
	opVXor
	opVIntAdd
	opVIntSub
	opVZipLow32 // the zips work within each group of four lanes
	opVZipHigh32
	opVZipLow64
	opVZipHigh64
	opVSqrt
	opVIntToFloat
	opVShiftLeft
	opVShiftRight // keeps the sign
	opVSwap       // exchanges lanes that are imm apart
	opVFMA        // src[0]*src[1] + src[2]
	opVFMAScalar
	opVFNMA        // src[2] - src[0]*src[1]
	opVSelectLess  // src[0] < src[1] ? src[2] : src[3]
	opVSelectEqual // src[0] == src[1] ? src[2] : src[3]
)

// A cond is a signed comparison, spelt as in both assemblers' branches.
type cond string

const (
	equal   cond = "EQ"
	less    cond = "LT"
	greater cond = "GT"
	atLeast cond = "GE"
)

// A reg is a virtual register. It is live from its first mention to its last.
type reg struct {
	vector      bool
	first, last int
	number      int // the machine register, once allocated
}

// A mem is the address base + 4*index + offset, or a field of the arguments plus offset.
type mem struct {
	base, index *reg
	offset      int
	field       string
}

func at(base *reg, offset int) mem { return mem{base: base, offset: offset} }

func (m mem) plus(bytes int) mem {
	m.offset += bytes
	return m
}

type instr struct {
	op    opcode
	dst   *reg
	src   []*reg
	temp  *reg // shares a register with no other operand
	mem   mem
	imm   int
	cond  cond
	label string
}

func (in *instr) regs() []*reg {
	all := append([]*reg{in.dst, in.temp, in.mem.base, in.mem.index}, in.src...)
	return slices.DeleteFunc(all, func(r *reg) bool { return r == nil })
}

// A builder collects the instructions of one kernel.
type builder struct {
	*target
	args   string // the Go type of the arguments
	code   []*instr
	labels int
}

func (b *builder) emit(in instr) *reg {
	b.code = append(b.code, &in)
	return in.dst
}

func (b *builder) arg(name string) mem { return mem{field: b.args + "_" + name} }

func (b *builder) newLabel(name string) string {
	b.labels++
	return fmt.Sprint(name, b.labels)
}

func (b *builder) place(label string) { b.emit(instr{op: opLabel, label: label}) }

// here places a new label, to be jumped back to.
func (b *builder) here(name string) string {
	label := b.newLabel(name)
	b.place(label)
	return label
}

func (b *builder) load(m mem) *reg       { return b.emit(instr{op: opLoad, dst: &reg{}, mem: m}) }
func (b *builder) get(name string) *reg  { return b.load(b.arg(name)) }
func (b *builder) number(value int) *reg { return b.emit(instr{op: opSet, dst: &reg{}, imm: value}) }
func (b *builder) put(name string, r *reg) {
	b.emit(instr{op: opStore, src: []*reg{r}, mem: b.arg(name)})
}

func (b *builder) update(op opcode, r *reg, imm int) *reg {
	return b.emit(instr{op: op, dst: r, imm: imm})
}
func (b *builder) addImm(r *reg, imm int) *reg { return b.update(opAddImm, r, imm) }
func (b *builder) addReg(r, by *reg) *reg      { return b.emit(instr{op: opAdd, dst: r, src: []*reg{by}}) }

// bytes loads an argument that counts floats, and converts it to bytes.
func (b *builder) bytes(name string) *reg { return b.update(opBytes, b.get(name), 0) }

// index returns the address of float number i from base.
func (b *builder) index(base, i *reg) *reg {
	return b.emit(instr{op: opIndex, dst: &reg{}, src: []*reg{base, i}})
}

// advance moves a pointer on by n floats.
func (b *builder) advance(pointer, n *reg) {
	b.emit(instr{op: opIndex, dst: pointer, src: []*reg{pointer, n}})
}

func (b *builder) jump(label string) { b.emit(instr{op: opJump, label: label}) }

func (b *builder) jumpIf(r *reg, c cond, imm int, label string) {
	b.emit(instr{op: opJumpIf, src: []*reg{r}, cond: c, imm: imm, label: label})
}

func (b *builder) countDown(r *reg, by int, c cond, label string) {
	b.emit(instr{op: opCountDown, dst: r, imm: by, cond: c, label: label})
}

// unless runs body unless r compares with imm as c says.
func (b *builder) unless(r *reg, c cond, imm int, body func()) {
	skip := b.newLabel("skip")
	b.jumpIf(r, c, imm, skip)
	body()
	b.place(skip)
}

// ifSet runs body, with the value of an argument, unless that is nil or zero.
func (b *builder) ifSet(name string, body func(value *reg)) {
	value := b.get(name)
	b.unless(value, equal, 0, func() { body(value) })
}

func (b *builder) ifBit(r *reg, bit int, body func()) {
	skip := b.newLabel("skip")
	b.emit(instr{op: opJumpIfBitClear, src: []*reg{r}, imm: bit, label: skip})
	body()
	b.place(skip)
}

// repeat runs body as many times as an argument says, which must be at least once.
func (b *builder) repeat(count string, body func()) {
	left := b.get(count)
	top := b.here(count)
	body()
	b.countDown(left, 1, greater, top)
}

// repeatSlowly is repeat with the counter in the argument count+"Left", to spare a register.
func (b *builder) repeatSlowly(count string, body func()) {
	b.put(count+"Left", b.get(count))
	top := b.here(count)
	body()
	left := b.addImm(b.get(count+"Left"), -1)
	b.put(count+"Left", left)
	b.jumpIf(left, greater, 0, top)
}

// whileAtLeast runs body and takes step from left, for as long as left has that much.
func (b *builder) whileAtLeast(left *reg, step int, body func()) {
	done := b.newLabel("done")
	b.countDown(left, step, less, done)
	top := b.here("loop")
	body()
	b.countDown(left, step, atLeast, top)
	b.place(done)
	b.addImm(left, step)
}
