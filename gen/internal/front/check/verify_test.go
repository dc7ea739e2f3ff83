package check_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A verifier asserts what package ir promises of a checked spec.
type verifier struct {
	*testing.T
	spec    *ir.Spec
	binders map[*ir.Var]*ir.Expr
}

func verify(t *testing.T, spec *ir.Spec) {
	v := verifier{t, spec, map[*ir.Var]*ir.Expr{}}
	names := map[string]bool{}
	for _, b := range spec.Buffers {
		if names[b.Name] && b.Role != plan.Table {
			t.Fatalf("two buffers have the name %s", b.Name)
		}
		names[b.Name] = true
		for _, extent := range b.Shape {
			v.assert(extent.Type == plan.I32 && extent.OfDims() && spec.Exprs.Canonical(extent) == extent, "a canonical extent", extent)
		}
	}
	for _, r := range spec.Requires {
		v.assert(r.Holds.Type == plan.Bool && r.Holds.OfDims(), "a bool of dims", r.Holds)
	}
	for _, rule := range spec.Rules {
		for _, group := range ir.Groups(rule.Stmts) {
			v.group(group)
		}
	}
	for _, p := range spec.Programs {
		v.steps(p.Steps)
	}
}

func (v verifier) assert(ok bool, want string, e *ir.Expr) {
	if !ok {
		v.Fatalf("%s is not %s", e, want)
	}
}

func (v verifier) steps(steps []ir.Step) {
	for _, step := range steps {
		if loop, ok := step.(*ir.Loop); ok {
			v.assert(loop.Count.OnHost() && loop.Count.Type.IsInteger(), "a host integer", loop.Count)
			for _, cond := range []*ir.Expr{loop.While, loop.Until} {
				v.assert(cond == nil || cond.Type == plan.Bool && len(cond.Free) == 0, "a closed bool", cond)
			}
			ir.Walk(v.node, loop.Count, loop.While, loop.Until)
			v.steps(loop.Steps)
		}
	}
}

func (v verifier) group(stmts []*ir.Stmt) {
	first := stmts[0]
	for i, s := range stmts {
		v.stmt(s)
		if s.Along == nil {
			continue
		}
		at := slices.Index(ir.Indexes(s.Ranges), s.Along.Index)
		v.assert(at >= 0 && slices.Equal(s.Ranges, first.Ranges) && s.Cond == first.Cond, "over the points of its group", s.Value)
		v.assert(!slices.ContainsFunc(stmts[:i], func(other *ir.Stmt) bool { return other.Target == s.Target }), "alone in assigning its target", s.Value)
		if !s.Along.Kind.IsRecurrence() {
			v.assert(at == len(s.Ranges)-1 && len(s.Subs) == len(s.Ranges) && !s.Target.Declared, "along the last axis of a temp", s.Value)
		}
	}
}

func (v verifier) stmt(s *ir.Stmt) {
	target := v.spec.Exprs.Load(s.Target, s.Subs...)
	givesIndexes := s.Along != nil && (s.Along.Kind == ir.ArgSort || s.Along.Kind == ir.TopK) && target.Type == plan.I32
	v.assert(s.Value.Type == target.Type || givesIndexes, "of its target's type", s.Value)
	v.assert(s.Cond.Type == plan.Bool, "a bool", s.Cond)
	for _, r := range s.Ranges {
		v.assert(r.Lo.OnHost() && r.Lo.Type == plan.I32, "a host i32", r.Lo)
		v.assert(r.Hi.OnHost() && r.Hi.Type == plan.I32, "a host i32", r.Hi)
	}
	for _, e := range []*ir.Expr{target, s.Value, s.Cond} {
		for _, free := range e.Free {
			v.assert(slices.ContainsFunc(s.Ranges, func(r ir.Range) bool { return r.Index == free }), "closed by its statement's ranges", e)
		}
	}
	ir.Walk(v.node, target, s.Value, s.Cond)
}

func (v verifier) node(e *ir.Expr) bool {
	for _, bound := range e.Bound {
		v.assert(v.binders[bound] == nil || v.binders[bound] == e, "alone in introducing "+bound.Name, e)
		v.binders[bound] = e
	}
	sameType := func(args []*ir.Expr) bool {
		return !slices.ContainsFunc(args, func(arg *ir.Expr) bool { return arg.Type != args[0].Type })
	}
	switch e.Op {
	case ir.OpLoad:
		v.assert(slices.Contains(v.spec.Buffers, e.Buffer) && len(e.Args) == len(e.Buffer.Shape), "an element of a listed buffer", e)
		for _, sub := range e.Args {
			v.assert(sub.Type.IsInteger(), "an integer", sub)
		}
	case ir.OpReduce:
		v.assert(e.Cond().Type == plan.Bool && e.Args[2].Type == plan.I32 && sameType(e.Args[2:]), "over i32 ranges", e)
	case ir.OpLoop:
		loop := e.FuncLoop()
		for i, carried := range loop.Carried {
			v.assert(loop.Init[i].Type == carried.Type && loop.Next[i].Type == carried.Type, "of one type in each pass", e)
		}
	case ir.OpSelect:
		v.assert(e.Args[0].Type == plan.Bool && sameType(e.Args[1:]), "a choice within one type", e)
	case ir.OpShl, ir.OpShr, ir.OpRotl:
		v.assert(e.Type.IsInteger() && e.Args[1].Type.IsInteger(), "a shift of integers", e)
	default:
		v.assert(e.Op != ir.OpInvalid && e.Op < ir.OpQuo && sameType(e.Args), "an operation on one type", e)
	}
	return true
}
