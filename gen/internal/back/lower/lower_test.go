package lower_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
	"github.com/kiln/kiln/runtime/plan"
)

const loopFunc = "funcs:\n  f(w): |\n    s = 0.0\n    for k in n { s = s * w + 1 }\n    s"

// lowered gives each invocation one run of the points of y, a vector of 400, and returns the code.
func lowered(t *testing.T, statements string, width int) kir.Block {
	t.Helper()
	target := passtest.Target(t, passtest.Spec(t, "{N: 400, M: 100}", statements, loopFunc))
	member, b := target.Dispatch.Nests[0].Members[0], lower.New(target, nil)
	b.Vectors = true
	var writes []lower.Write
	for _, point := range b.Run(b.Input("invocation", kir.Invocation, b.Int(int64(400/width))), b.Bool(true), width) {
		value := b.EvalAll([]*ir.Expr{b.At(member.Axes, []*ir.Expr{point.Index}).Apply(member.Value)})[0]
		b.Report(value.Fault, point.Valid)
		writes = append(writes, lower.Write{Index: point.Index, Value: value.X, If: point.Valid})
	}
	b.Store(b.Memory(member.Out, true), writes)
	if _, err := b.Close(false); err != nil {
		t.Fatal(err)
	}
	return b.Kernel.Body
}

func TestNeighboursShareWideAccesses(t *testing.T) {
	body := lowered(t, "y[i] = u[i-1] + u[i] + u[i+1]", target.Vector)
	var widths []int
	for _, load := range passtest.All[*kir.Load](body) {
		if widths = append(widths, len(load.Dst)); (load.If != nil) != (len(load.Dst) == 1) {
			t.Errorf("the load of %d at %s has the guard %v; only those of the neighbouring runs need one", len(load.Dst), load.Index, load.If)
		}
	}
	if stores := passtest.All[*kir.Store](body); !slices.Equal(widths, []int{1, 4, 1}) || len(stores) != 1 {
		t.Errorf("got loads of %v elements and %d stores", widths, len(stores))
	}
}

func TestOnlyUnprovedSubscriptsAreChecked(t *testing.T) {
	for statements, checked := range map[string]bool{
		"y[i] = x[key[i]]":         true,
		"y[i] = x[i + n]":          true,
		"y[i] = x[N-1-i]":          false,
		"y[i] = x[i / 2]":          false,
		"y[i] = x[key[i] & 255]":   false,
		"y[i] = x[mod(key[i], N)]": false,
	} {
		body := lowered(t, statements, 1)
		guarded := slices.ContainsFunc(passtest.All[*kir.Load](body), func(load *kir.Load) bool { return load.If != nil })
		if reported := len(passtest.All[*kir.Atomic](body)) > 0; guarded != checked || reported != checked {
			t.Errorf("%s: guarded is %v and reported %v, want %v", statements, guarded, reported, checked)
		}
	}
}

// loopsOf writes the nesting of loops and of the branches around them.
func loopsOf(block kir.Block) string {
	text := ""
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *kir.For:
			if s.Unroll != kir.NotUnrolled {
				text += loopsOf(s.Body)
			} else {
				text += "for(" + loopsOf(s.Body) + ")"
			}
		case *kir.If:
			if inner := loopsOf(slices.Concat(s.Then, s.Else)); inner != "" {
				text += "if(" + inner + ")"
			}
		}
	}
	return text
}

func TestEachLoopRunsOnceAndOnlyWhereItIsNeeded(t *testing.T) {
	for statements, want := range map[string]string{
		"y[i] = sum(a[i, k] for k) / max(a[i, k] for k)": "for()",
		"y[i] = select(x[i] > 0, f(x[i]), 0)":            "if(for())",
		"y[i] = select(x[i] > 0, f(x[i]) + 1, f(x[i]))":  "for()",
		"y[i] = f(f(x[i]))":                              "for()for()",
		"y[i] = sum(a[i, k] * f(x[i]) for k)":            "for()for()",
		"y[i] = select(x[i] > 0, f(f(x[i])), f(x[i]))":   "for()if(for())",
	} {
		if got := loopsOf(lowered(t, statements, 1)); got != want {
			t.Errorf("%s: got %s, want %s", statements, got, want)
		}
	}
}

func TestHostExprsKeepTheirMeaning(t *testing.T) {
	s := flow.NewSpec(passtest.Spec(t, passtest.Dynamic, "y = x"))
	n, p := s.Dim(s.Source.Dims[0]), s.Param(s.Source.Params[0])
	env := &plan.Env{Dims: []int64{3, 0}, Params: []int64{-7}}
	for e, want := range map[*ir.Expr]int64{
		s.Apply(ir.OpDiv, p, n): -2, s.Apply(ir.OpRem, p, n): -1, s.Apply(ir.OpMod, p, n): 2,
		s.Apply(ir.OpAbs, p): 7, s.Apply(ir.OpSign, p): -1, s.Apply(ir.OpComplement, p): 6,
		s.Apply(ir.OpLe, p, n): 1, s.Apply(ir.OpNe, p, n): 1, s.Not(s.Convert(plan.Bool, p)): 0,
		s.Derive("halves", s.CeilQuo(n, s.Int(2))): 2,
	} {
		if image := layout.HostExpr(s, nil, e); image.Eval(env) != want {
			t.Errorf("%s is %d, want %d", e, image.Eval(env), want)
		}
	}
}
