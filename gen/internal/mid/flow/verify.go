package flow

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// Verify checks that every value is made once and before it is read, that subscripts fit their values,
// and that no index is used outside its range.
func Verify(p *Program) error {
	made := map[*ir.Buffer]bool{}
	for _, block := range Blocks(p.Items) {
		ready := map[*ir.Buffer]bool{}
		available := func(value *ir.Buffer) bool { _, isHome := p.ranks[value]; return isHome || ready[value] }
		for _, n := range block.Nodes {
			if err := VerifyNode(n, available); err != nil {
				return err
			}
			for _, value := range n.Results() {
				if made[value] || block.Def(value) != n {
					return fmt.Errorf("%s: %s has another definition", n, value.Name)
				}
				made[value], ready[value] = true, true
			}
		}
		for _, exit := range block.Exits {
			if !ready[exit.Value] {
				return fmt.Errorf("no node makes the value with which %s leaves its block", exit.Home.Name)
			}
		}
	}
	return nil
}

// VerifyNode checks one node, which may read the values that are available.
func VerifyNode(n *Node, available func(*ir.Buffer) bool) error {
	missing := slices.ContainsFunc(n.Bases(), func(base *ir.Buffer) bool { return !available(base) })
	if (n.Base != nil) != (n.Kind == Update || n.Kind == Assign || n.Row.Op == InOrder) && n.Kind != Total || missing {
		return fmt.Errorf("%s: its base is wrong or not yet made", n)
	}
	values, ranks := len(n.Value.Components()) == len(n.Results()), len(n.Subs) == len(n.Out.Shape)
	if !values && n.Row.Op != Count || !ranks && n.Kind != Total && n.Row.Op != InOrder || n.Cond.Type != plan.Bool {
		return fmt.Errorf("%s: its parts do not fit together", n)
	}
	for _, load := range analysis.Loads(n.Exprs()...) {
		if !available(load.Buffer) || len(load.Args) != len(load.Buffer.Shape) {
			return fmt.Errorf("%s: %s is not yet made, or has another rank", n, load)
		}
	}
	indexes := slices.Concat(ir.Indexes(n.Axes), ir.Indexes(n.Row.Domain), n.Row.TapVars(), []*ir.Var{n.Chunks.Index, n.Row.Digit})
	for _, e := range n.Exprs() {
		for _, v := range e.Free {
			if !slices.Contains(indexes, v) {
				return fmt.Errorf("%s: %s has no range", n, v.Name)
			}
		}
	}
	return nil
}
