package library_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/philox"
	"github.com/kiln/kiln/runtime/plan"
)

func TestRandom(t *testing.T) {
	seed, stream := scalar(0xDEADBEEF).as(plan.U32), scalar(-7).as(plan.I32)
	n := vector(0, 1, 2, 3, 4, 5, 6, 7, 1001, 1<<31-1, -1<<31, -2, -1).as(plan.I32)
	over := func(value func(words [4]uint32, i uint32) float64) array {
		return n.each(func(n float64) float64 {
			at := uint32(int32(n))
			return value(philox.Words(0xDEADBEEF, 1<<32-7, at), at%4)
		})
	}
	bits := over(func(words [4]uint32, i uint32) float64 { return float64(words[i]) }).as(plan.U32)
	uniform := over(func(words [4]uint32, i uint32) float64 { return philox.Uniform(words[i]) })
	normal := over(func(words [4]uint32, i uint32) float64 { return philox.Normals(words)[i] })
	in := arrays{"seed": seed, "stream": stream, "n": n}
	check(t, map[string]example{
		"known answer": {"y[i] = random.bits(0, 0, i)", nil, arrays{"y": vector(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8).as(plan.U32)}},
		"bits":         {"y = random.bits(seed, stream, n); z = random.bits(0xDEADBEEF, -7, u32(n))", in, arrays{"y": bits, "z": bits}},
		// Scaled, a uniform number is an odd integer, and so is compared exactly.
		"uniform": {"y = i32(random.uniform(seed, stream, n) * 16777216)", in, arrays{"y": uniform.each(func(u float64) float64 { return u * (1 << 24) }).as(plan.I32)}},
		"normal":  {"y[i] = random.normal(seed, stream, n[i])", in, arrays{"y": normal}},
	}, plan.F32)
}
