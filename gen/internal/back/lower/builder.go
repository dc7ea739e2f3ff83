// Package lower turns expressions into kernel IR. A schedule decides which points each invocation visits,
// substitutes their coordinates into a nest's expressions, and has a Builder evaluate the results.
//
//	x[4*t+1] + x[4*t+2]    becomes    _, a, b, _ = load4(x, 4*t); a + b
//
// Equal expressions are evaluated once in a scope, so a row that is unrolled stays in registers from one reduction to the next.
package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

// A Target is a dispatch, and the bindings that all its variants share.
type Target struct {
	*flow.Spec
	Dispatch *layout.Dispatch
	// Params is the slot of the params.
	Params   layout.Slot
	Memories []*kir.Memory
}

// Bind returns the binding of a slot.
func (t *Target) Bind(slot layout.Slot, written bool) *kir.Memory {
	d := t.Dispatch
	at := slices.Index(d.Bindings, slot)
	if at < 0 {
		at, d.Bindings, d.Written = len(d.Bindings), append(d.Bindings, slot), append(d.Written, false)
		t.Memories = append(t.Memories, &kir.Memory{Name: slot.Name, Type: slot.Type})
		if residual := d.Residuals[slot]; residual != nil {
			memory := t.Memories[at]
			memory.Residual = t.Bind(residual, true)
		}
	}
	if written {
		d.Written[at], t.Memories[at].Written = true, true
	}
	return t.Memories[at]
}

// A Builder writes the code of one variant.
type Builder struct {
	analysis.Analyzer
	Target *Target
	Kernel *kir.Kernel
	// Vectors allows 16-byte accesses.
	Vectors bool
	// WideRuns has one of those load eight 16-bit elements.
	WideRuns bool
	// WideSums has accumulators hold f32 sums in f64, where they need no blocks.
	WideSums bool
	// Skips has reductions run only where their guards hold, and only as far as their conditions reach.
	Skips bool
	// Folder, if set, may run reductions in place of Fold, and reports whether it has defined their values. Those matter only where wanted holds.
	Folder func(reductions []*ir.Expr, wanted *ir.Expr) bool
	// Held reads the values that a schedule keeps outside the bindings. Their subscripts are not checked.
	Held map[*ir.Buffer]func(subs []*ir.Expr) *ir.Expr
	// Staged has the shared memory of each value of which the workgroup reads and writes only its own row.
	Staged map[*ir.Buffer]*kir.Memory

	scope *scope
	cells []*Cell
	// guards has, for each variable of the kernel, the conditions under which it is in its range.
	guards map[*ir.Var][]*ir.Expr
	// runs has the variables that name the first point of a run in a row. If not nil, the value makes one a multiple of a vector.
	runs map[*ir.Var]*ir.Expr
	// resolve replaces derived dims with their constants, and assumed multiples with products.
	resolve   *simplify.Rewriter
	constants []*ir.Dim
	// Passes bounds the passes of all loops so far, and repeats how often the open block runs.
	Passes, repeats float64
}

type scope struct {
	parent  *scope
	block   kir.Block
	values  map[*ir.Expr]Value
	vectors map[vectorKey][]*ir.Expr
	below   map[[2]*ir.Expr]*ir.Expr
}

// New returns a builder for a variant in which each key of assumed equals its value.
func New(target *Target, assumed map[*ir.Dim]*ir.Expr) *Builder {
	b := &Builder{Analyzer: analysis.Analyzer{Builder: target.Final()}, Target: target, Kernel: &kir.Kernel{}, guards: map[*ir.Var][]*ir.Expr{}, repeats: 1}
	b.resolve, b.runs = target.Resolver(assumed), map[*ir.Var]*ir.Expr{}
	b.open()
	return b
}

// Resolve returns e with what this variant knows of dims.
func (b *Builder) Resolve(e *ir.Expr) *ir.Expr { return b.resolve.Rewrite(e) }

// ResolveAll applies Resolve to each of exprs.
func (b *Builder) ResolveAll(exprs []*ir.Expr) []*ir.Expr {
	resolved := make([]*ir.Expr, len(exprs))
	for i, e := range exprs {
		resolved[i] = b.Resolve(e)
	}
	return resolved
}

