package ir

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A Table makes expressions and keeps each distinct one once. It simplifies nothing, so that the reference
// interpreter sees what the spec says. The zero Table is ready; it is not for concurrent use.
type Table struct {
	// slots is a hash table with linear probing, at most half full. A map keyed by a node's fields would outweigh the nodes.
	slots       []slot
	nodes, vars int
	polys       map[*Expr]Poly
}

type slot struct {
	hash uint64
	node *Expr
}

// A head is the fields that tell nodes apart, beside Args and Bound.
type head struct {
	op          Op
	typ, stored Type
	reduction   Reduction
	bits        uint64
	variable    *Var
	dim         *Dim
	param       *Param
	pass        *Pass
	buffer      *Buffer
}

func (e *Expr) head() head {
	return head{e.Op, e.Type, e.Stored, e.Reduction, e.Bits, e.Var, e.Dim, e.Param, e.Pass, e.Buffer}
}

var seed = maphash.MakeSeed()

func (e *Expr) hash() uint64 {
	hash := maphash.Comparable(seed, e.head())
	for _, arg := range e.Args {
		hash = (hash + uint64(arg.ID)) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return hash
}

// Len returns the number of distinct expressions made so far.
func (t *Table) Len() int { return t.nodes }

// Intern returns the node equal to e, whose ID, Free and Has it ignores. It keeps e.Args and e.Bound.
func (t *Table) Intern(e Expr) *Expr {
	if 2*t.nodes >= len(t.slots) {
		t.grow()
	}
	hash := e.hash()
	place := t.find(hash, &e)
	if place.node == nil {
		node := new(Expr)
		*node = e
		node.ID, node.Free, node.Has = t.nodes, freeVars(node), ownTraits(node)
		for _, arg := range e.Args {
			node.Has |= arg.Has
		}
		*place = slot{hash, node}
		t.nodes++
	}
	return place.node
}

// find returns the slot that has e, or the empty one where it belongs.
func (t *Table) find(hash uint64, e *Expr) *slot {
	for at := hash; ; at++ {
		s := &t.slots[at&uint64(len(t.slots)-1)]
		if s.node == nil || s.hash == hash && s.node.head() == e.head() && slices.Equal(s.node.Args, e.Args) && slices.Equal(s.node.Bound, e.Bound) {
			return s
		}
	}
}

func (t *Table) grow() {
	old := t.slots
	t.slots = make([]slot, max(2*len(old), 64))
	for _, s := range old {
		if s.node != nil {
			*t.find(s.hash, s.node) = s
		}
	}
}

func freeVars(e *Expr) []*Var {
	if e.Op == OpVar {
		return []*Var{e.Var}
	}
	var free []*Var
	for _, arg := range e.Args {
		if len(free) == 0 {
			free = arg.Free
		} else if len(arg.Free) > 0 && !slices.Equal(free, arg.Free) {
			free = slices.Concat(free, arg.Free)
			slices.SortFunc(free, func(a, b *Var) int { return a.ID - b.ID })
			free = slices.Compact(free)
		}
	}
	if len(e.Bound) > 0 {
		free = slices.DeleteFunc(slices.Clone(free), func(v *Var) bool { return slices.Contains(e.Bound, v) })
	}
	return free
}

func ownTraits(e *Expr) Traits {
	var has Traits
	if e.Type.IsFloat() {
		has = HasDeviceOp
	}
	switch e.Op {
	case OpLoad, OpStored:
		return has | HasLoad
	case OpReduce:
		return has | HasReduce
	case OpLoop:
		return has | HasLoop
	case OpParam:
		return has | HasParam
	case OpPass:
		return has | HasPass
	case OpFault:
		return has | HasFault
	case OpConvert:
		if e.Stored != e.Type {
			return HasDeviceOp
		}
	case OpBitcast, OpClamp, OpWrap, OpMirror:
		return HasDeviceOp
	}
	return has
}

// NewVar returns a variable that differs from all others.
func (t *Table) NewVar(name string, typ Type) *Var {
	t.vars++
	return &Var{ID: t.vars, Name: name, Type: typ}
}

// Const returns the constant of a value type that has the given low bits.
func (t *Table) Const(typ Type, bits uint64) *Expr {
	if typ.Size() < 8 {
		bits &= math.MaxUint32
	}
	return t.Intern(Expr{Op: OpConst, Type: typ, Bits: bits})
}

// Int returns an i32 constant.
func (t *Table) Int(v int64) *Expr { return t.Const(plan.I32, uint64(v)) }

// Bool returns a bool constant.
func (t *Table) Bool(v bool) *Expr {
	if v {
		return t.Const(plan.Bool, 1)
	}
	return t.Const(plan.Bool, 0)
}

// Float returns v rounded to f32 or f64.
func (t *Table) Float(typ Type, v float64) *Expr {
	if typ == plan.F32 {
		return t.Const(typ, uint64(math.Float32bits(float32(v))))
	}
	return t.Const(typ, math.Float64bits(v))
}

// Var returns the value of a variable.
func (t *Table) Var(v *Var) *Expr { return t.Intern(Expr{Op: OpVar, Type: v.Type, Var: v}) }

// Dim returns the value of a dynamic dim.
func (t *Table) Dim(d *Dim) *Expr { return t.Intern(Expr{Op: OpDim, Type: plan.I32, Dim: d}) }

// Param returns the value of a param.
func (t *Table) Param(p *Param) *Expr { return t.Intern(Expr{Op: OpParam, Type: p.Type, Param: p}) }

// Pass returns a pass number.
func (t *Table) Pass(p *Pass) *Expr { return t.Intern(Expr{Op: OpPass, Type: plan.I32, Pass: p}) }

// Load returns an element of b.
func (t *Table) Load(b *Buffer, subs ...*Expr) *Expr {
	return t.Intern(Expr{Op: OpLoad, Type: b.Type.Value(), Buffer: b, Args: subs})
}

// Convert returns x converted to any type, and read back.
func (t *Table) Convert(to Type, x *Expr) *Expr {
	return t.Intern(Expr{Op: OpConvert, Type: to.Value(), Stored: to, Args: []*Expr{x}})
}

// Bitcast returns the bits of x as another type.
func (t *Table) Bitcast(to Type, x *Expr) *Expr {
	return t.Intern(Expr{Op: OpBitcast, Type: to, Args: []*Expr{x}})
}

// Apply returns an operator or function applied to args.
func (t *Table) Apply(op Op, args ...*Expr) *Expr {
	return t.Intern(Expr{Op: op, Type: resultType(op, args), Args: args})
}

// resultType returns the type of an operator or function applied to args.
func resultType(op Op, args []*Expr) Type {
	switch {
	case op.Class() == Predicate:
		return plan.Bool
	case op == OpSelect, op == OpGrad:
		return args[1].Type
	case op == OpHalf:
		return plan.F32
	}
	return args[0].Type
}

// Reduce returns body combined over the points of ranges at which cond holds.
func (t *Table) Reduce(r Reduction, body, cond *Expr, ranges ...Range) *Expr {
	e := Expr{Op: OpReduce, Type: body.Type, Reduction: r, Args: []*Expr{body, cond}}
	if r == Count || r.IsArg() && body.Op != OpTuple {
		e.Type = plan.I32
	}
	for _, span := range ranges {
		e.Bound = append(e.Bound, span.Index)
		e.Args = append(e.Args, span.Lo, span.Hi)
	}
	return t.Intern(e)
}

// Loop returns the final value of each variable that loop carries.
func (t *Table) Loop(loop FuncLoop) []*Expr {
	node := t.Intern(Expr{
		Op:    OpLoop,
		Bound: append([]*Var{loop.Range.Index}, loop.Carried...),
		Args:  slices.Concat([]*Expr{loop.Range.Lo, loop.Range.Hi, loop.While}, loop.Init, loop.Next),
	})
	results := make([]*Expr, len(loop.Carried))
	for i, v := range loop.Carried {
		results[i] = t.Intern(Expr{Op: OpResult, Type: v.Type, Bits: uint64(i), Args: []*Expr{node}})
	}
	return results
}

// WithArgs returns e with other operands of the same types.
func (t *Table) WithArgs(e *Expr, args []*Expr) *Expr {
	if slices.Equal(e.Args, args) {
		return e
	}
	changed := *e
	changed.Args = args
	return t.Intern(changed)
}
