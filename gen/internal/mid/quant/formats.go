package quant

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A format is how to read a quantised type.
type format struct {
	// element returns the value of a block's i'th.
	element func(b block, i *ir.Expr) *ir.Expr
	// group is large enough to repay its scales. In a larger one, neighbouring lanes would read more lines of the cache at once.
	group group
	// paired takes a group from each of two blocks where it can. Every other block starts in the middle of a word, and
	// then no lane need test whether its own does. That repays the registers only if a group reads many words.
	paired bool
}

var formats = map[ir.Type]format{
	plan.Q8_0: {block.byteElement, group{runs: 1, length: 8, stride: 32}, false},
	plan.Q4_0: {block.nibbleElement, group{runs: 2, length: 8, stride: 16}, false},
	plan.Q4_K: {block.offsetElement, group{runs: 2, length: 16, stride: 32}, false},
	plan.Q6_K: {block.sixBitElement, group{runs: 4, length: 8, stride: 32}, true},
}

// byteElement reads q8_0: an f16 scale, then 32 i8s.
func (b block) byteElement(i *ir.Expr) *ir.Expr {
	return b.Mul(b.half(0), b.signed(b.byteOf(2, i)))
}

// nibbleElement reads q4_0: an f16 scale, then 16 bytes. Their low nibbles come first, and all stand for 8 less.
func (b block) nibbleElement(i *ir.Expr) *ir.Expr {
	nibble, index := b.divide(i, 16)
	return b.Mul(b.half(0), b.number(b.nibbleOf(b.byteOf(2, index), nibble), 4, 8))
}

// offsetElement reads q4_k, in which each part of 32 elements has a scale and an offset of six bits.
// A block has an f16 that multiplies each kind, 12 bytes for those, and 32 bytes for each two parts.
func (b block) offsetElement(i *ir.Expr) *ir.Expr {
	part, index := b.divide(i, 32)
	pair, nibble := b.divide(part, 2)
	quant, exponent := b.nibble(b.nibbleOf(b.byteOf(16, b.Add(b.Times(pair, 32), index)), nibble))

	// The first four parts have a byte each. The others have the two bits that those leave, and a nibble.
	late, place := b.divide(part, 4)
	sixBits := func(offset int, nibbleAt int64) field {
		own, nibbles := b.byteOf(offset, b.Int(0)).word, b.byteOf(12, b.Int(0)).word
		joined := b.or(b.and(b.right(nibbles, b.Int(nibbleAt)), 0x0f*eachByte), b.and(b.right(own, b.Int(2)), 0x30*eachByte))
		return field{b.Select(b.Eq(late, b.Int(0)), own, joined), b.Times(place, 8)}
	}
	scale := b.Mul(b.half(0), b.scaled(sixBits(4, 0), 6, 0, exponent))
	offset := b.Mul(b.Apply(ir.OpNeg, b.half(2)), b.number(sixBits(8, 4), 6, 0))
	// As a sum, this takes the product with the element into one multiply-add.
	return b.Add(offset, b.Mul(scale, quant))
}

// sixBitElement reads q6_k: 128 bytes of low nibbles, 64 of the two bits above them, an i8 scale for each 16 elements,
// and an f16 that multiplies those. Each half of the block has its own half of the bytes, and all stand for 32 less.
func (b block) sixBitElement(i *ir.Expr) *ir.Expr {
	side, within := b.divide(i, 128)
	nibble, lowIndex := b.divide(within, 64)
	quarter, highIndex := b.divide(within, 32)
	low, high := b.byteOf(0, b.Add(b.Times(side, 64), lowIndex)), b.byteOf(128, b.Add(b.Times(side, 32), highIndex))
	above := b.Apply(ir.OpShl, b.right(high.word, b.Times(quarter, 2)), b.Int(4))
	joined := b.or(b.and(b.right(low.word, b.Times(nibble, 4)), 0x0f*eachByte), b.and(above, 0x30*eachByte))
	part, _ := b.divide(i, 16)
	return b.Mul(b.Mul(b.half(208), b.signed(b.byteOf(192, part))), b.number(field{joined, low.bit}, 6, 32))
}
