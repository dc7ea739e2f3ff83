package distribute

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A block collects the steps of a program or of a loop's body.
type block struct {
	*splitter
	steps []ir.Step
	// tasks are those since the last loop, which may still change places.
	tasks []*task
	// current has the exchanges whose ghosts are up to date.
	current []*exchange
	// outer is the block around a loop's body, and written has the buffers that this one assigns.
	outer   *block
	written map[*ir.Buffer]bool
}

func (s *splitter) newBlock(steps []ir.Step, outer *block) *block {
	b := &block{splitter: s, outer: outer, written: map[*ir.Buffer]bool{}}
	b.noteWrites(steps)
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, group := range ir.Groups(step.Stmts) {
				if group[0].Along != nil {
					b.along(step, group)
				} else {
					b.statement(step, group[0])
				}
			}
		case *ir.Loop:
			b.loop(*step)
		}
	}
	return b
}

func (b *block) noteWrites(steps []ir.Step) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				b.written[stmt.Target] = true
			}
		case *ir.Loop:
			b.noteWrites(step.Steps)
		}
	}
}

// steady returns the block in which to exchange a buffer's ghosts: outside all the loops that leave it alone.
func (b *block) steady(buffer *ir.Buffer) *block {
	for b.outer != nil && !b.written[buffer] {
		b = b.outer
	}
	return b
}

// finish returns the steps so far.
func (b *block) finish() []ir.Step {
	var origin, rule *ir.Rule
	for _, step := range schedule(b.tasks) {
		if step.comm != nil {
			b.steps, origin = append(b.steps, step.comm), nil
			continue
		}
		if step.rule != origin {
			origin = step.rule
			rule = &ir.Rule{Name: origin.Name, Pos: origin.Pos, Workgroup: origin.Workgroup, NoFuse: origin.NoFuse, Backward: origin.Backward}
			b.steps, b.out.Rules = append(b.steps, rule), append(b.out.Rules, rule)
		}
		rule.Stmts = append(rule.Stmts, step.stmt)
	}
	b.tasks, b.current = nil, nil
	return b.steps
}

// loop adds a loop. What its conditions need from other ranks is computed at the end of its body, where it can share a message.
func (b *block) loop(loop ir.Loop) {
	body := b.newBlock(loop.Steps, b)
	if len(b.splitReads(loop.Until)) > 0 {
		loop.Until = body.condition("until", loop.Pos, loop.Until)
	}
	if len(b.splitReads(loop.While)) > 0 {
		b.rotateWhile(&loop, body)
	}
	loop.Steps = body.finish()
	b.steps = append(b.finish(), &loop)
}

// rotateWhile evaluates a while condition before the loop, and at the end of each pass for the next.
func (b *block) rotateWhile(loop *ir.Loop, body *block) {
	if loop.Pass == nil {
		loop.Pass = &ir.Pass{Name: "pass"}
	}
	pass := b.Pass(loop.Pass)
	_, key := loop.Keys()
	going := b.newBuffer(key+".holds", plan.Temp, plan.Bool)
	holds, count := loop.While, loop.Count
	if !b.safe(holds) && b.substitute(count, map[*ir.Expr]*ir.Expr{pass: b.Int(0)}) != count {
		// Inside the loop its own pass number hides the one in its count.
		saved := b.newBuffer(key+".count", plan.Temp, count.Type)
		b.run(step{rule: &ir.Rule{Name: key, Pos: loop.Pos}, stmt: &ir.Stmt{Pos: loop.Pos, Target: saved, Value: count, Cond: b.Bool(true)}})
		count = b.Load(saved)
	}
	b.learn(nil, holds)
	decide := func(in *block, number, reached *ir.Expr) {
		cond := b.substitute(holds, map[*ir.Expr]*ir.Expr{pass: number})
		if !b.safe(holds) {
			// A test that the spec does not make must not fault.
			cond = b.and(b.and(b.less(b.as(count.Type, number), count), reached), cond)
		}
		stmt := &ir.Stmt{Pos: loop.Pos, Target: going, Value: in.condition(key, loop.Pos, cond), Cond: b.Bool(true)}
		in.run(step{rule: &ir.Rule{Name: key, Pos: loop.Pos}, stmt: stmt})
	}
	decide(b, b.Int(0), b.Bool(true))
	loop.While = b.Load(going)
	if loop.Count.IsInt(1) {
		return
	}
	goesOn := b.Bool(true)
	if loop.Until != nil {
		goesOn = b.not(loop.Until)
	}
	decide(body, b.add(pass, b.Int(1)), goesOn)
}

// condition places the reductions over ranks in cond, and returns it in terms of their results.
func (b *block) condition(key string, pos ir.Pos, cond *ir.Expr) *ir.Expr {
	b.learn(nil, cond)
	return b.newSource(&ir.Rule{Name: key, Pos: pos}, pos, key, "the "+key+" condition").newDraft().root().expr(cond)
}
