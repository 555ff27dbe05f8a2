package main

import (
	"fmt"
	"slices"
)

// On amd64 the arguments are at DI. The tail's mask is in Y15 for AVX2, and in K1
// for AVX-512, which also uses K2 for comparisons.
var x86Scalars = []string{"AX", "BX", "CX", "DX", "SI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

var x86Names = map[opcode]string{
	opVAdd: "VADDPS", opVSub: "VSUBPS", opVMul: "VMULPS", opVDiv: "VDIVPS", opVMin: "VMINPS", opVMax: "VMAXPS",
	opVMaxNumber: "VMAXPS",
	opVAnd:       "VANDPS", opVOr: "VORPS", opVXor: "VXORPS", opVIntAdd: "VPADDD", opVIntSub: "VPSUBD",
	opVZipLow32: "VUNPCKLPS", opVZipHigh32: "VUNPCKHPS", opVZipLow64: "VUNPCKLPD", opVZipHigh64: "VUNPCKHPD",
	opVSqrt: "VSQRTPS", opVIntToFloat: "VCVTDQ2PS", opVMove: "VMOVAPS",
	opVShiftLeft: "VPSLLD", opVShiftRight: "VPSRAD",
	opVFMA: "VFMADD", opVFMAScalar: "VFMADD", opVFNMA: "VFNMADD",
	opPrefetchL1: "PREFETCHT0", opPrefetchL2: "PREFETCHT1",
}

type x86 struct {
	*file
	wide bool // AVX-512
}

func newX86(f *file) printer { return x86{f, f.lanes == 16} }

func (x86) begin() {}
func (p x86) end() { p.line("RET") }

func (p x86) reg(r *reg) string {
	switch {
	case r == nil:
		return ""
	case !r.vector:
		return x86Scalars[r.number]
	case p.wide:
		return fmt.Sprint("Z", r.number)
	}
	return fmt.Sprint("Y", r.number)
}

func (p x86) mem(m mem) string {
	switch {
	case m.field != "" && m.offset != 0:
		return fmt.Sprintf("(%s+%d)(DI)", m.field, m.offset)
	case m.field != "":
		return m.field + "(DI)"
	case m.index != nil:
		return fmt.Sprintf("%d(%s)(%s*4)", m.offset, p.reg(m.base), p.reg(m.index))
	}
	return fmt.Sprintf("%d(%s)", m.offset, p.reg(m.base))
}

func (p x86) print(in *instr) {
	var src []string
	for _, r := range in.src {
		src = append(src, p.reg(r))
	}
	switch {
	case in.op < opVLoad:
		p.scalar(in, p.reg(in.dst), src)
	case in.op <= opVConst:
		p.transfer(in, p.reg(in.dst), src)
	default:
		p.arithmetic(in, p.reg(in.dst), src)
	}
}

func (p x86) scalar(in *instr, dst string, src []string) {
	switch in.op {
	case opJump:
		p.line("JMP %s", in.label)
	case opJumpIf:
		p.line("CMPQ %s, $%d", src[0], in.imm)
		p.line("J%s %s", in.cond, in.label)
	case opCountDown:
		p.line("SUBQ $%d, %s", in.imm, dst)
		p.line("J%s %s", in.cond, in.label)
	case opJumpIfBitClear:
		p.line("TESTL $%#x, %s", 1<<in.imm, src[0])
		p.line("JEQ %s", in.label)
	case opLoad:
		p.line("MOVQ %s, %s", p.mem(in.mem), dst)
	case opStore:
		p.line("MOVQ %s, %s", src[0], p.mem(in.mem))
	case opSet:
		p.line("MOVQ $%d, %s", in.imm, dst)
	case opAdd:
		p.line("ADDQ %s, %s", src[0], dst)
	case opAddImm:
		p.line("ADDQ $%d, %s", in.imm, dst)
	case opAndImm:
		p.line("ANDQ $%d, %s", in.imm, dst)
	case opIndex:
		p.line("LEAQ (%s)(%s*4), %s", src[0], src[1], dst)
	case opBytes:
		p.line("SHLQ $2, %s", dst)
	case opPrefetchL1, opPrefetchL2:
		p.line("%s %s", x86Names[in.op], p.mem(in.mem))
	case opSetTail:
		p.setTail(src[0], p.reg(in.temp))
	default:
		panic(in.op)
	}
}

// setTail destroys count.
func (p x86) setTail(count, temp string) {
	if p.wide {
		p.line("MOVL $0xffff, %s", temp)
		p.line("BZHIL %s, %s, %[2]s", count, temp)
		p.line("KMOVW %s, K1", temp)
		return
	}
	ramp := append(slices.Repeat([]uint32{1<<32 - 1}, 8), make([]uint32, 8)...)
	p.line("LEAQ constants<>+%d(SB), %s", p.constant(ramp...)+32, temp)
	p.line("NEGQ %s", count)
	p.line("VMOVUPS (%s)(%s*4), Y15", temp, count)
}

func (p x86) transfer(in *instr, dst string, src []string) {
	m := p.mem(in.mem)
	either := func(wide, narrow string, args ...any) {
		if !p.wide {
			wide = narrow
		}
		p.line(wide, args...)
	}
	switch in.op {
	case opVLoad:
		p.line("VMOVUPS %s, %s", m, dst)
	case opVStore:
		p.line("VMOVUPS %s, %s", src[0], m)
	case opVLoadTail:
		either("VMOVUPS.Z %s, K1, %s", "VMASKMOVPS %s, Y15, %s", m, dst)
	case opVStoreTail:
		either("VMOVUPS %s, K1, %s", "VMASKMOVPS %s, Y15, %s", src[0], m)
	case opVKeepTail:
		either("VBLENDMPS %s, %s, K1, %s", "VBLENDVPS Y15, %s, %s, %s", src[0], src[1], dst)
	case opVBroadcast, opVScalar:
		p.line("VBROADCASTSS %s, %s", m, dst)
	case opVStoreScalar:
		p.line("VMOVSS X%d, %s", in.src[0].number, m)
	case opVLoadQuad:
		if in.imm == 0 {
			p.line("VMOVUPS %s, X%d", m, in.dst.number)
		} else {
			either("VINSERTF32X4 $%d, %s, %s, %[3]s", "VINSERTF128 $%d, %s, %s, %[3]s", in.imm, m, dst)
		}
	case opVConst:
		if in.imm == 0 {
			p.line("VXORPS %s, %[1]s, %[1]s", dst)
		} else {
			p.line("VBROADCASTSS constants<>+%d(SB), %s", p.constant(uint32(in.imm)), dst)
		}
	default:
		panic(in.op)
	}
}

func (p x86) arithmetic(in *instr, dst string, src []string) {
	name := x86Names[in.op]
	switch in.op {
	case opVMove, opVSqrt, opVIntToFloat:
		p.line("%s %s, %s", name, src[0], dst)
	case opVShiftLeft, opVShiftRight:
		p.line("%s $%d, %s, %s", name, in.imm, src[0], dst)
	case opVSwap:
		p.swap(dst, src[0], in.imm)
	case opVFMA, opVFMAScalar, opVFNMA:
		p.fma(name, dst, src[0], src[1], src[2])
	case opVSelectLess, opVSelectEqual:
		predicate := map[opcode]int{opVSelectEqual: 0, opVSelectLess: 17}[in.op]
		if p.wide {
			p.line("VCMPPS $%d, %s, %s, K2", predicate, src[1], src[0])
			p.line("VBLENDMPS %s, %s, K2, %s", src[2], src[3], dst)
		} else {
			p.line("VCMPPS $%d, %s, %s, %s", predicate, src[1], src[0], p.reg(in.temp))
			p.line("VBLENDVPS %s, %s, %s, %s", p.reg(in.temp), src[2], src[3], dst)
		}
	default:
		p.line("%s %s, %s, %s", name, src[1], src[0], dst)
	}
}

func (p x86) swap(dst, src string, distance int) {
	const pairs, neighbours = 0x4e, 0xb1
	switch {
	case distance <= 2:
		p.line("VPERMILPS $%#x, %s, %s", map[int]int{1: neighbours, 2: pairs}[distance], src, dst)
	case p.wide:
		p.line("VSHUFF32X4 $%#x, %s, %[2]s, %s", map[int]int{4: neighbours, 8: pairs}[distance], src, dst)
	default:
		p.line("VPERM2F128 $1, %s, %[1]s, %s", src, dst)
	}
}

func (p x86) fma(name, dst, x, y, addend string) {
	switch dst {
	case addend:
		p.line("%s231PS %s, %s, %s", name, y, x, dst)
	case x:
		p.line("%s213PS %s, %s, %s", name, addend, y, dst)
	case y:
		p.line("%s213PS %s, %s, %s", name, addend, x, dst)
	default:
		p.line("VMOVAPS %s, %s", addend, dst)
		p.line("%s231PS %s, %s, %s", name, y, x, dst)
	}
}
