// Package gradient replaces each grad of a checked spec with the statements of a backward pass.
//
//	y[i] = x[i+1] * x[i+1]; loss = sum(y); g = grad(loss, x)
//	adds    y.grad[i] = 1; x.grad[i] = select(0 <= i-1, y.grad[i-1] * x[i] + y.grad[i-1] * x[i], 0)
//
// The result is an ordinary spec, so distribution and the optimiser need to know none of this. The pass saves
// whatever it reads and the program overwrites; fusion then recomputes or drops most of those copies.
//
// A buffer is varied if it changes with an argument of the grad. Its adjoint is the derivative of the loss by it,
// and a seed is the adjoint of a statement's value at one point.
package gradient

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// maxWork bounds the statements that the pass visits and makes. Each level of loops multiplies them.
const maxWork = 200_000

// An expander holds what all programs of a spec share.
type expander struct {
	analysis.Analyzer
	spec *ir.Spec
	// temps has the buffers that the pass has made, and names all that are taken.
	temps []*ir.Buffer
	names map[string]bool
	// params has the scalar that stands for each param that is an argument.
	params map[*ir.Param]*ir.Buffer
	// backward has the rule for the backward pass of each rule.
	backward map[*ir.Rule]*ir.Rule

	// pos is the grad in hand.
	pos  ir.Pos
	work int
	errs diag.List
}

// Expand changes spec so that it has no grad and no stopgrad, or returns why it cannot.
func Expand(spec *ir.Spec) diag.List {
	x := &expander{
		Analyzer: analysis.Analyzer{Builder: simplify.New(spec.Exprs)}, spec: spec,
		names: map[string]bool{}, params: map[*ir.Param]*ir.Buffer{}, backward: map[*ir.Rule]*ir.Rule{},
	}
	for _, b := range spec.Buffers {
		x.names[b.Name] = true
	}
	for _, program := range spec.Programs {
		if x.program(program); x.failed() {
			break
		}
	}
	return x.errs
}

func (x *expander) program(program *ir.Program) {
	first := len(x.temps)
	nodes := x.tree(program.Steps, nil)
	// Each grad sees the backward passes before it as ordinary statements, and so can go through them.
	for path := findGrad(nodes); path != nil; path = findGrad(nodes) {
		if x.expand(nodes, path); x.failed() {
			return
		}
		nodes = x.settle(nodes)
	}
	nodes, used := dropUnread(nodes, x.temps[first:])
	program.Steps, x.spec.Buffers = x.steps(nodes), append(x.spec.Buffers, used...)
}

// A place is a node in its list.
type place struct {
	list []*node
	at   int
}

// findGrad returns the places of the first grad and of the loops around it, outermost first, or nil.
func findGrad(nodes []*node) []place {
	for at, n := range nodes {
		if n.isGrad() {
			return []place{{nodes, at}}
		}
		if inner := findGrad(n.body); inner != nil {
			return append([]place{{nodes, at}}, inner...)
		}
	}
	return nil
}

// A request is the grads of one value of a loss, which share a backward pass.
type request struct {
	rule *ir.Rule
	loss *ir.Buffer
	// args has what they differentiate by, and results the temps that take each derivative.
	args     []*ir.Buffer
	results  [][]*ir.Buffer
	adjoints map[*ir.Buffer]*ir.Buffer
	// askedLater has the arguments of the grads that are still to come.
	askedLater set
}

// expand gives the grad at the end of path its backward pass as parts, and the nodes before it their saves.
func (x *expander) expand(program []*node, path []place) {
	last := path[len(path)-1]
	site := last.list[last.at]
	x.pos = site.stmts[0].Pos
	r := x.request(last.list[last.at:])
	(&node{body: program}).walk(func(n *node) {
		if n.isGrad() && n != site && !n.merged {
			r.askedLater[x.source(n.stmts[0].Value.Args[1])] = true
		}
	})
	x.analyse(program, r.args, anyUse)
	for i, arg := range r.args {
		if !site.varied[r.loss].has(i) {
			x.errorf("%s cannot depend on the present value of %s, so grad has nothing to differentiate; compute the loss from it, after its last assignment",
				r.loss.Name, arg.Name)
			return
		}
	}
	x.analyse(program, r.args, differentiableUse)
	x.observe(r.loss, program, site)

	var trace []entry
	for level, p := range path {
		trace = append(trace, entries(p.list[:p.at], nil)...)
		if loop := p.list[p.at]; loop.loop != nil && !loop.runsOnce() {
			inner := path[level+1]
			trace = append(trace, entry{node: loop, earlier: x.Pass(loop.loop.Pass), tail: inner.list[inner.at+1:]})
		}
	}
	s := x.newSweep(r)
	s.finish(trace)
	site.stmts, site.parts = nil, x.released(s.out)
}

