package flow

import (
	"maps"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// A builder adds statements to the open block of a program.
type builder struct {
	*Spec
	options Strategy
	items   []Item
	block   *Block
	// current has the latest value of each home that the open block has assigned.
	current map[*ir.Buffer]*ir.Buffer
	passes  map[*ir.Pass]*ir.Expr
	depth   int
	// origin describes the statement in hand.
	origin Origin
}

// Build gives each assignment of one of the spec's programs a value of its own.
func Build(s *Spec, source *ir.Program, strategy Strategy) *Program {
	b := &builder{Spec: s, options: strategy, passes: map[*ir.Pass]*ir.Expr{}}
	b.open()
	assigned := map[*ir.Buffer]bool{}
	b.findRead(source.Steps, assigned)
	b.findAssigned(source.Steps, assigned)
	for _, home := range s.InOrder(maps.Keys(assigned)) {
		if home.Role == plan.Temp || home.Role == plan.Out && assigned[home] {
			b.assign(home, s.Define(version(home), nil, s.Zero(home.Type.Value()), Origin{Pos: home.Pos, Variable: home.Name}))
		}
	}
	b.steps(source.Steps)
	b.close()
	return &Program{s, strategy, source.Promised, b.items}
}

// flatten returns steps with those of each loop after it.
func flatten(steps []ir.Step) (all []ir.Step) {
	for _, step := range steps {
		all = append(all, step)
		if loop, ok := step.(*ir.Loop); ok {
			all = append(all, flatten(loop.Steps)...)
		}
	}
	return all
}

// evaluated returns the expressions that steps evaluate, in their loops too.
func evaluated(steps []ir.Step) (roots []*ir.Expr) {
	for _, step := range flatten(steps) {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				roots = append(append(roots, stmt.Value, stmt.Cond), stmt.Subs...)
			}
		case *ir.Loop:
			roots = append(roots, step.While, step.Until)
		}
	}
	return roots
}

func (b *builder) findAssigned(steps []ir.Step, assigned map[*ir.Buffer]bool) {
	for _, step := range flatten(steps) {
		if rule, ok := step.(*ir.Rule); ok {
			for _, stmt := range rule.Stmts {
				assigned[b.homes[stmt.Target]] = true
			}
		}
	}
}

// findRead adds the homes that steps read or communicate to assigned, as not assigned.
func (b *builder) findRead(steps []ir.Step, assigned map[*ir.Buffer]bool) {
	var read []*ir.Buffer
	for _, step := range flatten(steps) {
		if step, ok := step.(*ir.Communicate); ok {
			read = append(append(read, step.Reads...), step.Writes...)
		}
	}
	for _, load := range analysis.Loads(evaluated(steps)...) {
		read = append(read, load.Buffer)
	}
	for _, buffer := range read {
		if home := b.homes[buffer]; home != nil {
			assigned[home] = false
		}
	}
}

func (b *builder) open() {
	b.block, b.current = &Block{}, map[*ir.Buffer]*ir.Buffer{}
}

// close ends the open block, opens the next, and returns the first.
func (b *builder) close() *Block {
	block := b.block
	for _, home := range b.InOrder(maps.Keys(b.current)) {
		block.Exits = append(block.Exits, Exit{home, b.current[home]})
	}
	if len(block.Nodes) > 0 {
		b.items = append(b.items, block)
	}
	b.open()
	return block
}

// latest returns the value that a variable has now.
func (b *builder) latest(home *ir.Buffer) *ir.Buffer {
	if value := b.current[home]; value != nil {
		return value
	}
	return home
}

// version returns a new value for a variable.
func version(home *ir.Buffer) *ir.Buffer {
	value := Temp(home.Name, home.Type, home.Shape)
	value.Pos = home.Pos
	return value
}

func (b *builder) assign(home *ir.Buffer, n *Node) {
	b.block.Add(n)
	b.current[home] = n.Out
}

func (b *builder) steps(steps []ir.Step) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			b.rule(step)
		case *ir.Loop:
			b.loop(step)
		case *ir.Communicate:
			b.close()
			b.items = append(b.items, &Communicate{step.Comm, step.Text, b.homesOf(step.Reads), b.homesOf(step.Writes)})
		}
	}
}

func (b *builder) homesOf(buffers []*ir.Buffer) []*ir.Buffer {
	homes := make([]*ir.Buffer, len(buffers))
	for i, buffer := range buffers {
		homes[i] = b.homes[buffer]
	}
	return homes
}

func (b *builder) newUnit(apart bool) int {
	if !apart {
		return 0
	}
	b.units++
	return b.units
}

