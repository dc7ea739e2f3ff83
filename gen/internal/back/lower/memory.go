package lower

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
)

type vectorKey struct {
	value        *ir.Buffer
	index, guard *ir.Expr
}

// Memory returns the binding that holds a value.
func (b *Builder) Memory(value *ir.Buffer, written bool) *kir.Memory {
	if row := b.Staged[value]; row != nil {
		return row
	} else if slice := b.slice(value); slice != nil {
		return b.Target.Bind(slice.Slot, written)
	}
	return b.Target.Bind(b.Target.Dispatch.Slots[value], written)
}

// Address returns the index in memory of an element.
func (b *Builder) Address(value *ir.Buffer, subs []*ir.Expr) *ir.Expr {
	switch shape := b.ResolveAll(value.Shape); {
	case b.Staged[value] != nil || b.Target.Dispatch.IsSaved(value):
		return b.Flatten(subs[1:], shape[1:])
	case b.slice(value) != nil:
		return b.Canonical(b.Add(b.sliceStart(value, subs[0]), b.Flatten(subs[1:], shape[1:])))
	default:
		return b.Flatten(subs, shape)
	}
}

// load reads an element, or gives 0 outside the buffer. No load relies on a check made elsewhere.
func (b *Builder) load(value *ir.Buffer, subs []*ir.Expr) *ir.Expr {
	if read := b.Held[value]; read != nil {
		return read(subs)
	}
	guards := b.guardsOf(subs...)
	shape := b.ResolveAll(value.Shape)
	inside := b.InsideAll(subs, shape)
	guard := b.And(append(guards, inside)...)
	if guard.IsBool(false) {
		return b.Zero(value.Type.Value())
	}
	if folded := b.Load(value, subs...); folded.Op == ir.OpConst {
		return folded
	}
	value = b.sliceFor(value, subs)
	// A run that may leave its row is tested against the whole buffer, which the binding of a slice does not hold.
	sliced := b.slice(value) != nil || b.Staged[value] != nil || b.Target.Dispatch.IsSaved(value)
	if last := len(subs) - 1; !sliced || b.Inside(subs[last], shape[last]).IsBool(true) {
		if element := b.loadInRun(value, subs, guards); element != nil {
			return element
		}
	}
	index := b.Address(value, subs)
	if b.WideRuns && value.Type.Size() == 2 && len(shape) > 0 && b.MultipleOf(shape[len(shape)-1], target.WideRun) {
		if base, within, aligned := b.aligned(index, target.WideRun); aligned {
			return b.elements(vectorKey{value, base, guard}, target.WideRun, guards)[within]
		}
	}
	base, within, aligned := b.aligned(index, target.Vector)
	switch {
	case !aligned || !b.Vectors || sliced && len(shape) == 1 || value.Type.Size() > 4:
		return b.elements(vectorKey{value, index, guard}, 1, guards)[0]
	case len(shape) != 1 || inside.IsBool(true) || b.MultipleOf(shape[0], target.Vector):
		return b.elements(vectorKey{value, base, guard}, target.Vector, guards)[within]
	}
	// A run that starts inside a buffer ends inside its padding, so one load serves elements whose tests differ.
	run := b.elements(vectorKey{value, base, b.And(append(guards, b.Inside(base, shape[0]))...)}, target.Vector, guards)
	return b.Select(inside, run[within], b.Zero(value.Type.Value()))
}

// elements loads width elements, once in a scope. Their ranges hold under guards.
func (b *Builder) elements(key vectorKey, width int, guards []*ir.Expr) (elements []*ir.Expr) {
	for s := b.scope; s != nil; s = s.parent {
		if elements = s.vectors[key]; elements != nil {
			return elements
		}
	}
	load := &kir.Load{From: b.Memory(key.value, false), Index: key.index, Unaligned: width > 1 && !b.startsRun(key.index)}
	if !key.guard.IsBool(true) {
		load.If = key.guard
	}
	for range width {
		element := b.Element(key.value)
		elements = append(elements, element)
		b.guards[element.Var], load.Dst = guards, append(load.Dst, element.Var)
	}
	b.Emit(load)
	b.scope.vectors[key] = elements
	return elements
}