// observe has the value that a loss has at a grad computed, so that the faults on its way are reported even if nothing reads it.
func (x *expander) observe(loss *ir.Buffer, program []*node, site *node) {
	assignments := 0
	(&node{body: program}).walk(func(n *node) {
		if len(n.stmts) > 0 && n.writes()[loss] {
			assignments++
		}
	})
	if assignments > 1 {
		// Only a variable's last value is observed.
		observed := x.twin(loss, "observed")
		site.before, loss = append(site.before, leaf(site.rule, x.copyInto(observed, loss))), observed
	}
	loss.Observed = true
}

// request takes the grad that starts nodes, and those after it that ask about the same values.
func (x *expander) request(nodes []*node) *request {
	r := &request{rule: nodes[0].rule, loss: nodes[0].stmts[0].Value.Args[0].Buffer, adjoints: map[*ir.Buffer]*ir.Buffer{}, askedLater: set{}}
	written := set{}
	for i, n := range nodes {
		if written[r.loss] {
			break
		}
		if !n.isGrad() || n.stmts[0].Value.Args[0].Buffer != r.loss || written[x.argument(n)] {
			n.addWrites(written)
			continue
		}
		at := slices.Index(r.args, x.argument(n))
		if at < 0 {
			at, r.args, r.results = len(r.args), append(r.args, x.argument(n)), append(r.results, nil)
		}
		if r.results[at] = append(r.results[at], n.stmts[0].Target); i > 0 {
			n.merged = true
		}
	}
	return r
}

// argument returns the buffer by which a grad differentiates.
func (x *expander) argument(n *node) *ir.Buffer {
	by := n.stmts[0].Value.Args[1]
	if p := by.Param; p != nil && x.params[p] == nil {
		x.params[p] = &ir.Buffer{Name: p.Name, Type: p.Type}
	}
	return x.source(by)
}

// source returns the buffer that a load reads or that stands for a param, or nil.
func (x *expander) source(e *ir.Expr) *ir.Buffer {
	if e.Op == ir.OpLoad {
		return e.Buffer
	}
	return x.params[e.Param]
}

func (x *expander) errorf(format string, args ...any) {
	if !x.failed() {
		x.errs.Addf(x.pos, format, args...)
	}
}

func (x *expander) failed() bool { return len(x.errs) > 0 }

// spend counts work, and reports whether the pass may go on.
func (x *expander) spend(work int) bool {
	if x.work += work; x.work > maxWork {
		x.errorf("the backward pass of this grad is larger than the limit of %d steps of work; nest fewer loops on its way", maxWork)
	}
	return !x.failed()
}

// temp returns a new buffer, named after the one that it serves.
func (x *expander) temp(serves *ir.Buffer, word string, t ir.Type, shape []*ir.Expr) *ir.Buffer {
	name := serves.Name + "." + word
	for n := 2; x.names[name]; n++ {
		name = fmt.Sprintf("%s.%s.%d", serves.Name, word, n)
	}
	b := &ir.Buffer{Name: name, Pos: x.pos, Type: t, Shape: shape, Declared: true}
	x.names[name], x.temps = true, append(x.temps, b)
	return b
}

// twin returns a new buffer that can stand for b.
func (x *expander) twin(b *ir.Buffer, word string) *ir.Buffer {
	twin := x.temp(b, word, b.Type, b.Shape)
	twin.Boundary = b.Boundary
	return twin
}

// backwardOf returns the rule for the statements that go back through those of a rule.
func (x *expander) backwardOf(rule *ir.Rule) *ir.Rule {
	if rule.Backward {
		return rule
	}
	if x.backward[rule] == nil {
		x.backward[rule] = &ir.Rule{Name: rule.Name + ".grad", Pos: rule.Pos, Backward: true}
	}
	return x.backward[rule]
}
