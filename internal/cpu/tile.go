package cpu

import "unsafe"

const (
	tileRows = 6
	// The table of product kernels has one for each height and width of tile, and
	// then gemmPeak, which only measures the processor.
	gemmPeak    = tileRows * 4
	gemmKernels = gemmPeak + 1
)

// rowOffsets locates one row of a product in its input and in its output.
type rowOffsets struct{ a, c int }

// gemmArgs asks for tiles×panels tiles of a product. A row of the left matrix is
// tapCount runs of depth floats, which start at a + the row's offset + the tap's.
// All distances are in floats.
type gemmArgs struct {
	a, b, c      *float32
	bias, addend *float32 // optional; addend is laid out like c
	rows         *rowOffsets
	taps         *int

	tapCount, depth      int
	tiles, panels        int
	bStride, panelStride int // between the rows of a panel, and between panels
	tail                 int // columns in the last vector of a tile
	clamp                int
	lo, hi               float32

	// While it works, the kernel fetches memory from prefetch onwards into the cache.
	prefetch     uintptr
	prefetchStep int // in bytes

	// The assembly's own variables.
	row, panel                                  uintptr
	column, tilesLeft, panelsLeft, tapCountLeft int
}

// gemm computes tiles that are height rows by width vectors.
func (k *isa) gemm(height, width int, args *gemmArgs) {
	if k.gemmCode == nil {
		gemmGo(height, width*k.lanes, (width-1)*k.lanes+args.tail, args)
		return
	}
	call(k.gemmCode[(width-1)*tileRows+height-1], unsafe.Pointer(args), true)
}

// gemmGo is the twin of the product kernels, for panels that are width wide, of
// which cols count.
func gemmGo(height, width, cols int, args *gemmArgs) {
	rows := unsafe.Slice(args.rows, args.tiles*height)
	for i := 0; i < len(rows); i += 2 {
		pair := rows[i:min(i+2, len(rows))]
		for p := range args.panels {
			for col := 0; col < cols; col += 4 {
				sums := args.quads(pair[0].a, pair[len(pair)-1].a, p*args.panelStride+col)
				for r, row := range pair {
					args.store(sums[r][:min(4, cols-col)], row.c, p*width+col)
				}
			}
		}
	}
}

// quads multiplies two rows of A by four columns of B, which just fits the registers.
func (args *gemmArgs) quads(upper, lower, at int) [2][4]float32 {
	var u0, u1, u2, u3, l0, l1, l2, l3 float32
	b, stride := unsafe.Pointer(args.b), 4*args.bStride
	at *= 4
	for _, tap := range unsafe.Slice(args.taps, args.tapCount) {
		below := view(args.a, lower+tap, args.depth)
		for i, u := range view(args.a, upper+tap, len(below)) {
			w, l := (*[4]float32)(unsafe.Add(b, at)), below[i]
			u0, l0 = u0+u*w[0], l0+l*w[0]
			u1, l1 = u1+u*w[1], l1+l*w[1]
			u2, l2 = u2+u*w[2], l2+l*w[2]
			u3, l3 = u3+u*w[3], l3+l*w[3]
			at += stride
		}
	}
	return [2][4]float32{{u0, u1, u2, u3}, {l0, l1, l2, l3}}
}

func (args *gemmArgs) store(sums []float32, row, col int) {
	for j, sum := range sums {
		if args.bias != nil {
			sum += *offset(args.bias, col+j)
		}
		if args.addend != nil {
			sum += *offset(args.addend, row+col+j)
		}
		*offset(args.c, row+col+j) = finishValue(sum, args.clamp, args.lo, args.hi)
	}
}
