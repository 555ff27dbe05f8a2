// Package crc is the CRC-32C checksum as TensorFlow's files store it.
package crc

import (
	"hash/crc32"
	"math/bits"
)

// Sum is the checksum of the bytes added so far. The zero value is that of none.
type Sum uint32

// Of returns the checksum of data.
func Of(data []byte) Sum { return Sum(0).Add(data) }

// Add returns the checksum of s's bytes followed by data.
func (s Sum) Add(data []byte) Sum {
	return Sum(crc32.Update(uint32(s), crc32.MakeTable(crc32.Castagnoli), data))
}

// Masked returns the form in which files store a checksum.
func (s Sum) Masked() uint32 { return bits.RotateLeft32(uint32(s), -15) + 0xa282ead8 }

// Join returns the checksum of s's bytes followed by length bytes whose checksum is next.
func (s Sum) Join(next Sum, length int) Sum {
	// Each byte that follows multiplies s by x^8. Coefficients run from the top bit down.
	for power := Sum(1 << (31 - 8)); length > 0; length >>= 1 {
		if length&1 != 0 {
			s = s.times(power)
		}
		power = power.times(power)
	}
	return s ^ next
}

// times multiplies two polynomials modulo the checksum's.
func (s Sum) times(other Sum) (product Sum) {
	for ; other != 0; other <<= 1 {
		product ^= s * (other >> 31)
		s = s>>1 ^ crc32.Castagnoli*(s&1)
	}
	return product
}
