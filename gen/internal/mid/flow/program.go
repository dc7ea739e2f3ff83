package flow

import (
	"maps"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Options says how a program is built.
type Options struct {
	// NoFuse gives each statement its own kernels.
	NoFuse bool
	// Frugal saves dispatches at the cost of parallelism and of traffic.
	Frugal bool
	// Recompute inlines whatever has no loop and fits, however much memory traffic that adds.
	Recompute bool
	// Unroll writes out short loops, so that their passes fuse with each other and with the steps around them.
	Unroll bool
}

// A builder adds statements to the open block of a program.
type builder struct {
	*Spec
	options Options
	// promised says that the program bounds its dispatches, so that a small gain is not worth another.
	promised bool
	items    []Item
	block    *Block
	// current has the latest value of each home that the open block has assigned.
	current map[*ir.Buffer]*ir.Buffer
	// shared has the value of each reduction that the open block has computed.
	shared map[sharedKey]*ir.Buffer
	passes map[*ir.Pass]*ir.Expr
	depth  int
	// origin and target describe the statement in hand.
	origin Origin
	target string
	// reach bounds some of that statement's indexes.
	reach map[*ir.Var]reach
	// guards has the condition under which it needs a reduction, and placed the image of each.
	guards map[*ir.Expr]*ir.Expr
	placed map[placeKey]*ir.Expr
}

// Program returns the items of one of the spec's programs, without dead nodes.
func (s *Spec) Program(source *ir.Program, options Options) []Item {
	b := &builder{Spec: s, options: options, promised: source.Promised, passes: map[*ir.Pass]*ir.Expr{}}
	b.open()
	assigned := map[*ir.Buffer]bool{}
	b.findRead(source.Steps, assigned)
	b.findAssigned(source.Steps, assigned)
	for _, home := range s.InOrder(maps.Keys(assigned)) {
		if home.Role == plan.Temp || home.Role == plan.Out && assigned[home] {
			b.assign(home, s.Define(version(home), nil, s.Zero(home.Type.Value()), Origin{Pos: home.Pos}))
		}
	}
	b.steps(source.Steps)
	b.close()
	dropDead(b.items, s.Status)
	return b.items
}

func (b *builder) findAssigned(steps []ir.Step, assigned map[*ir.Buffer]bool) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				assigned[b.homes[stmt.Target]] = true
			}
		case *ir.Loop:
			b.findAssigned(step.Steps, assigned)
		}
	}
}

// findRead adds the homes that steps read or communicate to assigned, as not assigned.
func (b *builder) findRead(steps []ir.Step, assigned map[*ir.Buffer]bool) {
	var read []*ir.Buffer
	var roots []*ir.Expr
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				roots = append(append(roots, stmt.Value, stmt.Cond), stmt.Subs...)
			}
		case *ir.Loop:
			roots = append(roots, step.While, step.Until)
			b.findRead(step.Steps, assigned)
		case *ir.Communicate:
			read = append(append(read, step.Reads...), step.Writes...)
		}
	}
	for _, load := range Loads(roots...) {
		read = append(read, load.Buffer)
	}
	for _, buffer := range read {
		if home := b.homes[buffer]; home != nil {
			assigned[home] = false
		}
	}
}

func (b *builder) open() {
	b.block, b.current, b.shared = &Block{}, map[*ir.Buffer]*ir.Buffer{}, map[sharedKey]*ir.Buffer{}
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

func version(home *ir.Buffer) *ir.Buffer {
	value := Temp(home.Name, home.Type, home.Shape)
	value.Pos = home.Pos
	return value
}

func (b *builder) assign(home *ir.Buffer, n *Node) {
	b.add(n)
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

// begin takes a statement, or a loop's condition, in hand.
func (b *builder) begin(origin Origin, target string) {
	b.origin, b.target, b.reach, b.guards, b.placed = origin, target, map[*ir.Var]reach{}, nil, map[placeKey]*ir.Expr{}
}

func (b *builder) rule(rule *ir.Rule) {
	unit := b.newUnit(rule.NoFuse)
	for _, stmt := range rule.Stmts {
		b.begin(Origin{Rule: rule.Name, Pos: stmt.Pos, Unit: max(unit, b.newUnit(b.options.NoFuse)), Workgroup: rule.Workgroup, PinnedBy: rule.Name}, stmt.Target.Name)
		b.checkRanges(stmt.Ranges)
		b.statement(stmt)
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
	if bad := b.dividesByZero(source.Count); b.options.Frugal && startsWithRule(source) {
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
	seeds, copies := b.takeSeeds(source, loop.Count)
	b.close()
	outerItems, outerPass := b.items, b.passes[source.Pass]
	b.depth++
	if source.While != nil {
		b.passes[source.Pass] = b.Int(0)
		b.stop(source, "while", b.Int(0), func(t *translator) *ir.Expr { return b.Not(t.expr(source.While)) })
		loop.Test = b.close()
	}
	b.items, b.passes[source.Pass] = nil, b.Pass(loop.Pass)
	b.plantSeeds(seeds, copies, b.Pass(loop.Pass))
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
	if !loop.Stops {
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
	b.begin(Origin{Rule: name, Pos: source.Pos, Unit: b.newUnit(b.options.NoFuse)}, name)
	b.assign(b.Status, &Node{
		Kind: Update, Out: version(b.Status), Base: b.latest(b.Status), Subs: []*ir.Expr{b.Int(int64(b.depth))}, Op: ir.OpMin,
		Value: b.Convert(plan.U32, passes), Cond: b.lifter(nil, true).expr(cond(newTranslator(b.Spec, b)), false), Origin: b.origin,
	})
}
