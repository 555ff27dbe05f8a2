package main

import "fmt"

// On arm64 the arguments are at R0 and the constants at R24; R25 is for addresses.
// The tail's length, one to three, is in R26 and its mask in V31.
const neonMask = 31

// An encoding is a vector instruction. Go's assembler knows few of them, so all are
// written as words.
type encoding struct {
	name string
	word uint32
}

var neonEncodings = map[opcode]encoding{
	opVAdd: {"fadd", 0x4e20d400}, opVSub: {"fsub", 0x4ea0d400},
	opVMul: {"fmul", 0x6e20dc00}, opVDiv: {"fdiv", 0x6e20fc00},
	opVMin: {"fmin", 0x4ea0f400}, opVMax: {"fmax", 0x4e20f400}, opVMaxNumber: {"fmaxnm", 0x4e20c400},
	opVAnd: {"and", 0x4e201c00}, opVOr: {"orr", 0x4ea01c00}, opVXor: {"eor", 0x6e201c00},
	opVIntAdd: {"add", 0x4ea08400}, opVIntSub: {"sub", 0x6ea08400},
	opVZipLow32: {"zip1", 0x4e803800}, opVZipHigh32: {"zip2", 0x4e807800},
	opVZipLow64: {"zip1.2d", 0x4ec03800}, opVZipHigh64: {"zip2.2d", 0x4ec07800},
	opVSqrt: {"fsqrt", 0x6ea1f800}, opVIntToFloat: {"scvtf", 0x4e21d800},
	opVFMA: {"fmla", 0x4e20cc00}, opVFNMA: {"fmls", 0x4ea0cc00}, opVFMAScalar: {"fmla.lane0", 0x4f801000},
	opVSelectLess: {"fcmgt", 0x6ea0e400}, opVSelectEqual: {"fcmeq", 0x4e20e400},
}

var neonSelect = encoding{"bsl", 0x6e601c00}

type neon struct{ *file }

func newNEON(f *file) printer { return neon{f} }

func (p neon) begin() { p.line("MOVD $constants<>(SB), R24") }
func (p neon) end()   { p.line("RET") }

func (neon) reg(r *reg) string {
	if r == nil {
		return ""
	}
	return fmt.Sprint("R", r.number+1)
}

// mem returns an operand of the form offset(base).
func (p neon) mem(m mem) string {
	switch {
	case m.field != "":
		return fmt.Sprintf("(%s+%d)(R0)", m.field, m.offset)
	case m.index != nil:
		p.line("ADD %s<<2, %s, R25", p.reg(m.index), p.reg(m.base))
		return fmt.Sprintf("%d(R25)", m.offset)
	}
	return fmt.Sprintf("%d(%s)", m.offset, p.reg(m.base))
}

// address puts the address in R25.
func (p neon) address(m mem) {
	if operand := p.mem(m); operand != "0(R25)" {
		p.line("MOVD $%s, R25", operand)
	}
}

// word writes an instruction on up to three vector registers, the result first.
func (p neon) word(e encoding, regs ...int) {
	comment := e.name
	for i, r := range regs {
		e.word |= uint32(r) << []int{0, 5, 16}[i]
		comment += fmt.Sprint(" v", r)
	}
	p.line("WORD $0x%08x // %s", e.word, comment)
}

func (p neon) move(dst, src int) {
	if dst != src {
		p.line("VMOV V%d.B16, V%d.B16", src, dst)
	}
}

func (p neon) print(in *instr) {
	if in.op < opVLoad {
		p.scalar(in)
		return
	}
	dst, src := 0, []int{}
	if in.dst != nil {
		dst = in.dst.number
	}
	for _, r := range in.src {
		src = append(src, r.number)
	}
	if in.op <= opVConst {
		p.transfer(in, dst, src)
	} else {
		p.arithmetic(in, dst, src)
	}
}

