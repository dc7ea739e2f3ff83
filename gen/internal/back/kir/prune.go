package kir

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Prune drops the statements and carried values that no effect depends on, and
// narrows a load of four elements of which one is used.
func Prune(table *ir.Table, body Block) Block {
	p := &pruner{table: table, parent: map[Stmt]Stmt{}, defs: map[*ir.Var]definition{}, live: map[Stmt]bool{}, used: map[*ir.Var]bool{}}
	p.index(body, nil)
	body.Each(func(stmt Stmt) {
		switch stmt.(type) {
		case *Store, *Atomic, *Barrier, *Rank, *Claim, *Sort, *MatrixClear, *MatrixLoad, *MatrixMulAdd, *MatrixAdd, *MatrixScale, *MatrixStore,
			*MatrixReduce, *MatrixRound, *ElementStore:
			p.keep(stmt)
		}
	})
	return p.sweep(body)
}

// A definition is the statement behind a variable, and what else its value needs.
type definition struct {
	stmt  Stmt
	needs []*ir.Expr
}

type pruner struct {
	table  *ir.Table
	parent map[Stmt]Stmt
	defs   map[*ir.Var]definition
	live   map[Stmt]bool
	used   map[*ir.Var]bool
}

func (p *pruner) index(block Block, parent Stmt) {
	for _, stmt := range block {
		p.parent[stmt] = parent
		for _, v := range results(stmt) {
			p.defs[v] = definition{stmt: stmt}
		}
		switch s := stmt.(type) {
		case *For:
			for _, carry := range s.Carries {
				p.defs[carry.Var] = definition{s, []*ir.Expr{carry.Init, carry.Next}}
				p.defs[carry.Out] = definition{s, []*ir.Expr{p.table.Var(carry.Var)}}
			}
		case *If:
			for _, merge := range s.Merges {
				p.defs[merge.Out] = definition{s, []*ir.Expr{merge.Then, merge.Else}}
			}
		}
		for _, a := range arms(stmt) {
			p.index(*a.block, stmt)
		}
	}
}

func (p *pruner) keep(stmt Stmt) {
	if stmt == nil || p.live[stmt] {
		return
	}
	p.live[stmt] = true
	p.keep(p.parent[stmt])
	loop, isLoop := stmt.(*For)
	if !isLoop {
		for _, e := range operands(stmt) {
			p.use(*e)
		}
		return
	}
	p.use(loop.Lo, loop.Hi, loop.Step)
	for _, inner := range loop.Body {
		if _, leaves := inner.(*Break); leaves {
			p.keep(inner)
		}
	}
}

func (p *pruner) use(exprs ...*ir.Expr) {
	for _, e := range exprs {
		for _, v := range e.Free {
			if !p.used[v] {
				p.used[v] = true
				p.keep(p.defs[v].stmt)
				p.use(p.defs[v].needs...)
			}
		}
	}
}

func (p *pruner) sweep(block Block) Block {
	block = slices.DeleteFunc(block, func(stmt Stmt) bool { return !p.live[stmt] })
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *Load:
			p.narrow(s)
		case *For:
			s.Carries = slices.DeleteFunc(s.Carries, func(c Carry) bool { return !p.used[c.Var] })
			for i, carry := range s.Carries {
				if !p.used[carry.Out] {
					s.Carries[i].Out = nil
				}
			}
		case *If:
			s.Merges = slices.DeleteFunc(s.Merges, func(m Merge) bool { return !p.used[m.Out] })
		}
		for _, a := range arms(stmt) {
			*a.block = p.sweep(*a.block)
		}
	}
	return block
}

func (p *pruner) narrow(load *Load) {
	var wanted []int
	for i, v := range load.Dst {
		if p.used[v] {
			wanted = append(wanted, i)
		} else {
			load.Dst[i] = nil
		}
	}
	if at := wanted[0]; len(wanted) == 1 && len(load.Dst) > 1 {
		load.Dst, load.Unaligned = load.Dst[at:at+1], false
		load.Index = p.table.FromPoly(p.table.Poly(load.Index).Add(ir.ConstPoly(int64(at))))
	}
}
