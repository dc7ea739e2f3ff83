package simplify_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

func TestSimplestForms(t *testing.T) {
	b := simplify.New(new(ir.Table))
	n, p := b.Dim(&ir.Dim{Name: "N"}), b.Param(&ir.Param{Name: "p", Type: plan.I32})
	i, lane := b.Index("i", b.Int(0), n), b.Index("lane", b.Int(0), b.Int(4))
	x := b.Var(b.NewVar("x", plan.F32))
	fault := b.Fault(plan.Bool, 0)
	for _, test := range []struct {
		name string
		got  *ir.Expr
		want string
	}{
		{"cancelling terms", b.Plus(b.Plus(i, 1), -1), "i"},
		{"an index is inside its range", b.Inside(i, n), "true"},
		{"a reversed index is too", b.Inside(b.Sub(b.Plus(n, -1), i), n), "true"},
		{"a neighbour needs one test", b.Inside(b.Plus(i, -1), n), "0 <= (i - 1)"},
		{"an edge that is never met", b.Apply(ir.OpWrap, i, n), "i"},
		{"a quotient drops the rest", b.Quo(b.Add(b.Times(i, 4), lane), b.Int(4)), "i"},
		{"a rest drops the quotient", b.Rest(b.Add(b.Times(i, 4), lane), b.Int(4)), "lane"},
		{"flattening undoes unflattening", b.Flatten(b.Unflatten(i, []*ir.Expr{n, b.Int(7)}), []*ir.Expr{n, b.Int(7)}), "i"},
		{"p + 1 may wrap", b.Apply(ir.OpLt, p, b.Plus(p, 1)), "p < (p + 1)"},
		{"0 + x loses the sign of zero", b.Add(b.Zero(plan.F32), x), "0 + x"},
		{"x * 0 keeps NaN", b.Mul(x, b.Zero(plan.F32)), "x * 0"},
		{"a fault outlives its value", b.And(fault, b.Bool(false)), "fault() && false"},
		{"a skipped fault does not", b.And(b.Bool(false), fault), "false"},
	} {
		if got := test.got.String(); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestSubstitutionDoesNotCapture(t *testing.T) {
	b := simplify.New(new(ir.Table))
	n := b.Dim(&ir.Dim{Name: "N"})
	i, k := b.Index("i", b.Int(0), n), b.Index("k", b.Int(0), n)
	sum := b.Reduce(ir.Sum, b.Mul(i, k), b.Bool(true), ir.Range{Index: k.Var, Lo: b.Int(0), Hi: n})
	got := b.Subst([]*ir.Var{i.Var}, []*ir.Expr{k}).Apply(sum)
	if !got.Uses(k.Var) || !got.Body().Uses(got.Bound[0]) {
		t.Errorf("%s must depend on the outer k and on its own index", got)
	}
}

// Each round uses the one before inside two reductions, so the tree has 2^60 nodes.
func TestSubstitutionIsLinearInTheGraph(t *testing.T) {
	b := simplify.New(new(ir.Table))
	n := b.Dim(&ir.Dim{Name: "N"})
	i, j, k := b.Index("i", b.Int(0), n), b.Index("j", b.Int(0), n), b.Index("k", b.Int(0), n)
	over := ir.Range{Index: k.Var, Lo: b.Int(0), Hi: n}
	chain := func(e *ir.Expr) *ir.Expr {
		for range 60 {
			term := b.Apply(ir.OpXor, e, k)
			e = b.Apply(ir.OpOr, b.Reduce(ir.Sum, term, b.Bool(true), over), b.Reduce(ir.Max, term, b.Bool(true), over))
		}
		return e
	}
	if b.Subst([]*ir.Var{i.Var}, []*ir.Expr{j}).Apply(chain(i)) != chain(j) {
		t.Error("substituting j for i differs from building with j")
	}
}
