package flow_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestAReadKeepsItsVersion(t *testing.T) {
	s := passtest.Versioned(passtest.Spec(t, passtest.Dynamic, "old = v; v = x; y = old + v"), flow.Strategy{})
	nodes := passtest.Nodes(s)
	old, sum := analysis.Loads(nodes[0].Value), analysis.Loads(nodes[2].Value)
	if !slices.Contains(s.Homes, old[0].Buffer) || sum[0].Buffer != nodes[0].Out || sum[1].Buffer != nodes[1].Out {
		t.Errorf("got %q", nodes)
	}
}

func TestOnlyVariablesReadLaterLeaveABlock(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "step = v * 2; v += step", passtest.Repeat("repeat: n"))
	exits := flow.Blocks(passtest.Versioned(spec, flow.Strategy{}).Items)[1].Exits
	if len(exits) != 1 || exits[0].Home.Name != "v" {
		t.Errorf("got the exits %v, want v alone", exits)
	}
}

func TestVerifyFindsABrokenProgram(t *testing.T) {
	for want, spoil := range map[string]func(*flow.Block){
		"":                   func(*flow.Block) {},
		"is not yet made":    func(b *flow.Block) { slices.Reverse(b.Nodes) },
		"has no range":       func(b *flow.Block) { b.Nodes[0].Axes = nil },
		"another definition": func(b *flow.Block) { b.Nodes = append(b.Nodes, b.Nodes[0]) },
		"leaves its block":   func(b *flow.Block) { b.Nodes = b.Nodes[:1] },
	} {
		p := passtest.Versioned(passtest.Spec(t, passtest.Dynamic, "t = x * 2; y = t + 1"), flow.Strategy{})
		spoil(flow.Blocks(p.Items)[0])
		if err := flow.Verify(p); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDivisionsThatTheDimsAreHeldToHaveNoCheck(t *testing.T) {
	for statement, checked := range map[string]bool{
		"m = max(p)": false,
		"t[i] = f32(i) for i in S / E; m = max(t)": false,
		"m = f32(S / E)": true,
	} {
		spec, err := check.Load("test.yaml", []byte(`
dims: {S: dynamic, D: dynamic, E: dynamic}
buffers:
  p: {type: f32, shape: ["select(D > 0, S / D, 0)", 512], role: in}
  m: {type: f32, role: out}
rules:
  main: `+statement))
		if err != nil {
			t.Fatal(err)
		}
		nodes := passtest.Nodes(passtest.Versioned(spec, flow.Strategy{}))
		if got := slices.ContainsFunc(flow.Exprs(nodes), func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }); got != checked {
			t.Errorf("%s has a check: %t, in %q", statement, got, nodes)
		}
	}
}