// Assume builds body knowing that none of extents is 0.
func (b *Builder) Assume(extents []*ir.Expr, body func()) {
	outer := b.Builder
	b.Builder = b.Final(extents...)
	body()
	b.Builder = outer
}

// Emit appends a statement to the open block.
func (b *Builder) Emit(stmt kir.Stmt) { b.scope.block = append(b.scope.block, stmt) }

func (b *Builder) open() {
	b.scope = &scope{parent: b.scope, values: map[*ir.Expr]Value{}, vectors: map[vectorKey][]*ir.Expr{}, below: map[[2]*ir.Expr]*ir.Expr{}}
}

func (b *Builder) nested(body func()) kir.Block {
	cells := len(b.cells)
	b.open()
	body()
	block := b.scope.block
	b.scope, b.cells = b.scope.parent, b.cells[:cells]
	return block
}

// Local returns a new variable, for a statement to define.
func (b *Builder) Local(name string, t ir.Type) *ir.Expr {
	return b.define(b.Var(b.NewVar(name, t)))
}

// Locals returns new variables for the components of a value, and the tuple of them.
func (b *Builder) Locals(name string, like *ir.Expr) (vars []*ir.Var, tuple *ir.Expr) {
	tuple = b.Map(like, func(_ int, component *ir.Expr) *ir.Expr { return b.Local(name, component.Type) })
	for _, component := range tuple.Components() {
		vars = append(vars, component.Var)
	}
	return vars, tuple
}

// define registers v. Its range holds where those of the variables in from do.
func (b *Builder) define(v *ir.Expr, from ...*ir.Expr) *ir.Expr {
	b.guards[v.Var] = b.guardsOf(from...)
	return v
}

func (b *Builder) guardsOf(exprs ...*ir.Expr) []*ir.Expr {
	var all []*ir.Expr
	for _, e := range exprs {
		for _, v := range e.Free {
			for _, guard := range b.guards[v] {
				if !slices.Contains(all, guard) {
					all = append(all, guard)
				}
			}
		}
	}
	return all
}

// inRange returns whether the variables in exprs are in their ranges. In an idle lane they are not, and what was proved of exprs is false.
func (b *Builder) inRange(exprs ...*ir.Expr) *ir.Expr { return b.And(b.guardsOf(exprs...)...) }

// Input returns an input of the kernel that is at least 0 and less than limit.
func (b *Builder) Input(name string, source kir.Source, limit *ir.Expr) *ir.Expr {
	v := b.define(b.Index(name, b.Int(0), limit))
	b.Kernel.Inputs = append(b.Kernel.Inputs, kir.Input{Var: v.Var, Source: source})
	return v
}

// Constant returns a positive host expression as a specialization constant.
func (b *Builder) Constant(name string, value *ir.Expr) *ir.Expr {
	if value.Op == ir.OpConst || slices.Contains(b.constants, value.Dim) {
		return value
	}
	for _, dim := range b.constants {
		if b.Target.Derived[dim] == value {
			return b.Dim(dim)
		}
	}
	dim := b.Target.Derive(name, value)
	b.constants = append(b.constants, dim.Dim)
	return dim
}

// Ranged names a value that is at least lo and less than hi wherever valid holds. Loads that depend on it happen only there.
func (b *Builder) Ranged(name string, value, lo, hi, valid *ir.Expr) *ir.Expr {
	if value.Op == ir.OpConst && valid.IsBool(true) {
		return value
	}
	v := b.define(b.Index(name, lo, hi), value, lo, hi)
	if !valid.IsBool(true) {
		b.guards[v.Var] = append(b.guards[v.Var], valid)
	}
	b.Emit(&kir.Let{Dst: v.Var, Value: value})
	return v
}

// Now computes a value here and not where it is used, so that its operands need no registers until then.
func (b *Builder) Now(name string, value *ir.Expr) *ir.Expr {
	v := b.Local(name, value.Type)
	b.Emit(&kir.Let{Dst: v.Var, Value: value})
	return v
}

