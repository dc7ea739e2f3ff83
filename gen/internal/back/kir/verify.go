package kir

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A spread says among which invocations a value may differ.
type spread uint8

const (
	sameInGroup spread = iota
	sameInSubgroup
	varying
)

// Verify checks that variables are defined before use, that only written memory is written, that every invocation
// reaches each barrier and collective operation, and that barriers part the accesses to shared memory that conflict.
func Verify(k *Kernel) error {
	v := &verifier{}
	visible := map[*ir.Var]spread{}
	for _, input := range k.Inputs {
		if visible[input.Var] = sameInGroup; input.Source == Invocation {
			visible[input.Var] = varying
		}
	}
	v.block(k.Body, visible, sameInGroup)
	// In Go a goroutine has its scratch to itself.
	if slices.ContainsFunc(k.Inputs, func(input Input) bool { return input.Source == Invocation }) {
		races := &raceFinder{verifier: v, shared: k.Shared}
		races.block(k.Body, accessSet{})
	}
	if err := errors.Join(v.faults...); err != nil {
		return fmt.Errorf("kernel %s: %w", k.Name, err)
	}
	return nil
}

type verifier struct{ faults []error }

func (v *verifier) check(ok bool, format string, subject fmt.Stringer) {
	if !ok && len(v.faults) < 5 {
		v.faults = append(v.faults, fmt.Errorf(format, subject))
	}
}

func (v *verifier) spreadOf(exprs []**ir.Expr, visible map[*ir.Var]spread) spread {
	most := sameInGroup
	for _, e := range exprs {
		ir.Walk(func(e *ir.Expr) bool {
			own, defined := visible[e.Var]
			v.check(defined || e.Op != ir.OpVar, "%s is used where it is not defined", e)
			v.check(e.Op.Class() == ir.Leaf || e.Op.IsScalar(), "%s was not lowered", e)
			most = max(most, own)
			return true
		}, *e)
	}
	return most
}

// block checks statements that run under control of the given spread.
func (v *verifier) block(block Block, visible map[*ir.Var]spread, control spread) spread {
	for _, stmt := range block {
		own := v.spreadOf(operands(stmt), visible)
		switch s := stmt.(type) {
		case *Store:
			v.check(s.To.Written, "%s is not marked as written", s.To)
		case *Atomic:
			v.check(s.To.Written, "%s is not marked as written", s.To)
		case *Break:
			if !s.Uniform {
				control = max(control, own)
			}
		case *Barrier, *GroupReduce, *GroupScan:
			v.check(control == sameInGroup, "a barrier is reached by %s", control)
			if reduce, ok := s.(*GroupReduce); ok && reduce.Whole {
				own = sameInGroup
			}
		case *Shuffle:
			v.check(control <= sameInSubgroup, "a shuffle is reached by %s", control)
			own = min(own, max(v.spreadOf([]**ir.Expr{&s.Lane}, visible), sameInSubgroup))
		case *Rank:
			v.check(control <= sameInSubgroup, "a ranking is reached by %s", control)
			own = varying
		case *MatrixClear, *MatrixLoad, *MatrixMulAdd, *MatrixAdd, *MatrixScale, *MatrixStore, *MatrixReduce, *MatrixRound, *EachElement:
			v.check(control <= sameInSubgroup, "an operation on matrices is reached by %s", control)
			v.arms(stmt, visible, varying)
		case *Claim, *ElementPlace, *ElementLoad:
			own = varying
		case *SubgroupReduce:
			v.check(control <= sameInSubgroup, "a subgroup reduction is reached by %s", control)
			own = sameInSubgroup
		case *For:
			v.arms(stmt, visible, max(control, v.spreadOf(operands(s)[:3], visible)))
			own = varying
		case *If:
			if s.Uniform {
				own = sameInGroup
			}
			v.arms(stmt, visible, max(control, own))
			own = varying
		}
		for _, result := range results(stmt) {
			if result != nil {
				visible[result] = own
			}
		}
	}
	return control
}

// arms checks nested blocks. A loop's index is as uniform as its bounds; what it carries is taken to vary.
func (v *verifier) arms(stmt Stmt, visible map[*ir.Var]spread, control spread) {
	for _, a := range arms(stmt) {
		inner := maps.Clone(visible)
		for i, entered := range a.enters {
			if inner[entered] = varying; i == 0 {
				inner[entered] = control
			}
		}
		if after := v.block(*a.block, inner, control); after > control {
			// A break also decides who runs the start of the next pass.
			v.block(*a.block, inner, after)
		}
		v.spreadOf(a.yields, inner)
	}
}

func (s spread) String() string {
	return [...]string{"the whole workgroup", "only some subgroups", "only some invocations"}[s]
}

func (m *Memory) String() string { return m.Name }
