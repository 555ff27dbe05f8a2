package tfjson

import (
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"
)

// maxDigits is the most decimal digits that always fit in a uint64.
const maxDigits = 19

// number is a JSON number. If it is short, its magnitude is mantissa × 10^exponent.
type number struct {
	text                   []byte
	mantissa               uint64
	exponent               int
	negative, whole, short bool
}

// number reads the number at the position. If there is none it stays where it is.
func (s *scanner) number(n *number) bool {
	text, at := s.text, s.at
	*n = number{whole: true}
	if n.negative = at < len(text) && text[at] == '-'; n.negative {
		at++
	}
	first := at
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		n.mantissa = n.mantissa*10 + uint64(text[at]-'0')
	}
	digits := at - first
	switch {
	case digits == 0:
		return s.nonFinite(n, at)
	case text[first] != '0':
	case digits > 1:
		return false
	default:
		digits = 0
	}
	if at < len(text) && text[at] == '.' {
		at++
		point := at
		for digits == 0 && at < len(text) && text[at] == '0' {
			at++
		}
		first = at
		if n.mantissa, at = appendDigits(n.mantissa, text, at); at == point {
			return false
		}
		digits, n.exponent, n.whole = digits+at-first, point-at, false
	}
	n.short = digits <= maxDigits
	if at < len(text) && text[at]|0x20 == 'e' {
		if at = n.readExponent(text, at+1); at < 0 {
			return false
		}
	}
	n.text, s.at = text[s.at:at], at
	return true
}

// appendDigits adds a run of digits to a value, which wraps if there are too many.
func appendDigits(value uint64, text []byte, at int) (_ uint64, end int) {
	const ones = 0x0101010101010101
	for ; len(text)-at >= 8; at += 8 {
		lanes := binary.LittleEndian.Uint64(text[at:]) ^ '0'*ones
		if (lanes|(lanes+0x76*ones))&(0x80*ones) != 0 { // some byte is above 9
			break
		}
		lanes = (lanes*10 + lanes>>8) & 0x00ff00ff00ff00ff
		lanes = (lanes*100 + lanes>>16) & 0x0000ffff0000ffff
		value = value*1e8 + (lanes*1e4+lanes>>32)&0xffffffff
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		value = value*10 + uint64(text[at]-'0')
	}
	return value, at
}

// readExponent returns where the exponent ends, or -1 if it has no digits.
func (n *number) readExponent(text []byte, at int) int {
	sign := 1
	if at < len(text) && (text[at] == '-' || text[at] == '+') {
		if text[at] == '-' {
			sign = -1
		}
		at++
	}
	power, end := appendDigits(0, text, at)
	if end == at {
		return -1
	}
	n.exponent, n.whole, n.short = n.exponent+sign*int(power), false, n.short && end-at <= 4
	return end
}

func (s *scanner) nonFinite(n *number, afterSign int) bool {
	start := s.at
	if s.at = afterSign; s.word("NaN") {
		n.text = s.text[afterSign:s.at]
	} else if s.word("Infinity") || s.word("Inf") {
		n.text = s.text[start:s.at]
	} else {
		s.at = start
		return false
	}
	n.whole = false
	return true
}

// exactPowers are the powers of ten that a float64 holds exactly.
var exactPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// estimate returns n after two roundings, or only one if the mantissa fits a float64.
func (n *number) estimate() (value float64, ok bool) {
	if !n.short || n.exponent <= -len(exactPowers) || n.exponent >= len(exactPowers) {
		return 0, false
	}
	if value = float64(n.mantissa); n.exponent < 0 {
		value /= exactPowers[-n.exponent]
	} else {
		value *= exactPowers[n.exponent]
	}
	if n.negative {
		value = -value
	}
	return value, true
}

// float64 returns the nearest float64, which is infinite if n is out of range.
func (n *number) float64() float64 {
	if value, ok := n.estimate(); ok && n.mantissa <= 1<<53 {
		return value
	}
	value, _ := strconv.ParseFloat(unsafe.String(unsafe.SliceData(n.text), len(n.text)), 64)
	return value
}

// float32 returns float32(n.float64()). Clients print floats with 17 digits, too many for an exact
// estimate, but its error shows in a float32 only when it falls next to halfway between two.
func (n *number) float32() float32 {
	const dropped, margin = 52 - 23, 8
	if value, ok := n.estimate(); ok && math.Float64bits(value)&(1<<dropped-1)-(1<<(dropped-1)-margin) > 2*margin {
		return float32(value)
	}
	return float32(n.float64())
}

// integer returns n in two's complement, if it is a whole number that fits a type of so many bits.
func (n *number) integer(bits int, signed bool) (value uint64, ok bool) {
	value, ok = n.mantissa, n.whole
	if ok && !n.short {
		var err error
		value, err = strconv.ParseUint(string(n.text), 10, 64)
		ok = err == nil
	}
	most := uint64(math.MaxUint64) >> (64 - bits)
	switch {
	case signed && n.negative:
		return -value, ok && value <= most/2+1
	case signed:
		return value, ok && value <= most/2
	}
	return value, ok && value <= most && (!n.negative || value == 0)
}
