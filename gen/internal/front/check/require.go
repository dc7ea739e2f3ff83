package check

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A requirement is a condition on the dims that a step has only where it runs.
type requirement struct {
	ir.Requirement
	// certain is valid if no dims meet the condition, and is then where to report that.
	certain token.Pos
}

// require adds a condition on the dims: to the rule or the step in hand, or else to the spec.
func (c *checker) require(holds *ir.Expr, message string) {
	r := requirement{Requirement: ir.Requirement{Holds: holds, Message: message}}
	if c.block != nil {
		c.block.requires = append(c.block.requires, r)
	} else {
		c.impose(r)
	}
}

// refuse reports a fault that all dims have. Under an if on dims, it only rules out those that get there.
func (c *checker) refuse(pos token.Pos, message string) {
	if c.reached.IsBool(true) {
		c.errorf(pos, "%s", message)
		return
	}
	c.block.requires = append(c.block.requires, requirement{ir.Requirement{Holds: c.exprs.Bool(false), Message: message}, c.callerPos(pos)})
}

// impose adds r to the spec for the dims that reach the current step, unless it is there already.
func (c *checker) impose(r requirement) {
	switch {
	case c.reached.IsBool(false) || c.required[r.Holds] && !r.certain.IsValid():
		return
	case !c.reached.IsBool(true):
		r.Holds = c.exprs.Apply(ir.OpLogicalOr, c.exprs.Apply(ir.OpNot, c.reached), r.Holds)
	case r.certain.IsValid():
		c.errorf(r.certain, "%s", r.Message)
		return
	}
	if !c.required[r.Holds] {
		c.required[r.Holds] = true
		c.spec.Requires = append(c.spec.Requires, r.Requirement)
	}
}

// requireSection checks the spec's own conditions. They come first, since they say best what is wrong with the dims.
func (c *checker) requireSection() {
	defer c.enter(&frame{constant: true})()
	var own []ir.Requirement
	for _, decl := range c.file.Requires {
		v, pos := c.value(decl.Cond), decl.Cond.Pos()
		cond := c.want(v, plan.Bool, "a condition under require")
		if cond == nil {
			continue
		}
		message := fmt.Sprintf("the spec requires %s, which does not hold", decl.Text)
		switch holds := c.canonical(cond).expr; {
		case v.isArray() || !holds.OfDims():
			c.errorf(pos, "a condition under require must be integer arithmetic on dims and consts, and %s is not", decl.Text)
		case holds.IsBool(false):
			c.errorf(pos, "%s", message)
		case !holds.IsBool(true) && c.checkDivisors(holds, pos, "the condition "+decl.Text):
			own = append(own, ir.Requirement{Holds: holds, Message: message})
		}
	}
	c.spec.Requires = slices.Concat(own, c.spec.Requires)
}

// mayAgree reports whether two different extents are equal for some dims, and then requires such dims.
// That is so only if a call worked one out by a division, which the caller could not be expected to spell alike.
func (c *checker) mayAgree(a, b *ir.Expr) bool {
	if !c.quotients[a] && !c.quotients[b] {
		return false
	}
	message := fmt.Sprintf("the extents %s and %s do not agree", a, b)
	if c.block != nil {
		message += " in " + c.block.owner
	}
	c.require(c.exprs.Apply(ir.OpEq, a, b), message)
	return true
}

// noteQuotients marks the extents of a call's array that follow from the dims by a division.
func (c *checker) noteQuotients(shape []*ir.Expr) {
	for _, extent := range shape {
		ir.Walk(func(e *ir.Expr) bool {
			if e.Op == ir.OpDiv || e.Op == ir.OpShr {
				c.quotients[extent] = true
			}
			return c.spend(c.latest, 1)
		}, extent)
	}
}
