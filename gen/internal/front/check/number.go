package check

import (
	"fmt"
	"go/constant"
	"go/token"
	"math"
	"math/big"
	"strconv"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// maxBits bounds an untyped integer constant, as in Go.
const maxBits = 512

// A number is an untyped numeric constant.
type number struct {
	// exact is an Int or a Float; nil for an infinity or NaN, which is in special.
	exact   constant.Value
	special float64
	// rounded marks the result of a float function, which overflows f32 to an infinity as it would at run time.
	rounded bool
	// lost is the division that dropped a remainder on the way to this value, if one did.
	lost *division
}

type division struct {
	pos  token.Pos
	x, y constant.Value
}

func exact(v constant.Value) *number { return &number{exact: v} }

func rounded(f float64) *number {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return &number{special: f}
	}
	return &number{exact: constant.ToFloat(constant.MakeFloat64(f)), rounded: true}
}

func (n *number) value() value { return value{number: n} }

func (n *number) isFloat() bool { return n.exact == nil || n.exact.Kind() == constant.Float }

func (n *number) float() float64 {
	if n.exact == nil {
		return n.special
	}
	f, _ := constant.Float64Val(n.exact)
	return f
}

// integer returns n as an Int, or nil if it is not whole.
func (n *number) integer() constant.Value {
	if n.exact != nil {
		if whole := constant.ToInt(n.exact); whole.Kind() == constant.Int {
			return whole
		}
	}
	return nil
}

func (n *number) String() string {
	if n.isFloat() {
		return strconv.FormatFloat(n.float(), 'g', -1, 64)
	}
	return n.exact.String()
}

// bounded returns n unless it is too large to go on computing with.
func (c *checker) bounded(n *number, pos token.Pos) value {
	switch {
	case n.exact == nil:
	case !n.isFloat():
		if constant.BitLen(n.exact) > maxBits {
			return c.errorf(pos, "constant overflows the limit of %d bits", maxBits)
		}
	case math.IsInf(n.float(), 0):
		return c.errorf(pos, "constant overflows f64; for an infinity write inf")
	case n.float() == 0:
		n.exact = constant.ToFloat(constant.MakeInt64(0))
	default:
		// Exact fractions grow, and arithmetic on them is quadratic.
		words := (constant.BitLen(constant.Num(n.exact)) + constant.BitLen(constant.Denom(n.exact))) / 64
		c.work += 8 + words*(8+words/8)
	}
	return n.value()
}

// bits returns n as in ir.Expr.Bits, for a type that it fits.
func (c *checker) bits(n *number, t plan.Type, pos token.Pos) uint64 {
	if t.IsInteger() {
		whole := n.integer()
		if !inRange(whole, t) {
			low, high := intRange(t)
			c.errorf(pos, "constant %s overflows %s, which holds %s to %s", n, t, low, high)
		}
		return wrap(whole, t)
	}
	c.usedAsFloat(n, pos)
	if t == plan.F64 {
		return math.Float64bits(n.float())
	}
	f := float32(n.special)
	if n.exact != nil {
		if f, _ = constant.Float32Val(n.exact); math.IsInf(float64(f), 0) && !n.rounded {
			c.errorf(pos, "constant %s overflows f32; for an infinity write inf", n)
		}
	}
	return uint64(math.Float32bits(f))
}

// oddBits returns n as an f32 whose last bit is set if it is inexact. Rounding that to 16 bits is rounding n once.
func (c *checker) oddBits(n *number, pos token.Pos) uint64 {
	bits := c.bits(n, plan.F32, pos)
	nearest := float64(math.Float32frombits(uint32(bits)))
	if n.exact == nil || math.IsInf(nearest, 0) || bits&1 != 0 {
		return bits
	}
	size, nearestSize := foldExact(ir.OpAbs, n.exact), constant.MakeFloat64(math.Abs(nearest))
	switch {
	case constant.Compare(size, token.GTR, nearestSize):
		return bits + 1
	case constant.Compare(size, token.LSS, nearestSize):
		return bits - 1
	}
	return bits
}

// usedAsFloat refuses x * (1/2), which Go takes for x * 0.
func (c *checker) usedAsFloat(n *number, use token.Pos) {
	d := n.lost
	if d == nil {
		return
	}
	var note string
	if c.position(use).Line != c.position(d.pos).Line {
		note = c.note(use, "it is used here")
	}
	c.errorf(d.pos, "the integer division %s/%s drops its remainder and is then used as a float: write %s or %s.0/%s%s",
		d.x, d.y, exact(constant.BinaryOp(d.x, token.QUO, d.y)), d.x, d.y, note)
}

func intRange(t plan.Type) (low, high constant.Value) {
	one, width := constant.MakeInt64(1), uint(8*t.Size())
	low = constant.MakeInt64(0)
	if t.IsSigned() {
		width--
		low = constant.Shift(constant.MakeInt64(-1), token.SHL, width)
	}
	return low, constant.BinaryOp(constant.Shift(one, token.SHL, width), token.SUB, one)
}

func inRange(v constant.Value, t plan.Type) bool {
	low, high := intRange(t)
	return constant.Compare(low, token.LEQ, v) && constant.Compare(v, token.LEQ, high)
}

// wrap returns the low bits of an Int, as many as t has.
func wrap(v constant.Value, t plan.Type) uint64 {
	mask := constant.MakeUint64(math.MaxUint64 >> (64 - 8*t.Size()))
	bits, _ := constant.Uint64Val(constant.BinaryOp(v, token.AND, mask))
	return bits
}

// unwrap returns the Int that has the given low bits in t.
func unwrap(bits uint64, t plan.Type) constant.Value {
	unused := 64 - 8*t.Size()
	if t.IsSigned() {
		return constant.MakeInt64(int64(bits<<unused) >> unused)
	}
	return constant.MakeUint64(bits << unused >> unused)
}

// saturate converts a float to an integer type as the device does.
func saturate(n *number, t plan.Type) constant.Value {
	low, high := intRange(t)
	switch {
	case math.IsNaN(n.special):
		return constant.MakeInt64(0)
	case n.special > 0, n.exact != nil && constant.Compare(n.exact, token.GTR, high):
		return high
	case n.special < 0, constant.Compare(n.exact, token.LSS, low):
		return low
	}
	if whole := n.integer(); whole != nil {
		return whole
	}
	return constant.BinaryOp(constant.Num(n.exact), token.QUO_ASSIGN, constant.Denom(n.exact))
}

// key tells n from any number that could act differently.
func (n *number) key() string {
	if n.exact == nil {
		return fmt.Sprint(n.special)
	}
	text := fmt.Sprint(constant.Val(n.exact))
	if f, ok := constant.Val(n.exact).(*big.Float); ok {
		text = f.Text('p', 0)
	}
	return fmt.Sprintf("%s %t %t %t", text, n.isFloat(), n.rounded, n.lost != nil)
}
