// Package jpeg reads and writes JPEG images with the arithmetic of libjpeg-turbo.
//
// The standard leaves the inverse transform, chroma upsampling and colour conversion
// inexact, and image/jpeg chooses differently, so its pixels are not those that a model
// was trained on. This package reads 8-bit Huffman-coded images, sequential or progressive.
//
// Damaged files may decode differently: the detail that an incomplete progressive image
// lacks is not estimated, and the blocks at the cut of a truncated one are arbitrary.
package jpeg

// Markers, without their leading 0xff.
const (
	markerBaseline    = 0xc0
	markerExtended    = 0xc1
	markerProgressive = 0xc2
	markerHuffman     = 0xc4
	markerLastFrame   = 0xcf
	markerRestart     = 0xd0 // the first of eight
	markerStart       = 0xd8
	markerEnd         = 0xd9
	markerScan        = 0xda
	markerQuantizer   = 0xdb
	markerInterval    = 0xdd
	markerJFIF        = 0xe0
	markerXMP         = 0xe1
	markerAdobe       = 0xee
)

const (
	blockSide = 8
	blockSize = blockSide * blockSide
	maxSide   = 65500
)

// block is the coefficients of 8x8 samples, in row-major order.
type block [blockSize]int16

// zigzag gives the place in a block of each coefficient in the file's order.
var zigzag = func() (order [blockSize]uint8) {
	n := 0
	for diagonal := range 2*blockSide - 1 {
		for i := range diagonal + 1 {
			row, column := i, diagonal-i
			if diagonal%2 == 0 {
				row, column = column, row
			}
			if row < blockSide && column < blockSide {
				order[n] = uint8(row*blockSide + column)
				n++
			}
		}
	}
	return order
}()

// component is one colour channel. It has h by v blocks in each minimum coded unit.
type component struct {
	id, table byte
	h, v      int
	quantizer *[blockSize]uint16 // in row-major order
	blocks    []block
	stride    int // blocks in a row
}

// frame is an image as coefficients.
type frame struct {
	width, height int
	components    []component
	maxH, maxV    int
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// units returns how many minimum coded units cover the image.
func (f *frame) units() (across, down int) {
	return ceilDiv(f.width, f.maxH*blockSide), ceilDiv(f.height, f.maxV*blockSide)
}

// extent returns how many of a component's blocks hold some of the image.
func (f *frame) extent(c *component) (across, down int) {
	return ceilDiv(f.width*c.h, f.maxH*blockSide), ceilDiv(f.height*c.v, f.maxV*blockSide)
}

func (f *frame) allocate() {
	across, down := f.units()
	for i := range f.components {
		c := &f.components[i]
		c.stride = across * c.h
		c.blocks = make([]block, c.stride*down*c.v)
	}
}

// scanUnits returns how many units a scan of some components has. That of a lone component is one block.
func (f *frame) scanUnits(members []*component) (across, down int) {
	if len(members) == 1 {
		return f.extent(members[0])
	}
	return f.units()
}

// eachBlock visits the blocks of one unit of a scan, in the file's order.
func eachBlock(members []*component, x, y int, visit func(member int, b *block)) {
	if c := members[0]; len(members) == 1 {
		visit(0, &c.blocks[y*c.stride+x])
		return
	}
	for i, c := range members {
		for row := y * c.v; row < (y+1)*c.v; row++ {
			for column := x * c.h; column < (x+1)*c.h; column++ {
				visit(i, &c.blocks[row*c.stride+column])
			}
		}
	}
}

func clampByte(x int32) uint8 { return uint8(min(max(x, 0), 255)) }
