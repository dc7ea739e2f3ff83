package kir

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// maxDepth is the height at which a tree is given a name, to keep lines readable.
const maxDepth = 8

// Share turns graphs into trees, by naming each expression that has several users. With hoist it also
// moves what a loop does not change in front of the loop, for compilers that will not.
func Share(table *ir.Table, body Block, hoist bool) Block {
	s := &sharer{table: table, hoist: hoist, users: map[*ir.Expr]int{}, level: map[*ir.Var]int{}}
	roots := body.Exprs()
	for _, root := range roots {
		s.users[root]++
	}
	ir.Walk(func(e *ir.Expr) bool {
		for _, arg := range e.Args {
			s.users[arg]++
		}
		return true
	}, roots...)
	s.arm(arm{block: &body}, false)
	return body
}

type sharer struct {
	table  *ir.Table
	hoist  bool
	users  map[*ir.Expr]int
	scopes []*scope
	// level has the index in scopes at which each variable is defined; inputs are at 0.
	level map[*ir.Var]int
}

type scope struct {
	block  Block
	isLoop bool
	names  map[*ir.Expr]*ir.Expr
}

func (s *sharer) arm(a arm, isLoop bool) {
	open := &scope{isLoop: isLoop, names: map[*ir.Expr]*ir.Expr{}}
	here := len(s.scopes)
	s.scopes = append(s.scopes, open)
	for _, v := range a.enters {
		s.level[v] = here
	}
	for _, stmt := range *a.block {
		for _, e := range operands(stmt) {
			*e, _ = s.tree(*e, here)
		}
		_, loops := stmt.(*For)
		for _, inner := range arms(stmt) {
			s.arm(inner, loops)
		}
		for _, v := range results(stmt) {
			s.level[v] = here
		}
		open.block = append(open.block, stmt)
	}
	for _, e := range a.yields {
		*e, _ = s.tree(*e, here)
	}
	*a.block, s.scopes = open.block, s.scopes[:here]
}

// tree returns e, for use in the scope at level, and the height of what it returns.
func (s *sharer) tree(e *ir.Expr, level int) (*ir.Expr, int) {
	if len(e.Args) == 0 {
		return e, 0
	}
	for _, outer := range s.scopes[:level+1] {
		if name := outer.names[e]; name != nil {
			return name, 0
		}
	}
	placement, height := s.placement(e, level), 0
	args := slices.Clone(e.Args)
	for i, arg := range args {
		var below int
		args[i], below = s.tree(arg, placement)
		height = max(height, below+1)
	}
	image := s.table.WithArgs(e, args)
	if s.users[e] < 2 && height < maxDepth && placement == level {
		return image, height
	}
	name, in := s.table.NewVar("t", e.Type), s.scopes[placement]
	in.block, in.names[e] = append(in.block, &Let{name, image}), s.table.Var(name)
	return in.names[e], 0
}

// placement returns the level at which to compute e: just outside the outermost loop that does not change it.
func (s *sharer) placement(e *ir.Expr, level int) int {
	if !s.hoist {
		return level
	}
	defined := 0
	for _, v := range e.Free {
		defined = max(defined, s.level[v])
	}
	for inner := defined + 1; inner <= level; inner++ {
		if s.scopes[inner].isLoop {
			return inner - 1
		}
	}
	return level
}