func (p neon) scalar(in *instr) {
	dst, src := p.reg(in.dst), ""
	if len(in.src) > 0 {
		src = p.reg(in.src[0])
	}
	switch in.op {
	case opJump:
		p.line("B %s", in.label)
	case opJumpIf:
		p.line("CMP $%d, %s", in.imm, src)
		p.line("B%s %s", in.cond, in.label)
	case opCountDown:
		p.line("SUBS $%d, %s", in.imm, dst)
		p.line("B%s %s", in.cond, in.label)
	case opJumpIfBitClear:
		p.line("TBZ $%d, %s, %s", in.imm, src, in.label)
	case opLoad:
		p.line("MOVD %s, %s", p.mem(in.mem), dst)
	case opStore:
		p.line("MOVD %s, %s", src, p.mem(in.mem))
	case opSet:
		p.line("MOVD $%d, %s", in.imm, dst)
	case opAdd:
		p.line("ADD %s, %s", src, dst)
	case opAddImm:
		p.line("ADD $%d, %s", in.imm, dst)
	case opAndImm:
		p.line("AND $%d, %s", in.imm, dst)
	case opIndex:
		p.line("ADD %s<<2, %s, %s", p.reg(in.src[1]), src, dst)
	case opBytes:
		p.line("LSL $2, %s", dst)
	case opPrefetchL1:
		p.line("PRFM %s, PLDL1KEEP", p.mem(in.mem))
	case opPrefetchL2:
		p.line("PRFM %s, PLDL2KEEP", p.mem(in.mem))
	case opSetTail:
		const ones = 1<<32 - 1
		p.line("MOVD %s, R26", src)
		p.line("SUB R26<<2, R24, R25")
		p.line("FMOVQ %d(R25), F%d", p.constant(ones, ones, ones, ones, 0, 0, 0, 0)+16, neonMask)
	default:
		panic(in.op)
	}
}

func (p neon) transfer(in *instr, dst int, src []int) {
	switch in.op {
	case opVLoad, opVLoadQuad:
		p.line("FMOVQ %s, F%d", p.mem(in.mem), dst)
	case opVStore:
		p.line("FMOVQ F%d, %s", src[0], p.mem(in.mem))
	case opVLoadTail:
		p.tail(in.mem, dst, "FMOVS (R25), F%d", "FMOVD (R25), F%d", "VLD1 (R25), V%d.S[2]")
	case opVStoreTail:
		p.tail(in.mem, src[0], "FMOVS F%d, (R25)", "FMOVD F%d, (R25)", "VST1 V%d.S[2], (R25)")
	case opVKeepTail:
		p.move(in.temp.number, neonMask)
		p.word(neonSelect, in.temp.number, src[0], src[1])
		p.move(dst, in.temp.number)
	case opVBroadcast:
		p.address(in.mem)
		p.line("VLD1R (R25), [V%d.S4]", dst)
	case opVScalar:
		p.line("FMOVS (%s)(%s<<2), F%d", p.reg(in.mem.base), p.reg(in.mem.index), dst)
	case opVStoreScalar:
		p.line("FMOVS F%d, %s", src[0], p.mem(in.mem))
	case opVConst:
		if w := uint32(in.imm); w != 0 {
			p.line("FMOVQ %d(R24), F%d", p.constant(w, w, w, w), dst)
		} else {
			p.word(encoding{"movi.zero", 0x6f00e400}, dst)
		}
	default:
		panic(in.op)
	}
}

// tail moves one, two or three lanes.
func (p neon) tail(m mem, r int, first, firstTwo, third string) {
	p.address(m)
	p.line(first, r)
	p.line("TBZ $1, R26, 5(PC)")
	p.line(firstTwo, r)
	p.line("TBZ $0, R26, 3(PC)")
	p.line("ADD $8, R25")
	p.line(third, r)
}

func (p neon) arithmetic(in *instr, dst int, src []int) {
	e := neonEncodings[in.op]
	switch in.op {
	case opVMove:
		p.move(dst, src[0])
	case opVShiftLeft:
		p.line("VSHL $%d, V%d.S4, V%d.S4", in.imm, src[0], dst)
	case opVShiftRight:
		p.word(encoding{fmt.Sprint("sshr #", in.imm), 0x4f000400 | uint32(64-in.imm)<<16}, dst, src[0])
	case opVSwap:
		if in.imm == 1 {
			p.line("VREV64 V%d.S4, V%d.S4", src[0], dst)
		} else {
			p.line("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", src[0], dst)
		}
	case opVFMA, opVFMAScalar, opVFNMA:
		if dst != src[2] && (dst == src[0] || dst == src[1]) {
			panic("a multiply-add overwrites one of its factors")
		}
		p.move(dst, src[2])
		p.word(e, dst, src[0], src[1])
	case opVSelectLess, opVSelectEqual:
		p.word(e, in.temp.number, src[1], src[0])
		p.word(neonSelect, in.temp.number, src[2], src[3])
		p.move(dst, in.temp.number)
	default:
		p.word(e, append([]int{dst}, src...)...)
	}
}