// Certain names a value that is not negative in every lane, whether or not the variables in it are in their ranges.
func (b *Builder) Certain(name string, value *ir.Expr) *ir.Expr {
	if value.Op == ir.OpConst {
		return value
	}
	v := b.define(b.Index(name, b.Int(0), b.Int(int64(min(b.Greatest(value), math.MaxInt32-1)+1))))
	b.Emit(&kir.Let{Dst: v.Var, Value: value})
	return v
}

// Bound evaluates an end of a range that the spec wrote. One that may wrap gets a name, since facts are about whole numbers.
func (b *Builder) Bound(e *ir.Expr) Value {
	value := b.Eval(e)
	if !b.Exact(value.X) && !value.X.OfDims() {
		v := b.define(b.Var(b.NewVar("bound", plan.I32)), value.X)
		b.Emit(&kir.Let{Dst: v.Var, Value: value.X})
		value.X = v
	}
	return value
}

// Below names a value that is not negative, and returns whether it is less than limit. Loads that depend on it happen only if so.
func (b *Builder) Below(name string, value, limit *ir.Expr) (v, valid *ir.Expr) {
	valid = b.Less(value, limit)
	return b.belowIf(name, value, limit, valid), valid
}

// Clamped is Below for a value that the last one below limit may stand in for. It is valid if there is such a one.
func (b *Builder) Clamped(name string, value, limit *ir.Expr) (v, valid *ir.Expr) {
	valid = b.Less(b.Int(0), limit)
	return b.named(name, b.Min(value, b.Plus(limit, -1)), limit, valid), valid
}

// belowIf is Below with the caller's own form of the test.
func (b *Builder) belowIf(name string, value, limit, valid *ir.Expr) *ir.Expr {
	if valid.IsBool(true) && b.Greatest(limit) <= 1<<30 && b.Greatest(value) < b.Greatest(limit) {
		return value
	}
	return b.named(name, value, limit, valid)
}

// named returns a variable for a value that is from 0 up to limit where valid holds: the same one each time in a scope.
func (b *Builder) named(name string, value, limit, valid *ir.Expr) *ir.Expr {
	key := [2]*ir.Expr{value, limit}
	for s := b.scope; s != nil; s = s.parent {
		if v := s.below[key]; v != nil {
			return v
		}
	}
	b.scope.below[key] = b.Ranged(name, value, b.Int(0), limit, valid)
	return b.scope.below[key]
}

// Shared returns a new array in workgroup memory.
func (b *Builder) Shared(name string, t ir.Type, length *ir.Expr) *kir.Memory {
	memory := &kir.Memory{Name: name, Type: t, Written: true, Len: length}
	b.Kernel.Shared = append(b.Kernel.Shared, memory)
	return memory
}

// Registers returns a new array of the invocation's own.
func (b *Builder) Registers(name string, t ir.Type, length int) *kir.Memory {
	memory := &kir.Memory{Name: name, Type: t, Written: true, Len: b.Int(int64(length))}
	b.Kernel.Registers = append(b.Kernel.Registers, memory)
	return memory
}

// Running returns whether the enclosing loop has yet to stop. A kernel may lower the word that it reads
// here, but only to the number of the next pass, so that both values give the same answer.
func (b *Builder) Running() *ir.Expr {
	for depth, loop := range b.Target.Dispatch.Around {
		if loop.Guarded {
			stop := b.Read(b.Target.Bind(b.Target.Status, false), b.Int(int64(1+depth)), 1)[0]
			return b.Apply(ir.OpLt, b.Convert(plan.U32, b.Pass(loop.Pass)), stop)
		}
	}
	return b.Bool(true)
}

// Report lowers the status word to a value's fault, if it has one where valid holds.
func (b *Builder) Report(fault, valid *ir.Expr) {
	if fault == nil {
		return
	}
	b.If(b.And(valid, b.Apply(ir.OpNe, fault, b.noFault())), func() {
		b.Emit(&kir.Atomic{Op: ir.OpMin, To: b.Target.Bind(b.Target.Status, true), Index: b.Int(0), Value: fault})
	})
}

func (b *Builder) noFault() *ir.Expr { return b.Const(plan.U32, plan.Unset) }
