package layout_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

func TestBarriersSeparateConflictsOnly(t *testing.T) {
	a, b, c := &ir.Buffer{}, &ir.Buffer{}, &ir.Buffer{}
	for name, test := range map[string]struct {
		second   layout.Copy
		conflict bool
	}{
		"read after read":   {layout.Copy{From: a, To: c}, false},
		"read after write":  {layout.Copy{From: b, To: c}, true},
		"write after read":  {layout.Copy{From: c, To: a}, true},
		"write after write": {layout.Copy{From: c, To: b}, true},
	} {
		p := &layout.Program{Steps: []layout.Step{&layout.Copy{From: a, To: b}, &test.second}}
		p.Order()
		if _, got := p.Steps[1].(*layout.Barrier); got != test.conflict {
			t.Errorf("%s: barrier is %v", name, got)
		}
	}
}

func TestAChainOfTempsNeedsTwoPlaces(t *testing.T) {
	for alias, want := range map[bool]int64{true: 2 * 1024, false: 5 * 1024} {
		p, from := &layout.Program{}, &ir.Buffer{Role: plan.In}
		for i := range 5 {
			to := &ir.Buffer{Name: fmt.Sprint("t", i), Role: plan.Temp}
			p.Steps, from = append(p.Steps, &layout.Copy{From: from, To: to}), to
		}
		p.Order()
		err := p.Place(func(layout.Slot) int64 { return 1000 }, alias)
		if err != nil || p.ArenaBytes != want {
			t.Fatalf("alias %v: got %d bytes and %v, want %d", alias, p.ArenaBytes, err, want)
		}
		// At other sizes only Above keeps them apart.
		for i, upper := range p.Temps {
			for _, lower := range p.Temps[:i] {
				if lower.First < upper.Last && upper.First < lower.Last && !above(upper, lower) {
					t.Errorf("alias %v: nothing keeps %s above %s", alias, upper.Slot.Name, lower.Slot.Name)
				}
			}
		}
	}
}

func above(upper, lower *layout.Temp) bool {
	return slices.ContainsFunc(upper.Above, func(next *layout.Temp) bool { return next == lower || above(next, lower) })
}
