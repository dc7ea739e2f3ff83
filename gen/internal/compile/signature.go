package compile

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// A signature spells out all that lowering reads of a dispatch, but for names. Values, slots, variables, params and
// dims are numbered as they come, so dispatches that do the same to different buffers have the same text.
type signature struct {
	*flow.Spec
	dispatch      *layout.Dispatch
	text          []byte
	values, slots numbering[*ir.Buffer]
	exprs         numbering[*ir.Expr]
	vars          numbering[*ir.Var]
	passes        numbering[*ir.Pass]
	dims          numbering[*ir.Dim]
	params        numbering[*ir.Param]
	// known numbers the buffers that stand only for themselves, for the whole plan.
	known *numbering[*ir.Buffer]
}

// A numbering gives things places in the order in which it meets them.
type numbering[T comparable] struct {
	list   []T
	places map[T]int
}

func (n *numbering[T]) place(thing T) (place int, isNew bool) {
	place, known := n.places[thing]
	if !known {
		if n.places == nil {
			n.places = map[T]int{}
		}
		place, n.list = len(n.list), append(n.list, thing)
		n.places[thing] = place
	}
	return place, !known
}

// first writes a thing's place. It reports whether the thing is there and new, and so must be spelled out.
func first[T any](s *signature, n *numbering[*T], thing *T) bool {
	place, isNew := n.place(thing)
	s.ints(place)
	s.bools(thing != nil)
	return isNew && thing != nil
}

func (a *assembler) signature(d *layout.Dispatch, terse bool) *signature {
	s := &signature{Spec: a.Spec, dispatch: d, known: &a.known}
	s.slots.place(a.params)
	s.slots.place(a.Status)
	s.bools(terse)
	// Stages take turns in the direction in which they sweep memory.
	s.ints(d.Stage%2, d.Workgroup, len(d.Around), len(d.Nests))
	for _, loop := range d.Around {
		first(s, &s.passes, loop.Pass)
		s.expr(loop.Count)
		s.bools(loop.Stops, loop.Guarded)
	}
	for _, nest := range d.Nests {
		s.nest(nest)
	}
	return s
}

// id abbreviates the text.
func (s *signature) id() string {
	hash := sha256.Sum256(s.text)
	return hex.EncodeToString(hash[:5])
}

// key adds to the text which of the spec's dims and params it stands for. Dispatches with equal keys have the same code.
func (s *signature) key() string {
	key := slices.Clone(s.text)
	for _, dim := range s.dims.list {
		key = binary.AppendVarint(key, int64(slices.Index(s.Source.Dims, dim)))
	}
	for _, param := range s.params.list {
		key = binary.AppendVarint(key, int64(slices.Index(s.Source.Params, param)))
	}
	return string(key)
}

func (s *signature) ints(values ...int) {
	for _, v := range values {
		s.text = binary.AppendVarint(s.text, int64(v))
	}
}

func (s *signature) bools(values ...bool) {
	for _, v := range values {
		if s.text = append(s.text, 0); v {
			s.text[len(s.text)-1] = 1
		}
	}
}

func (s *signature) nest(nest *fuse.Nest) {
	s.ranges(nest.Axes)
	s.ints(int(nest.Pattern), nest.Across, nest.Twins, len(nest.Members))
	for _, member := range nest.Members {
		s.node(member)
		for _, value := range member.Results() {
			s.bools(nest.Internal[value])
		}
	}
	s.list(nest.Transposed...)
	// A pipeline follows from the members, and a time tile from those and the homes that it carries.
	s.bools(nest.Paired, nest.Staged, nest.Pipeline != nil, nest.TimeTile != nil)
	if tile := nest.TimeTile; tile != nil {
		for _, depth := range tile.Depths {
			s.ints(depth.Passes)
		}
		s.list(tile.Fits, tile.Passes)
		for _, member := range nest.Members {
			s.value(tile.Homes[member.Out])
		}
	}
}

func (s *signature) node(n *flow.Node) {
	s.ints(int(n.Kind), int(n.Op), int(n.Reduction), n.Workgroup)
	s.bools(n.Partial, n.Transfer, n.Compensated, n.Chunks.Across, n.Settled)
	for _, value := range n.Results() {
		s.value(value)
	}
	s.value(n.Base)
	s.ranges(n.Axes)
	s.list(n.Subs...)
	s.variable(n.Chunks.Index)
	s.list(n.Value, n.Cond, n.Chunks.Count, n.Chunks.Size, n.Chunks.Seed)
	if n.Kind == flow.Along {
		s.row(n.Row)
	}
}

func (s *signature) row(r flow.Row) {
	s.ints(int(r.Op), r.Axis, r.Shift, r.Radix, r.Done, len(r.Taps))
	s.bools(r.Reversed)
	s.ranges(r.Domain)
	s.list(r.Twin, r.Whole)
	s.variable(r.Digit)
	for _, tap := range r.Taps {
		s.variable(tap.Var)
		s.ints(tap.Result, tap.Lag)
		s.list(tap.Subs...)
	}
}

func (s *signature) ranges(ranges []ir.Range) {
	s.ints(len(ranges))
	for _, r := range ranges {
		s.variable(r.Index)
		s.list(r.Lo, r.Hi)
	}
}

func (s *signature) variable(v *ir.Var) {
	if first(s, &s.vars, v) {
		s.ints(int(v.Type))
	}
}

func (s *signature) value(value *ir.Buffer) {
	if !first(s, &s.values, value) {
		return
	}
	s.ints(int(value.Type))
	s.list(value.Shape...)
	slot := s.dispatch.Slots[value]
	if first(s, &s.slots, slot) {
		s.ints(int(slot.Type))
		s.list(slot.Shape...)
		first(s, &s.slots, s.dispatch.Residuals[slot])
	}
	for _, slice := range s.dispatch.Slices[value] {
		s.ints(-1)
		first(s, &s.slots, slice.Slot)
	}
	// Lowering knows a table's elements, and the bounds of a sparse matrix's.
	known := value.Role == plan.Table || slices.ContainsFunc(s.Sparse, func(parts flow.Sparse) bool { return value == parts.Ptr || value == parts.Col })
	if s.bools(known); known {
		first(s, s.known, value)
	}
}

func (s *signature) list(exprs ...*ir.Expr) {
	s.ints(len(exprs))
	for _, e := range exprs {
		s.expr(e)
	}
}

func (s *signature) expr(e *ir.Expr) {
	if !first(s, &s.exprs, e) {
		return
	}
	s.ints(int(e.Op), int(e.Type), int(e.Stored), int(e.Reduction), len(e.Bound))
	s.text = binary.AppendUvarint(s.text, e.Bits)
	for _, v := range e.Bound {
		s.variable(v)
	}
	switch {
	case e.Op == ir.OpVar:
		s.variable(e.Var)
	case e.Op == ir.OpLoad:
		s.value(e.Buffer)
	case e.Op == ir.OpPass:
		first(s, &s.passes, e.Pass)
	case e.Op == ir.OpDim && s.Derived[e.Dim] != nil:
		s.ints(-1)
		s.expr(s.Derived[e.Dim])
	case e.Op == ir.OpDim:
		first(s, &s.dims, e.Dim)
	case e.Op == ir.OpParam:
		first(s, &s.params, e.Param)
	}
	s.list(e.Args...)
}
