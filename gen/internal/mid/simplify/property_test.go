package simplify_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

var (
	arithmetic = []ir.Op{ir.OpAdd, ir.OpAdd, ir.OpSub, ir.OpSub, ir.OpMul, ir.OpMul, ir.OpDiv, ir.OpRem, ir.OpMod,
		ir.OpMin, ir.OpMax, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpShl, ir.OpShr}
	comparisons = []ir.Op{ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe}
	awkward     = rapid.OneOf(rapid.Int32Range(-4, 9), rapid.Int32Range(-4, 9), rapid.SampledFrom([]int32{
		math.MinInt32, math.MinInt32 + 1, -1 << 30, 1 << 16, 1 << 30, math.MaxInt32 - 1, math.MaxInt32}))
)

// A world is a builder, some leaves, and a value for each that agrees with all that the builder knows.
type world struct {
	*simplify.Builder
	t      *rapid.T
	leaves []*ir.Expr
	values map[*ir.Expr]int32
}

func newWorld(t *rapid.T) *world {
	w := &world{Builder: simplify.New(new(ir.Table)), t: t, values: map[*ir.Expr]int32{}}
	w.add(w.Param(&ir.Param{Name: "p", Type: plan.I32}), awkward.Draw(t, "p"))
	n := w.add(w.Dim(&ir.Dim{Name: "N"}), max(awkward.Draw(t, "N"), 1))
	i := w.index("i", w.Int(0), n)
	w.index("k", i, n)
	w.index("lane", w.Int(-1), w.Int(4))
	if rapid.Bool().Draw(t, "final") {
		w.Builder = w.Final(n)
	}
	return w
}

func (w *world) add(leaf *ir.Expr, value int32) *ir.Expr {
	w.leaves, w.values[leaf] = append(w.leaves, leaf), value
	return leaf
}

func (w *world) index(name string, lo, hi *ir.Expr) *ir.Expr {
	return w.add(w.Index(name, lo, hi), rapid.Int32Range(w.eval(lo), w.eval(hi)-1).Draw(w.t, name))
}

// number draws an i32 as a spec would write it, with nothing simplified.
func (w *world) number(depth int) *ir.Expr {
	switch kind := rapid.IntRange(0, 9).Draw(w.t, "kind"); {
	case depth == 0 && kind < 4 || kind == 0:
		return w.Int(int64(awkward.Draw(w.t, "constant")))
	case depth == 0 || kind == 1:
		return rapid.SampledFrom(w.leaves).Draw(w.t, "leaf")
	case kind == 2:
		return w.Table.Apply(ir.OpSelect, w.comparison(depth-1), w.number(depth-1), w.number(depth-1))
	}
	return w.Table.Apply(rapid.SampledFrom(arithmetic).Draw(w.t, "op"), w.number(depth-1), w.number(depth-1))
}

func (w *world) comparison(depth int) *ir.Expr {
	return w.Table.Apply(rapid.SampledFrom(comparisons).Draw(w.t, "comparison"), w.number(depth), w.number(depth))
}

func (w *world) simplified(e *ir.Expr) *ir.Expr {
	args := make([]*ir.Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = w.simplified(arg)
	}
	return w.Rebuild(e, args)
}

// eval gives a bool as 0 or 1.
func (w *world) eval(e *ir.Expr) int32 {
	if e.Op == ir.OpConst {
		return int32(e.Bits)
	} else if len(e.Args) == 0 {
		return w.values[e]
	}
	x, y := w.eval(e.Args[0]), w.eval(e.Args[len(e.Args)-1])
	if e.Op == ir.OpSelect && x != 0 {
		return w.eval(e.Args[1])
	}
	if (e.Op == ir.OpQuo || e.Op == ir.OpRest) && (x < 0 || y <= 0) {
		w.t.Fatalf("%s has the operands %d and %d", e, x, y)
	}
	var quo, rem, mod int32
	if y != 0 {
		if quo, rem, mod = x/y, x%y, x%y; rem != 0 && (rem < 0) != (y < 0) {
			mod += y
		}
	}
	truth := map[bool]int32{true: 1}
	v, ok := map[ir.Op]int32{
		ir.OpSelect: y, ir.OpAdd: x + y, ir.OpSub: x - y, ir.OpMul: x * y, ir.OpMin: min(x, y), ir.OpMax: max(x, y),
		ir.OpDiv: quo, ir.OpQuo: quo, ir.OpRem: rem, ir.OpRest: rem, ir.OpMod: mod,
		ir.OpAnd: x & y, ir.OpLogicalAnd: x & y, ir.OpOr: x | y, ir.OpXor: x ^ y, ir.OpShl: x << uint32(y), ir.OpShr: x >> uint32(y),
		ir.OpEq: truth[x == y], ir.OpNe: truth[x != y], ir.OpLt: truth[x < y], ir.OpLe: truth[x <= y],
	}[e.Op]
	if !ok {
		w.t.Fatalf("cannot evaluate %s", e)
	}
	return v
}

// check runs a property on several expressions in each world, since few of them meet any one rule.
func check(t *testing.T, property func(w *world)) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range 20 {
			property(w)
		}
	})
}

func TestSimplifyingKeepsTheValue(t *testing.T) {
	check(t, func(w *world) {
		for _, e := range []*ir.Expr{w.number(3), w.comparison(2)} {
			if simple := w.simplified(e); w.eval(simple) != w.eval(e) {
				w.t.Fatalf("%s is %d, but %s is %d", e, w.eval(e), simple, w.eval(simple))
			}
		}
	})
}

func TestProofsHold(t *testing.T) {
	check(t, func(w *world) {
		x, y, n := w.simplified(w.number(2)), w.simplified(w.number(2)), w.leaves[1]
		vx, vy := w.eval(x), w.eval(y)
		if most := w.Greatest(x); int(vx) > most {
			w.t.Fatalf("%s is %d, past its greatest value %d", x, vx, most)
		}
		if inside := w.Inside(x, n); (w.eval(inside) != 0) != (0 <= vx && vx < w.eval(n)) {
			w.t.Fatalf("%s is %d, and is inside N if %s", x, vx, inside)
		}
		if w.Differ(x, y) && vx == vy {
			w.t.Fatalf("%s and %s are said to differ, and both are %d", x, y, vx)
		}
	})
}

func TestSubstitutionKeepsTheValue(t *testing.T) {
	check(t, func(w *world) {
		value, v := w.simplified(w.number(1)), w.Var(w.NewVar("v", plan.I32))
		w.add(v, w.eval(value))
		e := w.number(3)
		if image := w.Subst([]*ir.Var{v.Var}, []*ir.Expr{value}).Apply(e); w.eval(image) != w.eval(e) || image.Uses(v.Var) {
			w.t.Fatalf("%s with %s for v is %d, but %s is %d", e, value, w.eval(e), image, w.eval(image))
		}
		w.leaves = w.leaves[:len(w.leaves)-1]
	})
}

func TestAShiftPastTheWidthKeepsTheSign(t *testing.T) {
	b := simplify.New(new(ir.Table))
	for _, count := range []int64{31, 32, 1024, 65536} {
		if shifted := b.Apply(ir.OpShr, b.Index("i", b.Int(-1), b.Int(4)), b.Int(count)); b.NotNegative(shifted) {
			t.Errorf("%s is said not to be negative", shifted)
		}
	}
}
