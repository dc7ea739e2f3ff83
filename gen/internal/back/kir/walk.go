package kir

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// operands returns the expressions that a statement evaluates before any block of its own.
func operands(stmt Stmt) []**ir.Expr {
	switch s := stmt.(type) {
	case *Let:
		return []**ir.Expr{&s.Value}
	case *Load:
		if s.If != nil {
			return []**ir.Expr{&s.Index, &s.If}
		}
		return []**ir.Expr{&s.Index}
	case *Store:
		return append([]**ir.Expr{&s.Index}, places(s.Values)...)
	case *Atomic:
		return []**ir.Expr{&s.Index, &s.Value}
	case *For:
		all := []**ir.Expr{&s.Lo, &s.Hi, &s.Step}
		for i := range s.Carries {
			all = append(all, &s.Carries[i].Init)
		}
		return all
	case *Rank:
		return []**ir.Expr{&s.Index}
	case *Claim:
		return []**ir.Expr{&s.Index, &s.Tag}
	case *Sort:
		return []**ir.Expr{&s.Count}
	case *Break:
		return []**ir.Expr{&s.If}
	case *If:
		return []**ir.Expr{&s.Cond}
	case *GroupReduce:
		return append(places(s.Values), &s.Lanes, &s.Stride)
	case *GroupScan:
		return places(s.Values)
	case *Shuffle:
		return []**ir.Expr{&s.Value, &s.Lane}
	case *SubgroupReduce:
		return places(s.Values)
	case *MatrixLoad:
		return []**ir.Expr{&s.From.Index}
	case *MatrixMulAdd:
		return slices.DeleteFunc([]**ir.Expr{&s.Left.Index, &s.Right.Index}, func(index **ir.Expr) bool { return *index == nil })
	case *MatrixScale:
		return []**ir.Expr{&s.By.Index}
	case *MatrixStore:
		return []**ir.Expr{&s.Part, &s.To.Index}
	case *ElementStore:
		return []**ir.Expr{&s.Value}
	case *LoadWords:
		return []**ir.Expr{&s.Quad, &s.If}
	case *Funnel:
		return append(places(s.Words), &s.Bytes)
	case *Greatest:
		return places(s.Values)
	case *Pack:
		return places(s.Values)
	}
	return nil
}

func places(exprs []*ir.Expr) []**ir.Expr {
	all := make([]**ir.Expr, len(exprs))
	for i := range exprs {
		all[i] = &exprs[i]
	}
	return all
}

// An arm is a nested block, the variables that it starts with, and the expressions evaluated at its end.
type arm struct {
	block  *Block
	enters []*ir.Var
	yields []**ir.Expr
}

func arms(stmt Stmt) []arm {
	switch s := stmt.(type) {
	case *For:
		body := arm{block: &s.Body, enters: []*ir.Var{s.Index}}
		for i := range s.Carries {
			body.enters, body.yields = append(body.enters, s.Carries[i].Var), append(body.yields, &s.Carries[i].Next)
		}
		return []arm{body}
	case *If:
		both := []arm{{block: &s.Then}, {block: &s.Else}}
		for i := range s.Merges {
			both[0].yields, both[1].yields = append(both[0].yields, &s.Merges[i].Then), append(both[1].yields, &s.Merges[i].Else)
		}
		return both
	case *EachElement:
		return []arm{{block: &s.Body}}
	}
	return nil
}

// results returns the variables that a statement defines for those after it. Some may be nil.
func results(stmt Stmt) []*ir.Var {
	var vars []*ir.Var
	switch s := stmt.(type) {
	case *Let:
		return []*ir.Var{s.Dst}
	case *Load:
		return s.Dst
	case *For:
		for _, carry := range s.Carries {
			vars = append(vars, carry.Out)
		}
	case *If:
		for _, merge := range s.Merges {
			vars = append(vars, merge.Out)
		}
	case *GroupReduce:
		return s.Dst
	case *GroupScan:
		return slices.Concat(s.Before, s.Total)
	case *Shuffle:
		return []*ir.Var{s.Dst}
	case *Rank:
		return []*ir.Var{s.Dst}
	case *Claim:
		return []*ir.Var{s.Dst}
	case *SubgroupReduce:
		return s.Dst
	case *ElementPlace:
		return []*ir.Var{s.Row, s.Col}
	case *ElementLoad:
		return []*ir.Var{s.Dst}
	case *LoadWords:
		return s.Dst
	case *Funnel:
		return s.Dst
	case *Greatest:
		return []*ir.Var{s.Dst}
	case *Pack:
		return append([]*ir.Var{s.Dst}, s.Rounded...)
	}
	return vars
}

// Each calls visit for every statement of the block, nested ones included.
func (b Block) Each(visit func(Stmt)) {
	for _, stmt := range b {
		visit(stmt)
		for _, a := range arms(stmt) {
			a.block.Each(visit)
		}
	}
}

// Rewrite replaces every expression of the block with its image.
func (b Block) Rewrite(image func(*ir.Expr) *ir.Expr) {
	b.Each(func(stmt Stmt) {
		all := operands(stmt)
		for _, a := range arms(stmt) {
			all = append(all, a.yields...)
		}
		for _, e := range all {
			*e = image(*e)
		}
	})
}

// Exprs returns every expression of the block.
func (b Block) Exprs() []*ir.Expr {
	var all []*ir.Expr
	b.Rewrite(func(e *ir.Expr) *ir.Expr {
		all = append(all, e)
		return e
	})
	return all
}

// Uses returns the variables that a loop's body takes from outside the loop, in order of first use.
func (s *For) Uses() (outer []*ir.Var) {
	own := map[*ir.Var]bool{}
	Block{s}.Each(func(stmt Stmt) {
		for _, v := range results(stmt) {
			own[v] = true
		}
		for _, a := range arms(stmt) {
			for _, v := range a.enters {
				own[v] = true
			}
		}
	})
	for _, e := range s.Body.Exprs() {
		for _, v := range e.Free {
			if !own[v] && !slices.Contains(outer, v) {
				outer = append(outer, v)
			}
		}
	}
	return outer
}