// aligned splits an index into a multiple of width and a constant rest, if it has that form.
func (b *Builder) aligned(index *ir.Expr, width int) (base *ir.Expr, within int, ok bool) {
	_, offset := b.Poly(index).SplitConst()
	within = int(offset) & (width - 1)
	base = b.Canonical(b.Plus(index, -within))
	return base, within, b.MultipleOf(base, width)
}

// Read loads one element, or target.Vector of them, that are certainly inside memory.
func (b *Builder) Read(memory *kir.Memory, index *ir.Expr, width int) []*ir.Expr {
	load := &kir.Load{From: memory, Index: index, Span: b.span(memory, index, width)}
	values := make([]*ir.Expr, width)
	for i := range values {
		values[i] = b.Local(memory.Name, memory.Type.Value())
		load.Dst = append(load.Dst, values[i].Var)
	}
	b.Emit(load)
	return values
}

// span bounds an access to shared memory.
func (b *Builder) span(memory *kir.Memory, index *ir.Expr, width int) kir.Span {
	if memory.Len == nil {
		return kir.Span{}
	}
	return kir.Span{Lo: b.Least(index), Hi: b.Greatest(index) + width}
}

// Get loads one element that is certainly inside memory.
func (b *Builder) Get(memory *kir.Memory, index *ir.Expr) *ir.Expr {
	return b.Read(memory, index, 1)[0]
}

// Put stores one element.
func (b *Builder) Put(memory *kir.Memory, index, value *ir.Expr) {
	b.Store(memory, []Write{{index, value, b.Bool(true)}})
}

// A Write is a value for the element at Index, to be stored where If holds.
type Write struct{ Index, Value, If *ir.Expr }

// Store emits writes, with one access for each aligned run of target.Vector.
func (b *Builder) Store(memory *kir.Memory, writes []Write) { b.store(memory, writes, false) }

// store is Store with the promise, if own is set, that no other invocation writes the same elements.
func (b *Builder) store(memory *kir.Memory, writes []Write, own bool) {
	for len(writes) > 0 {
		store := &kir.Store{To: memory, Index: writes[0].Index, Own: own}
		for _, w := range writes[:b.run(memory, writes)] {
			// A store converts by itself.
			if w.Value.Op == ir.OpConvert && w.Value.Stored == memory.Type && w.Value.Args[0].Type == w.Value.Type {
				w.Value = w.Value.Args[0]
			}
			store.Values = append(store.Values, w.Value)
		}
		store.Span = b.span(memory, store.Index, len(store.Values))
		if b.If(writes[0].If, func() { b.Emit(store) }); len(store.Values) == 1 && memory.Type.Size() < 4 && !own {
			b.Passes += retries * b.repeats
		}
		writes = writes[len(store.Values):]
	}
}

// run returns how many of writes the first access takes.
func (b *Builder) run(memory *kir.Memory, writes []Write) int {
	if len(writes) < target.Vector || !b.Vectors || memory.Type.Size() > 4 || !b.startsRun(writes[0].Index) {
		return 1
	}
	for i, w := range writes[:target.Vector] {
		if distance, ok := b.Poly(w.Index).Sub(b.Poly(writes[0].Index)).Const(); !ok || distance != int64(i) || w.If != writes[0].If {
			return 1
		}
	}
	return target.Vector
}

// retries is a generous count of the passes that a compare-and-swap loop takes.
const retries = 64

// Atomic combines a write into its element.
func (b *Builder) Atomic(op ir.Op, memory *kir.Memory, w Write) {
	b.If(w.If, func() { b.Emit(&kir.Atomic{Op: op, To: memory, Index: w.Index, Value: w.Value}) })
	if w.Value.Type.IsFloat() || op == ir.OpMul {
		b.Passes += retries * b.repeats
	}
}
