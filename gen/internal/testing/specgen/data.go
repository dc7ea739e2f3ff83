package specgen

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

func (b *buffer) data(r *rand.Rand, s sizes) *tensor.Tensor {
	if b.fill != nil {
		return b.fill(r, s)
	}
	t := tensor.New(b.typ, s.shape(b.axes)...)
	anyBits, special := r.IntN(3) == 0, r.IntN(16) == 0
	for i := range t.Len() {
		switch {
		case b.typ.IsInteger() && anyBits:
			t.Set(i, r.Uint64())
		case b.typ.IsInteger() && special && r.IntN(4) == 0:
			highBit := uint64(1) << (8*b.typ.Size() - 1)
			t.Set(i, []uint64{highBit, highBit - 1, math.MaxUint64}[r.IntN(3)])
		case b.typ.IsFloat() && special && r.IntN(1+t.Len()/3) == 0:
			t.Set(i, tensor.FromFloat(b.typ, []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[r.IntN(3)]))
		default:
			t.Set(i, smallValue(r, b.typ, b.holds.fraction))
		}
	}
	return t
}

// smallValue returns a value no larger than small, with at most the given bits of fraction.
func smallValue(r *rand.Rand, typ plan.Type, fraction int) uint64 {
	switch {
	case typ == plan.Bool:
		return r.Uint64N(2)
	case typ.IsFloat():
		units := small << min(fraction, 2)
		return tensor.FromFloat(typ, math.Ldexp(float64(r.IntN(2*units+1)-units), -min(fraction, 2)))
	case typ.IsUnsigned():
		return r.Uint64N(small + 1)
	}
	return tensor.FromInt(typ, r.Int64N(2*small+1)-small)
}

// integers adds an input that no other statement uses, with the elements that values gives for its length.
func (g *generator) integers(typ plan.Type, axes []*dim, values func(r *rand.Rand, s sizes, n int) []int) *buffer {
	b := g.private("at", typ, axes)
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(typ, s.shape(axes)...)
		for i, v := range values(r, s, t.Len()) {
			t.Set(i, uint64(v))
		}
		return t
	}
	return b
}

// keys adds subscripts into an axis: spread evenly, or crowded into a few. They reach up to margin outside it.
func (g *generator) keys(axes []*dim, into *dim, margin int) *buffer {
	typ := g.pick64(plan.I32, plan.I64)
	if margin == 0 && g.chance(25) {
		typ = g.pick64(plan.U32, plan.U64)
	}
	crowded := g.chance(30)
	return g.integers(typ, axes, func(r *rand.Rand, s sizes, n int) []int {
		keys := make([]int, n)
		for i := range keys {
			if keys[i] = r.IntN(max(s.of(into)+2*margin, 1)) - margin; crowded && r.IntN(8) > 0 {
				keys[i] %= 3
			}
		}
		return keys
	})
}

// starts adds the ascending offsets at which the segments of an axis begin, and the end of the last.
func (g *generator) starts(segments, of *dim) *buffer {
	power := pick(g, 1.0, 6.0)
	return g.integers(plan.I32, []*dim{{name: segments.name + " + 1", base: segments, offset: 1}}, func(r *rand.Rand, s sizes, n int) []int {
		starts := make([]int, n)
		for i := range starts {
			starts[i] = int(math.Pow(r.Float64(), power) * float64(s.of(of)+1))
		}
		slices.Sort(starts)
		return starts
	})
}

// matrix adds a csr input whose rows are short, long or of every length, and returns the most entries in one.
func (g *generator) matrix(typ plan.Type, rows, cols *dim) (b *buffer, longest int) {
	b = g.private("A", typ, []*dim{rows, cols})
	b.csr = true
	longest, power := 7, 1.0
	switch share := g.maxPoints / 4 / max(g.sizes[rows], 1); g.IntN(3) {
	case 1:
		longest = min(max(share, 7), pick(g, 40, 300, 3000))
	case 2:
		longest, power = min(max(30*share, 7), 20000), 30
	}
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		ptr, col, values := []int32{0}, []int32{}, []uint64{}
		for row := range s[rows] {
			for range min(s[cols], 1) * int(math.Pow(r.Float64(), power)*float64(longest+1)) {
				j := r.IntN(s[cols])
				if r.IntN(8) == 0 {
					j = row % s[cols]
				}
				// Duplicates are equal, so adding them before or after a product with an infinity is the same.
				col, values = append(col, int32(j)), append(values, conversion(typ, (row*5+j*3)%4))
			}
			ptr = append(ptr, int32(len(col)))
		}
		t := tensor.Of(typ, values)
		t.Shape, t.Ptr, t.Col = s.shape(b.axes), ptr, col
		return t
	}
	return b, longest
}

// conversion returns v as a value of the numeric type typ.
func conversion(typ plan.Type, v int) uint64 {
	if typ.IsFloat() {
		return tensor.FromFloat(typ, float64(v))
	}
	return tensor.FromInt(typ, int64(v))
}

// finiteData returns a fill of multiples of a quarter no larger than bound.
func (b *buffer) finiteData(bound int) func(*rand.Rand, sizes) *tensor.Tensor {
	return func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(b.typ, s.shape(b.axes)...)
		for i := range t.Len() {
			t.Set(i, tensor.FromFloat(b.typ, float64(r.IntN(8*bound+1)-4*bound)/4))
		}
		return t
	}
}

// finiteInput adds floats that no other statement uses, and among which is no NaN and no infinity.
func (g *generator) finiteInput(typ plan.Type, axes []*dim, bound int) *buffer {
	b := g.private("x", typ, axes)
	b.fill, b.holds.fraction = b.finiteData(bound), 2
	return b
}
