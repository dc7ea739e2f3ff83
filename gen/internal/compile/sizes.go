package compile

import (
	"fmt"
	"math"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// checkSizes refuses what an i32 cannot count: now if the sizes are fixed, else when the dims are given.
func (a *assembler) checkSizes(program *layout.Program) error {
	var errs diag.List
	for _, dispatch := range program.Dispatches() {
		for _, nest := range dispatch.Nests {
			for _, member := range nest.Members {
				if len(member.Axes) < 2 || !analysis.Storable(member.Axes) {
					continue
				}
				message := fmt.Sprintf("rule %s: the statement for %s has 2^31 points or more, which is past the limit", member.Rule, member.Variable)
				if member.Kind == flow.Define {
					message = fmt.Sprintf("rule %s: %s must be stored, and a stored buffer holds under 2^31 elements", member.Rule, member.Variable)
				}
				// The runtime checks the size of each buffer.
				if points, fixed := a.Fixed(member.Axes); points == math.MaxInt32 {
					errs.Addf(member.Pos, "%s", message)
				} else if !fixed && member.Kind != flow.Define {
					a.requireCountable(a.Points(member.Axes), message)
				}
			}
		}
	}
	return errs.Err()
}

// requireLimits adds the limits that package flow has relied on.
func (a *assembler) requireLimits() {
	for _, limit := range a.Limits {
		a.requireCountable(limit.Points, limit.Message)
	}
}

// requireCountable refuses the dims for which an i32 cannot hold points, unless they are refused already.
func (a *assembler) requireCountable(points *ir.Expr, message string) {
	if !a.countable[points] {
		a.countable[points] = true
		holds := plan.Apply(plan.OpLess, a.host(nil, points), plan.Const(math.MaxInt32+1))
		a.plan.Requires = append(a.plan.Requires, plan.Requirement{Holds: holds, Message: message})
	}
}
