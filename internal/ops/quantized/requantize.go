package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func requantizeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "Requantize", Shape: withBounds(1, kernel.Unchanged), Run: requantize},
		{Name: "QuantizeDownAndShrinkRange", Shape: withBounds(1, kernel.Unchanged), Run: shrinkRange},
		{Name: "RequantizationRange", Shape: withBounds(1, kernel.ScalarOutputs), Run: requantizationRange},
	}
}

// usedRange returns the part of its grid that input 0 uses, extended down to zero.
func usedRange(c *kernel.Context) grid {
	g, least, greatest := gridOf(c, 0, 1), int32(math.MaxInt32), int32(math.MinInt32)
	for _, code := range codesOf(c.In(0)) {
		least, greatest = min(least, code), max(greatest, code)
	}
	return grid{min(g.value(least), 0), g.value(greatest), c.OutTypes[0]}
}

func requantizationRange(c *kernel.Context) error {
	usedRange(c).publish(c)
	return nil
}

func shrinkRange(c *kernel.Context) error {
	moveTo(c, usedRange(c))
	return nil
}

func requantize(c *kernel.Context) error {
	to := gridOf(c, 0, 3)
	if to.dtype = c.OutTypes[0]; !(to.min <= 0 && to.min <= to.max) {
		return status.Invalidf("the requested range must start at or below zero and not fall, but is [%v, %v]", to.min, to.max)
	}
	moveTo(c, to)
	return nil
}

// moveTo outputs input 0 on another grid.
func moveTo(c *kernel.Context, to grid) {
	from, codes := gridOf(c, 0, 1), codesOf(c.In(0))
	if from.dtype == tensor.QInt32 && to.dtype == tensor.QUint8 {
		narrow(codes, from, to)
	} else {
		from.recode(codes, to)
	}
	store(c.Out(0), codes)
	to.publish(c)
}

// narrow takes 32-bit codes to unsigned bytes by a linear map in fixed point.
func narrow(codes []int32, from, to grid) {
	const (
		fractionBits = 16
		one          = 1 << fractionBits
	)
	width := float64(to.max - to.min)
	if width == 0 {
		clear(codes)
		return
	}
	centre := (from.min + from.max) / 2 // the value of code 0
	slope := wide(math.MaxUint8 * one * float64(from.max-from.min) / width)
	intercept := wide(float64(centre*float32(math.MaxUint8/width)*one)) - wide(math.Round(one*(float64(to.min)*math.MaxUint8)/width))
	for i, code := range codes {
		codes[i] = int32(min(max((int64(code)*slope>>32+intercept+one/2)>>fractionBits, 0), math.MaxUint8))
	}
}
