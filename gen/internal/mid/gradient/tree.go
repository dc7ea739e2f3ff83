package gradient

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

type set map[*ir.Buffer]bool

// A node is a step that the pass can edit: statements that run at once (see ir.Groups), or a loop.
type node struct {
	// rule gives the statements their name and options.
	rule  *ir.Rule
	stmts []*ir.Stmt
	// loop has a pass number that no loop around it has. Its steps are in body.
	loop *ir.Loop
	body []*node

	// varied is what holds before the statements, of the buffers that they mention, or of all at the start of each pass.
	// exit is what holds after a loop.
	varied, exit activity

	edits
}

// The edits of a node wait until its backward pass is whole: see settle.
type edits struct {
	// before and after save what the backward pass reads and later nodes overwrite.
	before, after []*node
	// parts, if not nil, replace the node.
	parts []*node
	// merged marks a grad that an earlier one has taken over.
	merged      bool
	checkpoints *checkpoints
}

func (n *node) isGrad() bool { return len(n.stmts) > 0 && n.stmts[0].Value.Op == ir.OpGrad }

// runsOnce reports whether a loop has at most one pass.
func (n *node) runsOnce() bool { return n.loop.Branch || n.loop.Count.IsInt(1) }

// walk visits n and the nodes in it.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, inner := range n.body {
		inner.walk(visit)
	}
}

func (n *node) addWrites(to set) {
	n.walk(func(n *node) {
		for _, stmt := range n.stmts {
			to[stmt.Target] = true
		}
	})
}

func (n *node) writes() set {
	written := set{}
	n.addWrites(written)
	return written
}

// operands returns what n itself evaluates, apart from host expressions.
func (n *node) operands() (roots []*ir.Expr) {
	if n.loop != nil {
		return slices.DeleteFunc([]*ir.Expr{n.loop.While, n.loop.Until}, func(e *ir.Expr) bool { return e == nil })
	}
	for _, stmt := range n.stmts {
		roots = append(append(roots, stmt.Value, stmt.Cond), stmt.Subs...)
	}
	return roots
}

// loads returns those of n and of the nodes in it.
func (n *node) loads() []*ir.Expr {
	var roots []*ir.Expr
	n.walk(func(n *node) { roots = append(roots, n.operands()...) })
	return analysis.Loads(roots...)
}

// addReads adds the buffers that nodes load.
func addReads(to set, nodes ...*node) {
	for _, n := range nodes {
		for _, load := range n.loads() {
			to[load.Buffer] = true
		}
	}
}

// covers reports whether a statement assigns all of its target, whatever that held.
func covers(stmt *ir.Stmt) bool {
	if stmt.Along != nil {
		return !stmt.Along.Kind.IsRecurrence()
	}
	return stmt.Op == ir.OpInvalid && stmt.Cond.IsBool(true) && spans(stmt)
}

// spans reports whether each subscript of a statement is an index of its own over the whole axis.
func spans(stmt *ir.Stmt) bool {
	for axis, sub := range stmt.Subs {
		extent := stmt.Target.Shape[axis]
		whole := slices.ContainsFunc(stmt.Ranges, func(r ir.Range) bool { return r.Index == sub.Var && r.Lo.IsInt(0) && r.Hi == extent })
		if !(whole && slices.Index(stmt.Subs, sub) == axis) && !(sub.IsInt(0) && extent.IsInt(1)) {
			return false
		}
	}
	return !slices.ContainsFunc(stmt.Ranges, func(r ir.Range) bool {
		return !slices.ContainsFunc(stmt.Subs, func(sub *ir.Expr) bool { return sub.Var == r.Index })
	})
}

// tree returns steps as nodes. passes has the images of the pass numbers around them.
func (x *expander) tree(steps []ir.Step, passes images) (nodes []*node) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			// A rule that runs twice is two rules from here on.
			rule := &ir.Rule{Name: step.Name, Pos: step.Pos, Workgroup: step.Workgroup, NoFuse: step.NoFuse}
			for _, group := range ir.Groups(step.Stmts) {
				nodes = append(nodes, &node{rule: rule, stmts: x.renaming(passes).statements(group)})
			}
		case *ir.Loop:
			n, inner := x.repeat("pass", x.renaming(passes).expr(step.Count)), passes
			if step.Pass != nil {
				n.loop.Pass.Name, inner = step.Pass.Name, passes.with(x.Pass(step.Pass), x.Pass(n.loop.Pass))
			}
			r := x.renaming(inner)
			n.loop.Pos, n.loop.Branch, n.loop.While, n.loop.Until = step.Pos, step.Branch, r.expr(step.While), r.expr(step.Until)
			n.body = x.tree(step.Steps, inner)
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// repeat returns a loop with an empty body.
func (x *expander) repeat(pass string, count *ir.Expr) *node {
	loop := &ir.Loop{Pos: x.pos, Count: count, Pass: &ir.Pass{Name: pass}}
	x.Limit(loop.Pass, count)
	return &node{loop: loop}
}

// when returns the nodes that run body if cond holds.
func (x *expander) when(cond *ir.Expr, body []*node) []*node {
	if cond.IsBool(true) {
		return body
	}
	n := x.repeat("if", x.Int(1))
	if n.loop.Branch, n.body = true, body; cond.OnHost() {
		n.loop.Count = x.Select(cond, x.Int(1), x.Int(0))
	} else {
		n.loop.While = cond
	}
	return []*node{n}
}

// clone returns nodes without their edits.
func clone(nodes []*node) []*node {
	clones := make([]*node, len(nodes))
	for i, n := range nodes {
		clones[i] = &node{rule: n.rule, stmts: n.stmts, loop: n.loop, body: clone(n.body), varied: n.varied, exit: n.exit}
	}
	return clones
}

// settle returns nodes with their edits made.
func (x *expander) settle(nodes []*node) (settled []*node) {
	for _, n := range nodes {
		settled = append(settled, n.before...)
		switch plain := (&node{rule: n.rule, stmts: n.stmts, loop: n.loop, body: x.settle(n.body)}); {
		case n.merged:
		case n.parts != nil:
			settled = append(settled, x.settle(n.parts)...)
		case n.checkpoints != nil:
			settled = append(settled, n.checkpoints.lay(plain.body))
		default:
			settled = append(settled, plain)
		}
		settled = append(settled, n.after...)
	}
	return settled
}

// steps returns nodes as those of a program, and adds their rules to the spec.
func (x *expander) steps(nodes []*node) (steps []ir.Step) {
	var template, rule *ir.Rule
	for _, n := range nodes {
		r := x.renaming(nil)
		r.drops = func(*ir.Expr) bool { return true }
		if n.loop != nil {
			loop := *n.loop
			loop.While, loop.Until, loop.Steps = r.expr(loop.While), r.expr(loop.Until), x.steps(n.body)
			steps, template = append(steps, &loop), nil
			continue
		}
		if n.rule != template {
			template, rule = n.rule, new(ir.Rule)
			*rule = *template
			steps, x.spec.Rules = append(steps, rule), append(x.spec.Rules, rule)
		}
		rule.Stmts = append(rule.Stmts, r.statements(n.stmts)...)
	}
	return steps
}

// inOrder returns buffers in an order that is the same in every run.
func inOrder[V any](buffers map[*ir.Buffer]V) []*ir.Buffer {
	return slices.SortedFunc(maps.Keys(buffers), func(a, b *ir.Buffer) int { return strings.Compare(a.Name, b.Name) })
}
