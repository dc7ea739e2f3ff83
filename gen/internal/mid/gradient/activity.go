package gradient

import (
	"maps"
	"math/big"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// An argSet is an immutable set of a request's arguments, by their places. The zero one is empty.
type argSet struct{ bits *big.Int }

func (a argSet) int() *big.Int {
	if a.bits == nil {
		return new(big.Int)
	}
	return a.bits
}

func (a argSet) has(i int) bool        { return a.int().Bit(i) != 0 }
func (a argSet) isEmpty() bool         { return a.int().Sign() == 0 }
func (a argSet) with(i int) argSet     { return argSet{new(big.Int).SetBit(a.int(), i, 1)} }
func (a argSet) without(i int) argSet  { return argSet{new(big.Int).SetBit(a.int(), i, 0)} }
func (a argSet) union(b argSet) argSet { return argSet{new(big.Int).Or(a.int(), b.int())} }
func (a argSet) meets(b argSet) bool   { return new(big.Int).And(a.int(), b.int()).Sign() != 0 }

// An activity has the arguments with whose latest values each buffer may vary.
type activity map[*ir.Buffer]argSet

// join adds other to a, and reports whether that has changed it.
func (a activity) join(other activity) (changed bool) {
	for b, args := range other {
		if both := a[b].union(args); both.int().Cmp(a[b].int()) != 0 {
			a[b], changed = both, true
		}
	}
	return changed
}

// A dependence is the kind of use that an analysis follows.
type dependence uint8

const (
	// anyUse has conditions and subscripts too.
	anyUse dependence = iota
	differentiableUse
)

// An analyser follows the arguments forward through a program.
type analyser struct {
	*expander
	args []*ir.Buffer
	kind dependence
}

// analyse fills in varied and exit for each node of a program.
func (x *expander) analyse(program []*node, args []*ir.Buffer, kind dependence) {
	(&node{body: program}).walk(func(n *node) { n.varied, n.exit = nil, nil })
	start := activity{}
	for i, arg := range args {
		start[arg] = argSet{}.with(i)
	}
	analyser{x, args, kind}.nodes(program, start, argSet{})
}

// nodes takes state through nodes. control has the arguments that decide whether they run.
func (a analyser) nodes(nodes []*node, state activity, control argSet) {
	for _, n := range nodes {
		if n.loop != nil {
			a.loop(n, state, control)
		} else {
			a.statements(n, state, control)
		}
	}
}

func (a analyser) loop(n *node, state activity, control argSet) {
	if n.varied == nil {
		n.varied = activity{}
	}
	n.varied.join(state)
	var end activity
	for changed := true; changed; {
		end = maps.Clone(n.varied)
		if a.kind == anyUse {
			control = control.union(a.reads(end, n.operands()...))
		}
		a.nodes(n.body, end, control)
		changed = !n.runsOnce() && n.varied.join(end)
	}
	if count, fixed := n.loop.Count.Int(); fixed && count > 0 && n.loop.While == nil {
		clear(state)
	}
	state.join(end)
	n.exit = maps.Clone(state)
}

func (a analyser) statements(n *node, state activity, control argSet) {
	n.varied = activity{}
	ir.Walk(func(e *ir.Expr) bool {
		if b := a.source(e); b != nil {
			n.varied[b] = state[b]
		}
		return true
	}, n.operands()...)
	args := control.union(a.reads(state, n.operands()...))
	for _, stmt := range n.stmts {
		if n.varied[stmt.Target] = state[stmt.Target]; !covers(stmt) {
			args = args.union(state[stmt.Target])
		}
	}
	for _, stmt := range n.stmts {
		if a.kind == anyUse || stmt.Target.Type.Value().IsFloat() {
			state[stmt.Target] = args
		}
	}
	for _, stmt := range n.stmts {
		if i := slices.Index(a.args, stmt.Target); i >= 0 {
			// What came from an older value of the argument does not count.
			for b, args := range state {
				if args.has(i) {
					state[b] = args.without(i)
				}
			}
			state[stmt.Target] = state[stmt.Target].with(i)
		}
	}
}

// reads returns the arguments with which roots vary.
func (a analyser) reads(state activity, roots ...*ir.Expr) (args argSet) {
	ir.Walk(func(e *ir.Expr) bool {
		if a.kind == differentiableUse && !hasSlope(e) {
			return false
		}
		args = args.union(state[a.source(e)])
		return true
	}, roots...)
	return args
}

// hasSlope reports whether e can pass a change in its float operands on.
func hasSlope(e *ir.Expr) bool {
	flat := e.Op == ir.OpStopGrad || e.Op == ir.OpSign || e.Op == ir.OpBitcast || e.Op.Class() == ir.Rounding
	return e.Op == ir.OpLoop || e.Type.IsFloat() && !flat
}
