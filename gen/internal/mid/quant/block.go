package quant

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A block reads the fields of one block of a row.
type block struct {
	*flow.Spec
	machine *target.Machine
	words   *ir.Buffer
	// row has the subscripts before the last, and start is the block's place in that row, in units of two bytes.
	row   []*ir.Expr
	start *ir.Expr
	// natural says that the last subscript is never negative, whatever later passes do.
	natural bool
}

// A field is the bits of a u32 from one on.
type field struct{ word, bit *ir.Expr }

// divide returns x / n and x % n for a power of two. Neighbours share them once they are Quo and Rest, which would
// break the proofs of bounds below 0. Unless b is natural, lowering makes them that where it can.
func (b block) divide(x *ir.Expr, n int) (quotient, rest *ir.Expr) {
	if !b.natural {
		return b.Apply(ir.OpDiv, x, b.Int(int64(n))), b.Apply(ir.OpRem, x, b.Int(int64(n)))
	}
	// The terms that stay below a factor of n only add to the rest, so all elements of a group have one quotient.
	for factor := n; ; factor /= 2 {
		terms, constant := b.Poly(x).SplitConst()
		terms = slices.DeleteFunc(slices.Clone(terms), func(t ir.Term) bool { return t.Coef%int64(factor) == 0 })
		low := b.Plus(b.FromPoly(terms), int(constant)%factor)
		if high := b.Sub(x, low); factor == 1 || b.Inside(low, b.Int(int64(factor))).IsBool(true) && b.NotNegative(high) {
			high, divisor := b.Divided(high, factor), b.Int(int64(n/factor))
			return b.Quo(high, divisor), b.Add(b.Times(b.Rest(high, divisor), factor), low)
		}
	}
}

func (b block) load(index *ir.Expr) *ir.Expr {
	return b.Convert(plan.U32, b.Load(b.words, append(slices.Clip(b.row), index)...))
}

// byteOf returns an element of the array of bytes at an even offset. Its word holds the array's aligned group
// of two or four, wherever the block starts, so neighbours share it and their bits are constants.
func (b block) byteOf(offset int, index *ir.Expr) field {
	group, within := b.divide(index, b.words.Type.Size())
	first, bit := b.Plus(b.start, offset/2), b.Times(within, 8)
	switch {
	case b.words.Type == plan.U16:
		return field{b.load(b.Add(first, group)), bit}
	case b.MultipleOf(first, 2):
		return field{b.load(b.Add(b.Divided(first, 2), group)), bit}
	}
	word, odd := b.divide(first, 2)
	low, high := b.load(b.Add(word, group)), b.load(b.Plus(b.Add(word, group), 1))
	return field{b.Select(b.Eq(odd, b.Int(0)), low, b.or(b.right(low, b.Int(16)), b.Apply(ir.OpShl, high, b.Int(16)))), bit}
}

// nibbleOf returns the low or the high half of a byte. A shift that is not constant is of the whole word, for its bytes to share.
func (b block) nibbleOf(f field, high *ir.Expr) field {
	if high.Op == ir.OpConst {
		return field{f.word, b.Add(f.bit, b.Times(high, 4))}
	}
	return field{b.right(f.word, b.Times(high, 4)), f.bit}
}

// half returns the f16 at an even offset.
func (b block) half(offset int) *ir.Expr {
	at := b.Plus(b.start, offset/2)
	if b.words.Type == plan.U16 {
		return b.Apply(ir.OpHalf, b.load(at))
	}
	if b.MultipleOf(b.start, 2) {
		return b.Apply(ir.OpHalf, b.right(b.load(b.Plus(b.Divided(b.start, 2), offset/4)), b.Int(int64(offset%4*8))))
	}
	word, odd := b.divide(at, 2)
	return b.Apply(ir.OpHalf, b.Select(b.Eq(odd, b.Int(0)), b.load(word), b.right(b.load(word), b.Int(16))))
}

// within returns f as one of the first n bits of a word. Neighbours differ in the constant, and share the shift by the rest.
func (b block) within(f field, n int) (word *ir.Expr, bit int) {
	moving, constant := b.Poly(f.bit).SplitConst()
	bit = int(constant) % n
	return b.right(b.right(f.word, b.FromPoly(moving)), b.Int(constant-int64(bit))), bit
}

// number returns the unsigned integer of a width in f, less a bias, as an f32.
func (b block) number(f field, width, bias int) *ir.Expr { return b.scaled(f, width, bias, 0) }

// scaled is number times 2 to an exponent. The integer becomes part of the fraction of a power of two, which is
// then subtracted: a GPU does that several times as fast as it converts an integer.
func (b block) scaled(f field, width, bias, exponent int) *ir.Expr {
	const fraction = 23
	word, bit := b.within(f, 16)
	power := math.Ldexp(1, fraction-bit+exponent)
	// An instruction takes one constant. So neighbours share a word whose upper half is all ones, from which each mask also takes its exponent.
	raised := b.and(b.or(word, b.Const(plan.U32, 0xffff0000)), uint64(math.Float32bits(float32(power)))|(1<<width-1)<<bit)
	return b.Sub(b.Bitcast(plan.F32, raised), b.Float(plan.F32, power+math.Ldexp(float64(bias), exponent)))
}

// nibble returns an f32 that is the four bits in f when it is multiplied by 2 to the exponent.
// Bits without a bias are a subnormal f16 as they stand, and one mask serves both halves of a word.
func (b block) nibble(f field) (x *ir.Expr, exponent int) {
	if !b.machine.WidensHalves {
		return b.number(f, 4, 0), 0
	}
	const leastHalf = -24
	word, bit := b.within(f, 32)
	pair := b.and(b.right(word, b.Int(int64(bit&8))), 0x000f000f<<(bit&4))
	return b.Apply(ir.OpHalf, b.right(pair, b.Int(int64(bit&16)))), -leastHalf - bit&4
}

// signed returns the i8 in f as an f32.
func (b block) signed(f field) *ir.Expr {
	return b.number(field{b.Apply(ir.OpXor, f.word, b.Const(plan.U32, 0x80*eachByte)), f.bit}, 8, 0x80)
}

// eachByte repeats a mask in all bytes of a word.
const eachByte = 0x01010101

func (b block) and(x *ir.Expr, mask uint64) *ir.Expr {
	return b.Apply(ir.OpAnd, x, b.Const(plan.U32, mask))
}
func (b block) or(x, y *ir.Expr) *ir.Expr        { return b.Apply(ir.OpOr, x, y) }
func (b block) right(x, count *ir.Expr) *ir.Expr { return b.Apply(ir.OpShr, x, count) }
