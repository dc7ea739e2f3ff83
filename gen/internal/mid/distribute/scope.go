package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A scope rewrites the spec's expressions into one rank's, under the variables of
// one binder or under one condition. Every binder of the result has new variables.
type scope struct {
	*draft
	parent *scope
	values map[*ir.Var]*ir.Expr
	// guard is the spec's condition under which this scope is evaluated, if it is one.
	guard  *ir.Expr
	column *column
	anchor *anchor
	done   map[*ir.Expr]*ir.Expr
}

func (d *draft) root() *scope { return (&scope{draft: d}).fresh() }

func (sc *scope) fresh() *scope {
	sc.values, sc.done = map[*ir.Var]*ir.Expr{}, map[*ir.Expr]*ir.Expr{}
	return sc
}

func (sc *scope) child() *scope {
	return (&scope{draft: sc.draft, parent: sc, anchor: sc.anchor}).fresh()
}

// rename gives v a new variable in sc.
func (sc *scope) rename(v *ir.Var) *ir.Var {
	renamed := sc.NewVar(v.Name, v.Type)
	sc.values[v] = sc.Var(renamed)
	return renamed
}

// bind introduces an index with its bounds as rewritten. If it is h's index, it visits this rank's points alone.
func (sc *scope) bind(index *ir.Var, lo, hi *ir.Expr, h *anchor) ir.Range {
	renamed := sc.rename(index)
	if h != nil && h.index == index {
		sc.anchor = h
		sc.values[index] = sc.sub(sc.add(sc.Var(renamed), sc.start), h.shift)
		lo, hi = sc.clip(sc.add(lo, h.shift), sc.add(hi, h.shift), h.overhang)
	}
	return ir.Range{Index: renamed, Lo: lo, Hi: hi}
}

// owner returns the outermost scope in which e means what it does in sc. Rewriting it there keeps shared nodes shared.
func (sc *scope) owner(e *ir.Expr) *scope {
	for sc.parent != nil && (sc.guard == nil || e.Has&ir.HasReduce == 0) &&
		!slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return sc.values[v] != nil }) {
		sc = sc.parent
	}
	return sc
}

func (sc *scope) expr(e *ir.Expr) *ir.Expr {
	if len(e.Free) == 0 && e.Has&(ir.HasLoad|ir.HasReduce) == 0 {
		return e
	}
	sc = sc.owner(e)
	if sc.done[e] == nil {
		sc.done[e] = sc.rewrite(e)
	}
	return sc.done[e]
}

// under rewrites e, which is evaluated only where the spec's cond holds.
// The condition matters to a reduction that moves to a statement of its own.
func (sc *scope) under(cond, e *ir.Expr) *ir.Expr {
	if e.Has&ir.HasReduce != 0 && !cond.IsBool(true) && !sc.safe(e) {
		sc = sc.child()
		sc.guard = cond
	}
	return sc.expr(e)
}

func (sc *scope) rewrite(e *ir.Expr) *ir.Expr {
	switch e.Op {
	case ir.OpVar:
		return sc.values[e.Var]
	case ir.OpLoad:
		return sc.load(e)
	case ir.OpStored:
		return sc.stored(e, nil)
	case ir.OpReduce:
		return sc.reduce(e)
	case ir.OpLoop:
		return sc.funcLoop(e.FuncLoop())
	}
	args := make([]*ir.Expr, len(e.Args))
	for i := range args {
		args[i] = sc.operand(e, i)
	}
	if e.Op == ir.OpSelect {
		return sc.choose(args[0], args[1], args[2])
	}
	return sc.WithArgs(e, args)
}

// operand rewrites the i'th operand of e, under its guard if it has one.
func (sc *scope) operand(e *ir.Expr, i int) *ir.Expr {
	guard, holds := e.Guard(i)
	if guard == nil {
		return sc.expr(e.Args[i])
	}
	if !holds {
		guard = sc.not(guard)
	}
	return sc.under(guard, e.Args[i])
}

func (sc *scope) funcLoop(loop ir.FuncLoop) *ir.Expr {
	in := sc.child()
	loop.Range = in.bind(loop.Range.Index, sc.expr(loop.Range.Lo), sc.expr(loop.Range.Hi), nil)
	loop.Carried, loop.Init = each(loop.Carried, in.rename), each(loop.Init, sc.expr)
	loop.While, loop.Next = in.expr(loop.While), each(loop.Next, in.expr)
	return sc.Loop(loop)[0].Args[0]
}

func (sc *scope) load(e *ir.Expr) *ir.Expr {
	b, subs := e.Buffer, each(e.Args, sc.expr)
	if sc.blocks[b] == nil {
		return sc.Load(b, subs...)
	}
	if c := sc.columnOf(e.Args[0]); c != nil && b.Entries == nil {
		return sc.gather(c, b, subs)
	}
	r := sc.distance(sc.anchor, e.Args[0])
	if !r.bounded() || b.Entries != nil && r != (reach{}) {
		return sc.refuse(e)
	}
	subs[0] = sc.localRow(subs[0])
	if b.Entries != nil {
		return sc.entry(e, subs)
	}
	if bandEdge(b) != plan.Open && sc.shared {
		// Points outside the split dim are real here, and their reads come back inside it.
		overhang := sc.anchor.overhang
		if bandEdge(b) == plan.Clamp {
			// The ghosts are clamped too, so one serves for any distance.
			overhang = reach{min(overhang.before, 1), min(overhang.after, 1)}
		}
		r = reach{r.before + overhang.before, r.after + overhang.after}
		if !r.bounded() {
			sc.errorf("%s is read across ranks: %s may lie any distance outside %s, and the boundary leads back inside", b.Name, sc.anchor.index.Name, sc.n.Dim.Name)
			return sc.Const(e.Type, 0)
		}
	}
	return sc.nearby(b, subs, r)
}

func (sc *scope) refuse(e *ir.Expr) *ir.Expr {
	name, dim := e.Buffer.Name, sc.n.Dim.Name
	switch row := e.Args[0]; {
	case regroups(row):
		sc.errorf("%s is read across ranks: it is distributed over %s, and this reads its row %s; a reshape must keep %[2]s as its first extent",
			name, dim, ir.Shorten(row.String()))
	case sc.anchor == nil:
		sc.errorf("%s is read across ranks: it is distributed over %s, but %s is replicated, so it can take "+
			"values of %s only through a reduction or an accumulation over %s", name, dim, sc.subject, name, dim)
	case e.Buffer.Entries != nil:
		sc.errorf("%s is read across ranks: it is distributed over %s, and a rank can read only its own rows of a csr buffer", name, dim)
	case len(row.Free) == 0:
		sc.errorf("%s is read across ranks: it is distributed over %s, so one rank alone has its row %s, as an element or as a sub-array",
			name, dim, ir.Shorten(row.String()))
	default:
		sc.errorf("%s is read across ranks: it is distributed over %s, so its first subscript must be the row being computed plus "+
			"an offset of constants and indexes with constant ranges, or the column of a square csr buffer", name, dim)
	}
	return sc.Const(e.Type, 0)
}

// regroups reports whether a row is a quotient of indexes, as reshape gives.
func regroups(row *ir.Expr) bool {
	return row.Op == ir.OpDiv && len(row.Free) > 0 && row.Has&ir.HasLoad == 0
}
