package pipeline

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// leastSaving is the work at each point that is worth the registers of another field.
const leastSaving = 8

// factor gives a stage of its own to each expression that is evaluated at several offsets. It so finds
// the producers that were inlined, or that were written inside their reader, and the conversions of inputs.
//
//	f(x[i-1], x[i]) + f(x[i], x[i+1])    becomes    t[i] = f(x[i], x[i+1]); t[i-1] + t[i]
func (b *builder) factor() {
	for b.factorLargest() {
	}
}

// A shifted is an expression of taps alone, as its form and where its first tap is.
type shifted struct {
	form   int
	anchor Offset
}

// A former numbers the forms of expressions. Two have the same form if moving all taps of one gives the other.
type former struct {
	*builder
	forms   map[string]int
	fields  map[*Field]int
	shifts  map[*ir.Expr]*shifted
	members [][]*ir.Expr
	paying  map[int]bool
}

// shiftOf returns nil for an expression that has no tap, or that depends on the point in another way too.
func (f *former) shiftOf(e *ir.Expr) *shifted {
	s, known := f.shifts[e]
	if known || len(e.Free) == 0 {
		return s
	}
	if key, anchor, ok := f.describe(e); ok {
		if _, isOld := f.forms[key]; !isOld {
			f.forms[key], f.members = len(f.members), append(f.members, nil)
		}
		s = &shifted{f.forms[key], anchor}
		f.members[s.form] = append(f.members[s.form], e)
	}
	f.shifts[e] = s
	return s
}

func (f *former) describe(e *ir.Expr) (key string, anchor Offset, ok bool) {
	if tap, isTap := f.Taps[e.Var]; isTap {
		if f.fields[tap.Field] == 0 {
			f.fields[tap.Field] = len(f.fields) + 1
		}
		return fmt.Sprint("tap", f.fields[tap.Field]), tap.At, true
	}
	var anchors []Offset
	ok = e.Op.IsScalar() && e.Has&ir.HasFault == 0
	for _, arg := range e.Args {
		if s := f.shiftOf(arg); s != nil {
			anchors = append(anchors, s.anchor)
		} else if len(arg.Free) > 0 {
			ok = false
		}
	}
	if !ok || anchors == nil {
		return "", anchor, false
	}
	anchor = slices.MinFunc(anchors, func(a, b Offset) int { return slices.Compare(a[:], b[:]) })
	operands := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if operands[i] = fmt.Sprint(arg.ID); f.shifts[arg] != nil {
			operands[i] = fmt.Sprint(f.shifts[arg].form, f.shifts[arg].anchor.Plus(anchor.negated()))
		}
	}
	if e.Op == ir.OpAdd || e.Op == ir.OpMul {
		slices.Sort(operands)
	}
	return fmt.Sprintf("%d %d %d %q", e.Op, e.Type, e.Stored, operands), anchor, true
}

func (o Offset) negated() Offset { return Offset{-o[Planes], -o[Rows], -o[Cols]} }

// factorLargest factors the forms that are worth it and are inside no other such form. It reports whether there were any.
func (b *builder) factorLargest() bool {
	f := &former{builder: b, forms: map[string]int{}, fields: map[*Field]int{}, shifts: map[*ir.Expr]*shifted{}, paying: map[int]bool{}}
	exprs := b.Exprs()
	for _, e := range exprs {
		f.shiftOf(e)
	}
	var chosen []int
	ir.Walk(func(e *ir.Expr) bool {
		s := f.shifts[e]
		if s == nil || !f.pays(s.form) {
			return len(e.Free) > 0
		}
		if !slices.Contains(chosen, s.form) {
			chosen = append(chosen, s.form)
		}
		return false
	}, exprs...)
	// A form inside another waits for the next round, where it has fewer copies.
	inner := map[int]bool{}
	for _, form := range chosen {
		ir.Walk(func(e *ir.Expr) bool {
			if s := f.shifts[e]; s != nil {
				inner[s.form] = true
			}
			return len(e.Free) > 0
		}, f.members[form][0].Args...)
	}
	images, readers := map[*ir.Expr]*ir.Expr{}, slices.Clone(b.Stages)
	for _, form := range chosen {
		if !inner[form] {
			f.extract(f.members[form], images)
		}
	}
	replace := b.Replacer(images).Rewrite
	for _, stage := range readers {
		for _, field := range stage.Fields {
			field.Value = replace(field.Value)
		}
	}
	for _, out := range b.Outputs {
		for _, n := range out.Components {
			n.Rewrite(replace)
		}
	}
	return len(images) > 0
}

// pays reports whether one field for the copies of a form saves enough.
func (f *former) pays(form int) bool {
	if _, known := f.paying[form]; !known {
		f.paying[form] = f.savesEnough(f.members[form])
	}
	return f.paying[form]
}

func (f *former) savesEnough(copies []*ir.Expr) bool {
	first := copies[0]
	if len(copies) < 2 || first.Op == ir.OpVar || !slices.ContainsFunc(copies, func(e *ir.Expr) bool { return f.shifts[e].anchor != f.shifts[first].anchor }) {
		return false
	}
	// A part that has more copies gets a field of its own, and so is no reason for this one.
	own := func(e *ir.Expr) bool {
		s := f.shifts[e]
		return len(e.Free) > 0 && (s == nil || len(f.members[s.form]) <= len(copies) || !f.pays(s.form))
	}
	// What the copies share among themselves is no saving.
	work := analysis.CostWhere(own, first).Work
	saving := analysis.CostWhere(own, copies...).Work - work
	if first.Op == ir.OpConvert {
		saving *= 2
	}
	return saving >= leastSaving && (first.Op == ir.OpConvert || work > 2)
}

// extract adds a stage for the copies of a form, and notes the tap for each. Its origin is in their middle, so that those taps reach least far.
func (f *former) extract(copies []*ir.Expr, images map[*ir.Expr]*ir.Expr) {
	box := Box{f.shifts[copies[0]].anchor, f.shifts[copies[0]].anchor}
	for _, e := range copies {
		box = box.Union(Box{f.shifts[e].anchor, f.shifts[e].anchor})
	}
	var origin Offset
	for d := range origin {
		origin[d] = min(max(0, box.Lo[d]), box.Hi[d])
		if slices.ContainsFunc(f.TapsIn(copies[:1]), func(v *ir.Var) bool { return f.Taps[v].At[d] != f.shifts[copies[0]].anchor[d] }) {
			origin[d] = (box.Lo[d] + box.Hi[d]) >> 1
		}
	}
	vars, shift, after := f.TapsIn(copies[:1]), origin.Plus(f.shifts[copies[0]].anchor.negated()), -1
	moved := make([]*ir.Expr, len(vars))
	for i, v := range vars {
		tap := f.Taps[v]
		moved[i], after = f.tap(tap.Field, tap.At.Plus(shift)), max(after, slices.Index(f.Stages, tap.Field.Stage))
	}
	stage := &Stage{}
	field := &Field{Name: vars[0].Name, Value: f.Subst(vars, moved).Apply(copies[0]), Stage: stage}
	stage.Fields, f.Stages = []*Field{field}, slices.Insert(f.Stages, after+1, stage)
	for _, e := range copies {
		images[e] = f.tap(field, f.shifts[e].anchor.Plus(origin.negated()))
	}
}
