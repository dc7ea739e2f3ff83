// Package philox computes in Go what the library's random does, for tests and benchmarks to compare with.
package philox

import (
	"math"
	"math/bits"
)

// Block is Philox4x32-10, of Salmon, Moraes, Dror and Shaw.
func Block(counter [4]uint32, key [2]uint32) [4]uint32 {
	a, b, c, d := counter[0], counter[1], counter[2], counter[3]
	for range 10 {
		hi0, lo0 := bits.Mul32(0xD2511F53, a)
		hi1, lo1 := bits.Mul32(0xCD9E8D57, c)
		a, b, c, d = hi1^b^key[0], lo1, hi0^d^key[1], lo0
		key[0] += 0x9E3779B9
		key[1] += 0xBB67AE85
	}
	return [4]uint32{a, b, c, d}
}

// Words returns random.bits for the four n that share n/4.
func Words(seed, stream, n uint32) [4]uint32 {
	return Block([4]uint32{n / 4, stream}, [2]uint32{seed})
}

// Uniform returns random.uniform for a word.
func Uniform(word uint32) float64 { return (float64(word>>9) + 0.5) / (1 << 23) }

// Normals returns random.normal for the four n that gave the words.
func Normals(words [4]uint32) (z [4]float64) {
	for i := 0; i < 4; i += 2 {
		radius := math.Sqrt(-2 * math.Log(Uniform(words[i])))
		sin, cos := math.Sincos(2 * math.Pi * Uniform(words[i+1]))
		z[i], z[i+1] = radius*cos, radius*sin
	}
	return z
}
