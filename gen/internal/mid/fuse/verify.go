package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Verify checks that each nest reads only what its members forward and what earlier stages have stored.
func Verify(p *Program) error {
	for block, nests := range p.Nests {
		stages := map[*ir.Buffer]int{}
		for _, nest := range nests {
			for _, value := range nest.Writes() {
				stages[value] = nest.stage
			}
		}
		for _, nest := range nests {
			available := func(value *ir.Buffer) bool {
				def := block.Def(value)
				if def == nil || def.Transfer || (def.Forwards() || nest.Pipeline != nil || nest.Staged) && slices.Contains(nest.Members, def) {
					return true
				}
				_, fills := def.Fill()
				stage, stored := stages[value]
				// Updates that commute share a stage, and so do the columns of a Total.
				return fills || stored && (stage < nest.stage || stage == nest.stage && (def.Kind == flow.Update || def.Kind == flow.Total) && !slices.Contains(nest.Reads(), value))
			}
			for _, member := range nest.Members {
				if nest.Pipeline == nil && (len(member.Axes) < len(nest.Axes) || !slices.Equal(member.Axes[:len(nest.Axes)], nest.Axes)) {
					return fmt.Errorf("%s: it does not run over the axes of its nest", member)
				}
				if err := flow.VerifyNode(member, available); err != nil {
					return err
				}
			}
		}
	}
	for _, kernels := range p.Kernels {
		for i, k := range kernels {
			mixed := slices.ContainsFunc(k.Nests, func(nest *Nest) bool { return nest.stage != k.Stage })
			if mixed || i > 0 && kernels[i-1].Stage > k.Stage {
				return fmt.Errorf("kernel %s is out of its stage", k.Name())
			}
		}
	}
	return nil
}
