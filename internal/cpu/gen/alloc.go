package main

import "slices"

// allocate gives each virtual register a machine register by linear scan, and
// reports whether there were enough. Nothing is ever spilled.
func (b *builder) allocate() bool {
	b.measureLives()
	holders := map[bool][]*reg{false: make([]*reg, b.scalars), true: make([]*reg, b.vectors)}
	for i, in := range b.code {
		for _, r := range []*reg{in.temp, in.dst} {
			if r == nil || r.first != i {
				continue
			}
			file := holders[r.vector]
			r.number = slices.IndexFunc(file, func(h *reg) bool { return h == nil || h.last < i })
			if r == in.dst {
				for _, src := range b.reusable(in) {
					if src != nil && src.vector == r.vector && src.last == i {
						r.number = src.number
					}
				}
			}
			if r.number < 0 {
				return false
			}
			file[r.number] = r
		}
	}
	return true
}

// reusable lists the operands whose register the result may take over, best last.
func (b *builder) reusable(in *instr) []*reg {
	if b.arch == "arm64" && (in.op == opVFMA || in.op == opVFNMA) {
		return in.src[2:] // NEON can only accumulate
	}
	return append([]*reg{in.mem.base}, in.src...)
}

// measureLives finds each register's range, stretched over the loops that it enters.
func (b *builder) measureLives() {
	var all []*reg
	placed := map[string]int{}
	for i, in := range b.code {
		for _, r := range in.regs() {
			if !slices.Contains(all, r) {
				all, r.first = append(all, r), i
			}
			r.last = i
		}
		if in.op == opLabel {
			placed[in.label] = i
		} else if top, backward := placed[in.label]; backward {
			for _, r := range all {
				if r.first < top && r.last > top {
					r.last = i
				}
			}
		}
	}
}