func (b *builder) rule(rule *ir.Rule) {
	unit := b.newUnit(rule.NoFuse)
	for _, group := range ir.Groups(rule.Stmts) {
		stmt := group[0]
		b.origin = Origin{Rule: rule.Name, Pos: stmt.Pos, Unit: max(unit, b.newUnit(b.options.NoFuse)), Workgroup: rule.Workgroup, PinnedBy: rule.Name, Variable: stmt.Target.Name}
		b.origin.Backward = rule.Backward
		b.checkRanges(stmt.Ranges)
		if stmt.Along != nil {
			b.along(group)
		} else {
			home := b.homes[stmt.Target]
			before := b.latest(home)
			b.statement(stmt)
			b.keepToSlice(home, before)
		}
	}
}

func (b *builder) loop(source *ir.Loop) {
	loop := &Loop{Count: b.onHost(source.Count), Pass: &ir.Pass{Name: "pass"}}
	if source.Pass != nil {
		loop.Pass.Name = source.Pass.Name
	}
	loop.Text = loop.Count.String()
	// A check in the first pass shares a kernel, where one before the loop may need its own.
	checkInside := b.Bool(false)
	if bad := b.dividesByZero(source.Count); b.options.FewestDispatches && startsWithRule(source) {
		checkInside, loop.Count = bad, b.Select(bad, b.Const(loop.Count.Type, 1), loop.Count)
	} else {
		b.checkCount(source, bad)
	}
	if count, ok := loop.Count.Int(); ok && count <= 0 && loop.Count.Type.IsSigned() {
		return
	}
	if checkInside.IsBool(false) && b.unrolled(source, loop.Count) {
		return
	}
	b.Limit(loop.Pass, loop.Count)
	loop.Stops = source.While != nil || source.Until != nil
	b.close()
	outerItems, outerPass := b.items, b.passes[source.Pass]
	b.depth++
	if source.While != nil {
		b.passes[source.Pass] = b.Int(0)
		_, key := source.Keys()
		b.stop(source, key, b.Int(0), func(t *translator) *ir.Expr { return b.Not(t.expr(source.While)) })
		loop.Test = b.close()
	}
	b.items, b.passes[source.Pass] = nil, b.Pass(loop.Pass)
	b.checkCount(source, checkInside)
	b.steps(source.Steps)
	b.endPass(source, loop)
	b.close()
	b.depth--
	loop.Body, b.items, b.passes[source.Pass] = b.items, append(outerItems, loop), outerPass
}

// unrollStatements bounds the statements in all passes of a loop that is written out.
const unrollStatements = 128

// unrolled adds each pass of a short loop of rules to the open block, and reports whether it did.
func (b *builder) unrolled(source *ir.Loop, count *ir.Expr) bool {
	passes, fixed := count.Int()
	if !b.options.Unroll || !fixed || passes < 0 || passes > unrollStatements || source.While != nil || source.Until != nil {
		return false
	}
	statements := 0
	for _, step := range source.Steps {
		rule, ok := step.(*ir.Rule)
		if !ok {
			return false
		}
		statements += int(passes) * len(rule.Stmts)
	}
	if statements > unrollStatements {
		return false
	}
	outer := b.passes[source.Pass]
	for pass := range passes {
		b.passes[source.Pass] = b.Int(pass)
		b.steps(source.Steps)
	}
	b.passes[source.Pass] = outer
	return true
}

// endPass tests until, and the while of the pass that would follow.
func (b *builder) endPass(source *ir.Loop, loop *Loop) {
	if !loop.Stops || source.Until == nil && loop.Count.IsInt(1) {
		return
	}
	next, name := b.Plus(b.Pass(loop.Pass), 1), "until"
	if source.Until == nil {
		name = "while"
	}
	b.stop(source, name, next, func(t *translator) *ir.Expr {
		stops := b.Bool(false)
		if source.Until != nil {
			stops = t.expr(source.Until)
		}
		if source.While == nil {
			return stops
		}
		b.passes[source.Pass] = next
		more := b.Apply(ir.OpLt, b.Convert(loop.Count.Type, next), loop.Count)
		return b.Or(stops, b.And(more, b.Not(newTranslator(b.Spec, b).expr(source.While))))
	})
}

// stop lowers the status word of the innermost loop to passes, if a condition holds.
func (b *builder) stop(source *ir.Loop, name string, passes *ir.Expr, cond func(*translator) *ir.Expr) {
	b.origin = Origin{Rule: name, Pos: source.Pos, Unit: b.newUnit(b.options.NoFuse), Variable: name}
	b.assign(b.Status, &Node{
		Kind: Update, Out: version(b.Status), Base: b.latest(b.Status), Subs: []*ir.Expr{b.Int(int64(b.depth))}, Op: ir.OpMin,
		Value: b.Convert(plan.U32, passes), Cond: cond(newTranslator(b.Spec, b)), Origin: b.origin,
	})
}
