package ir

import "github.com/kiln/kiln/runtime/plan"

// Stacks returns the in, out and state buffers that programs use, and whose first axis they only ever subscript by
// host expressions. No statement touches more than a few slices of one, so the limits on a buffer's size apply to each slice.
func (s *Spec) Stacks() map[*Buffer]bool {
	stacks, whole := map[*Buffer]bool{}, map[*Buffer]bool{}
	use := func(b *Buffer, subs []*Expr) {
		stacks[b] = true
		if len(subs) == 0 || !subs[0].OnHost() || b.Entries != nil || b.Role == plan.Temp || b.Role == plan.Table {
			whole[b] = true
		}
	}
	var roots []*Expr
	rules := map[*Rule]bool{}
	var visit func(steps []Step)
	visit = func(steps []Step) {
		for _, step := range steps {
			switch step := step.(type) {
			case *Rule:
				if rules[step] {
					continue
				}
				rules[step] = true
				for _, stmt := range step.Stmts {
					use(stmt.Target, stmt.Subs)
					roots = append(append(roots, stmt.Value, stmt.Cond), stmt.Subs...)
				}
			case *Loop:
				roots = append(roots, step.While, step.Until)
				visit(step.Steps)
			case *Communicate:
				for _, buffers := range [][]*Buffer{step.Reads, step.Writes} {
					for _, b := range buffers {
						use(b, nil)
					}
				}
			}
		}
	}
	for _, program := range s.Programs {
		visit(program.Steps)
	}
	Walk(func(e *Expr) bool {
		if e.Op == OpLoad {
			use(e.Buffer, e.Args)
		}
		return e.Has&HasLoad != 0
	}, roots...)
	for b := range whole {
		delete(stacks, b)
	}
	return stacks
}
