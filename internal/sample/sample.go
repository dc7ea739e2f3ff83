// Package sample makes seeded inputs for specs of which only the types and shapes are known.
package sample

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// Integers is a range of values, from Least up to but not including Bound.
type Integers struct{ Least, Bound int }

// Distinct stands for no fixed range. It makes each array a permutation of its indexes, or if it is very long, random ones.
var Distinct = Integers{}

// Ranges goes from the most varied data to the tamest. An integer may be a subscript or a divisor, so callers go down the list while runs fault.
var Ranges = []Integers{Distinct, {0, 256}, {1, 256}, {0, 16}, {1, 16}, {0, 2}, {0, 1}, {1, 2}}

// A Source gives the same arrays on every run and platform.
type Source struct {
	// Signed spreads floats over [-1, 1). Otherwise they lie in (0, 1], where more functions are defined.
	Signed   bool
	integers Integers
	random   *rand.Rand
}

// NewSource returns a source whose integers lie in the given range.
func NewSource(integers Integers) *Source {
	return &Source{integers: integers, random: rand.New(rand.NewPCG(1, 1))}
}

// period is a prime number of elements after which an array repeats. A GPU lowers its clocks while the host draws more.
const period = 1<<24 + 43

// Array returns the stored bytes of n elements.
func (s *Source) Array(typ plan.Type, n int) []byte {
	if typ.IsQuantised() {
		return s.blocks(typ, n)
	}
	data := make([]byte, 0, n*typ.Size()+8)
	if typ.IsInteger() && s.integers == Distinct && n <= period {
		for _, v := range s.random.Perm(n) {
			data = appendNumber(data, typ, float64(v))
		}
		return data
	}
	// An f64 uses all its bits, so that a pass through f32 shows.
	steps := int64(1 << 24)
	if typ == plan.F64 {
		steps = 1 << 53
	}
	for range min(n, period) {
		var x float64
		switch {
		case typ == plan.Bool:
			x = float64(s.random.IntN(2))
		case typ.IsInteger():
			x = float64(s.integers.Least + s.random.IntN(cmp.Or(s.integers.Bound, n)-s.integers.Least))
		case s.Signed:
			x = float64(s.random.Int64N(steps)-steps/2) / float64(steps/2)
		default:
			x = float64(s.random.Int64N(steps)+1) / float64(steps)
		}
		data = appendNumber(data, typ, x)
	}
	return repeated(data, n*typ.Size())
}

// repeated returns data and copies of it, up to a size.
func repeated(data []byte, size int) []byte {
	for len(data) < size {
		data = append(data, data[:min(len(data), size-len(data))]...)
	}
	return data
}

// Band returns a csr matrix with five diagonals. A square one is symmetric
// and positive definite but badly conditioned, so solvers neither diverge nor finish early.
func Band(typ plan.Type, rows, cols int) (ptr, col []int32, values []byte) {
	ptr = make([]int32, 1, rows+1)
	for i := range rows {
		for j := max(i-2, 0); j < min(i+3, cols); j++ {
			x := -1.0
			if i == j {
				x = 4
			}
			col, values = append(col, int32(j)), appendNumber(values, typ, x)
		}
		ptr = append(ptr, int32(len(col)))
	}
	return ptr, col, values
}

// Bits returns x as typ stores it.
func Bits(typ plan.Type, x float64) uint64 {
	switch typ {
	case plan.Bool:
		return min(uint64(int64(x)), 1)
	case plan.F16:
		return uint64(half.NewF16(x))
	case plan.BF16:
		return uint64(half.NewBF16(x))
	case plan.F32:
		return uint64(math.Float32bits(float32(x)))
	case plan.F64:
		return math.Float64bits(x)
	}
	return uint64(int64(x)) & (math.MaxUint64 >> (64 - 8*typ.Size()))
}

func appendNumber(data []byte, typ plan.Type, x float64) []byte {
	return binary.LittleEndian.AppendUint64(data, Bits(typ, x))[:len(data)+typ.Size()]
}
