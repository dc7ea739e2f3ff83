package check

import (
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// effects is what a rule or a condition needs from the steps before it, and what it assigns.
type effects struct {
	// needs has the pass numbers used, and the temps read before they are assigned here.
	needs    []need
	assigns  []*symbol
	requires []requirement
	// seen has the symbols in either list.
	seen map[*symbol]bool
}

type need struct {
	sym *symbol
	pos token.Pos
	// own is set if the statement that reads the temp also assigns it.
	own bool
}

// first reports whether sym is new to e, and remembers it.
func (e *effects) first(sym *symbol) bool {
	if e.seen[sym] {
		return false
	}
	if e.seen == nil {
		e.seen = map[*symbol]bool{}
	}
	e.seen[sym] = true
	return true
}

// addReads notes what the operands of a statement or a condition need. target is nil for a condition.
func (c *checker) addReads(pos token.Pos, target *ir.Buffer, roots ...*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		var sym *symbol
		switch {
		case e.Op == ir.OpPass:
			sym = c.root.symbols[e.Pass.Name]
		case e.Op == ir.OpLoad && e.Buffer.Role == plan.Temp:
			sym = c.owners[e.Buffer]
		}
		if sym != nil && c.block.first(sym) {
			c.block.needs = append(c.block.needs, need{sym, c.site(e, pos), target != nil && e.Buffer == target})
		}
		return e.Has&(ir.HasLoad|ir.HasPass) != 0 && c.spend(pos, 1)
	}, roots...)
}

func (e *effects) addWrite(target *symbol, pos token.Pos, accumulates bool) {
	switch {
	case !e.first(target):
	case target.kind == kindTemp && accumulates && target.buffer != nil:
		// Only a declared temp is known to start at zero.
		e.needs = append(e.needs, need{sym: target, pos: pos})
	default:
		e.assigns = append(e.assigns, target)
	}
}

// follow checks that the program has what the step at pos needs, and notes what the step assigns.
func (r *run) follow(e *effects, pos token.Pos) {
	if !r.spend(pos, (len(e.needs)+len(e.assigns)+len(e.requires))/2) {
		return
	}
	for _, required := range e.requires {
		r.impose(required)
	}
	for _, need := range e.needs {
		switch name := need.sym.name.Text; {
		case r.partial:
		case need.sym.kind != kindPass:
			if need.sym.assignedIn != r {
				r.readTooEarly(need, r.program)
				need.sym.assignedIn = r
			}
		case !slices.Contains(r.passes, need.sym):
			r.errorf(need.pos, "pass number %s is used outside its loop: program %s gets here with no enclosing loop that has as: %s", name, r.program, name)
		}
	}
	for _, sym := range e.assigns {
		sym.assignedIn = r
	}
}

func (c *checker) readTooEarly(n need, program string) {
	var hint string
	if n.sym.kind == kindBuffer {
		hint = "; a buffer that the host writes needs the role in or state"
	}
	switch {
	case n.own && n.sym.kind == kindTemp:
		hint += "; for a recurrence, declare it with a boundary and write the range as ordered, as in for t in ordered(N)"
	case n.own:
		hint += "; for a recurrence, write the range as ordered, as in for t in ordered(N)"
	}
	if n.sym.label != "" {
		program = ""
	}
	if program != "" {
		program = " of program " + program
	}
	c.errorf(n.pos, "temp %s is read before any statement%s assigns it%s", n.sym.name.Text, program, hint)
}

// unusedBuffers reports what is usually a typo: an undeclared temp that nothing reads, an out that nothing writes.
func (c *checker) unusedBuffers() {
	for _, sym := range c.ordered {
		switch name := sym.name.Text; {
		case c.partial || c.stopped:
			return
		case sym.kind == kindTemp && !sym.read:
			c.errorf(sym.name.At, "%s is an undeclared temp that nothing reads, so it is unused: read it, remove it, or declare it as an out%s", name, c.misspeltBuffer(name))
		case sym.kind == kindBuffer && sym.buffer != nil && sym.buffer.Role == plan.Out && !sym.assigned:
			c.errorf(sym.name.At, "buffer %s has the role out, but nothing writes it", name)
		}
	}
}

// misspeltBuffer suggests the declared buffer that a target may have meant.
func (c *checker) misspeltBuffer(name string) string {
	var known []string
	for _, sym := range c.ordered {
		if sym.kind == kindBuffer && sym.buffer != nil && sym.buffer.Role != plan.In {
			known = append(known, sym.name.Text)
		}
	}
	return diag.DidYouMean(name, known)
}
