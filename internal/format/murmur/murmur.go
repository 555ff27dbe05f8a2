// Package murmur is the hash that TensorFlow calls Hash64. Its values appear in files and on the wire.
package murmur

import "encoding/binary"

// Sum64 is MurmurHash64A with TensorFlow's seed.
func Sum64(data []byte) uint64 {
	const seed, multiplier, shift = 0xdecafcaffe, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
