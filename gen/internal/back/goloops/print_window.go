package goloops

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A window is the run of an array that a loop steps through. Cutting it out first takes
// the bounds check and the index arithmetic out of the loop.
type window struct {
	name  string
	array *kir.Memory
	// Its accesses start from least to greatest elements after base. Only a loop of a fixed length
	// has several in one, since Go can then prove them in bounds.
	base            *ir.Expr
	least, greatest int64
}

// A windowed access starts offset elements after its window's base.
type windowed struct {
	*window
	offset int64
}

func (w windowed) index() jen.Code {
	if w.offset == w.least {
		return jen.Id(counter)
	}
	return jen.Id(counter).Op("+").Lit(int(w.offset - w.least))
}

// cut defines the slice of a window of a loop, which makes count passes.
func (p *printer) cut(w *window, s *kir.For, count jen.Code) jen.Code {
	from := p.use(p.arrays[w.array])
	if start := p.table.FromPoly(p.table.Poly(w.base).Add(p.table.Poly(p.table.Int(w.least)))); !start.IsInt(0) {
		from.Index(p.expr(start).bare(), jen.Empty())
	}
	if passes, _ := p.passes(s).Int(); w.greatest > w.least {
		count = jen.Lit(int(passes + w.greatest - w.least))
	}
	return jen.Id(w.name).Op(":=").Add(from).Index(jen.Empty(), count)
}

// A stream is an access that a loop makes in every pass, one element further each time.
type stream struct {
	array *kir.Memory
	start *ir.Expr
}

// findWindows gives a window to each stream of an innermost loop. It starts where the loop's index is first.
func (p *printer) findWindows(s *kir.For, first *ir.Expr) (windows []*window) {
	// With more slices than this, Go runs out of registers for them. With fewer, separate ones are faster.
	const mostApart = 9
	streams, distinct := p.findStreams(s, first), map[stream]bool{}
	for _, one := range streams {
		distinct[one] = true
	}
	_, fixed := p.passes(s).Int()
	shares := fixed && p.polls[s] == never && len(distinct) > mostApart
	for _, stmt := range s.Body {
		one, ok := streams[stmt]
		if !ok {
			continue
		}
		base, offset := one.start, int64(0)
		if shares {
			varying, constant := p.table.Poly(base).SplitConst()
			base, offset = p.table.FromPoly(varying), constant
		}
		i := slices.IndexFunc(windows, func(w *window) bool { return w.array == one.array && w.base == base })
		if i < 0 {
			i, windows = len(windows), append(windows, &window{p.name(one.array.Name + " run"), one.array, base, offset, offset})
		}
		w := windows[i]
		w.least, w.greatest, p.windows[stmt] = min(w.least, offset), max(w.greatest, offset), windowed{w, offset}
	}
	return windows
}

func (p *printer) findStreams(s *kir.For, first *ir.Expr) map[kir.Stmt]stream {
	local := map[*ir.Var]bool{s.Index: true}
	for _, c := range s.Carries {
		local[c.Var] = true
	}
	passes, fixed := p.passes(s).Int()
	if !s.Step.IsInt(1) || fixed && passes < schedule.LeastRun || !straight(s.Body, local) {
		return nil
	}
	named, streams := map[*ir.Var]*ir.Expr{}, map[kir.Stmt]stream{}
	for _, stmt := range s.Body {
		var array *kir.Memory
		var index *ir.Expr
		switch access := stmt.(type) {
		case *kir.Let:
			if access.Dst.Type == plan.I32 {
				named[access.Dst] = p.expand(access.Value, named)
			}
		case *kir.Load:
			if access.If == nil {
				array, index = access.From, access.Index
			}
		case *kir.Store:
			array, index = access.To, access.Index
		}
		if array == nil {
			continue
		}
		slope, rest, linear := p.table.Poly(p.expand(index, named)).Linear(p.table.Var(s.Index))
		step, constant := slope.Const()
		if linear && constant && step == 1 && !slices.ContainsFunc(p.table.FromPoly(rest).Free, func(v *ir.Var) bool { return local[v] }) {
			streams[stmt] = stream{array, p.table.FromPoly(rest.Add(p.table.Poly(first)))}
		}
	}
	return streams
}

// expand replaces the named terms and factors of an index with their values.
func (p *printer) expand(index *ir.Expr, named map[*ir.Var]*ir.Expr) *ir.Expr {
	switch {
	case named[index.Var] != nil:
		return named[index.Var]
	case index.Op == ir.OpAdd || index.Op == ir.OpSub || index.Op == ir.OpMul:
		return p.table.Apply(index.Op, p.expand(index.Args[0], named), p.expand(index.Args[1], named))
	}
	return index
}

// straight reports whether a block has no loop and no break. It adds the variables that it defines to local.
func straight(block kir.Block, local map[*ir.Var]bool) bool {
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *kir.Let:
			local[s.Dst] = true
		case *kir.Load:
			local[s.Dst[0]] = true
		case *kir.If:
			for _, m := range s.Merges {
				local[m.Out] = true
			}
			if !straight(s.Then, local) || !straight(s.Else, local) {
				return false
			}
		case *kir.For, *kir.Break:
			return false
		}
	}
	return true
}
