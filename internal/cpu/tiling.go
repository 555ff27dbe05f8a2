package cpu

const (
	// itemsPerThread is how finely a kernel's work is cut, so that threads finish together.
	itemsPerThread = 4
	// maxItemCycles bounds the time between checks for cancellation.
	maxItemCycles = 4 << 20
)

// A tiling cuts an m×n product into blocks for threads.
type tiling struct {
	m, n, panel          int
	rowBlocks, colBlocks int
	byColumns            bool // neighbouring items share columns, not rows
}

// newTiling cuts along the longer side, so that the larger operand is read only once.
func (k *isa) newTiling(m, n, depth, threads int) tiling {
	t := tiling{m: m, n: n, panel: k.panel, rowBlocks: ceilDiv(m, blockRows(depth)), colBlocks: 1, byColumns: n > m}
	panels, tiles := ceilDiv(n, k.panel), ceilDiv(m, tileRows)
	if threads > 1 {
		want := threads * max(1, min(itemsPerThread, k.productCycles(m, n, depth)/(threads*minShare)))
		if t.byColumns {
			t.colBlocks = evenBlocks(panels, want, threads)
			ragged := n%k.panel != 0 && panels <= 2*threads && tiles >= threads
			if ragged || t.colBlocks%threads != 0 {
				t.rowBlocks, t.byColumns = roundUp(t.rowBlocks, threads), !ragged
			}
		} else {
			t.rowBlocks = roundUp(max(t.rowBlocks, min(want, tiles/4)), threads)
		}
		t.rowBlocks = min(t.rowBlocks, tiles)
	}
	longest := k.productCycles(ceilDiv(m, t.rowBlocks), n, depth)
	t.colBlocks = min(panels, max(t.colBlocks, longest/maxItemCycles))
	return t
}

// evenBlocks returns into how many blocks, at most want, to cut units so that each
// thread gets the same amount, if that can be done.
func evenBlocks(units, want, threads int) int {
	for blocks := want; blocks >= threads; blocks -= threads {
		if units%blocks == 0 {
			return blocks
		}
	}
	return min(units, want)
}

// productCycles estimates the time of a product. With few rows, reading B sets it.
func (k *isa) productCycles(m, n, depth int) int {
	return k.cycles(max(m, 2), roundUp(n, k.lanes), depth+4)
}

func (t *tiling) items() int { return t.rowBlocks * t.colBlocks }

// block returns the rows and columns of an item.
func (t *tiling) block(item int) (m0, m1, n0, n1 int) {
	row, col := item/t.colBlocks, item%t.colBlocks
	if t.byColumns {
		row, col = item%t.rowBlocks, item/t.rowBlocks
	}
	unit := tileRows
	if t.m < 100*tileRows { // equal blocks matter more than full tiles
		unit = 1
	}
	m0, m1 = spread(t.m, unit, t.rowBlocks, row)
	n0, n1 = spread(t.n, t.panel, t.colBlocks, col)
	return m0, m1, n0, n1
}

// spread is share in multiples of unit, with the larger parts spread out evenly.
func spread(n, unit, parts, i int) (lo, hi int) {
	if parts == 1 {
		return 0, n
	}
	units := int64(ceilDiv(n, unit))
	bound := func(i int) int { return min(n, int((units*int64(i)+int64(parts)-1)/int64(parts))*unit) }
	return bound(i), bound(i + 1)
}
