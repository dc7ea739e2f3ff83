package interp

import (
	"github.com/kiln/kiln/gen/internal/ir"
)

// A rowFunc fills a row of each result from a row of each operand.
type rowFunc func(operands, results [][]uint64)

// rowFunction returns a function that runs a sort, an argsort, a topk or a Fourier transform.
func (m *machine) rowFunction(rule string, stmts []*ir.Stmt) func() {
	first, last := stmts[0], len(stmts[0].Ranges)-1
	var apply rowFunc
	sources := stmts
	switch typ := first.Value.Type; first.Along.Kind {
	case ir.Sort:
		apply = sortRow(typ)
	case ir.ArgSort:
		apply = argSortRow(typ)
	case ir.TopK:
		apply, sources = topKRow(typ), stmts[:1]
	case ir.FFT, ir.InverseFFT:
		apply = fourierRow(typ, first.Along.Kind == ir.InverseFFT)
	}

	values := make([]*ir.Expr, len(sources))
	for i, s := range sources {
		values[i] = s.Value
	}
	c := newCompiler(m, rule, first.Target.Name, values...)
	c.enter(ir.Indexes(first.Ranges)...)
	elements := c.compileAll(values)
	operands, results := make([][]uint64, len(sources)), make([][]uint64, len(stmts))
	gather := c.everyPoint(first.Ranges[last:], func() {
		for i, element := range elements {
			operands[i] = append(operands[i], element())
		}
	})

	width, offset := m.storage(first.Target).Shape[last], 0
	eachRow := c.everyPoint(first.Ranges[:last], func() {
		for i := range operands {
			operands[i] = operands[i][:0]
		}
		if gather(); m.err != nil {
			return
		}
		for i := range results {
			if results[i] == nil {
				results[i] = make([]uint64, width)
			}
		}
		apply(operands, results)
		for i, s := range stmts {
			target := m.storage(s.Target)
			for k, x := range results[i] {
				target.Set(offset+k, x)
			}
		}
		offset += width
	})
	return func() {
		m.epoch++
		offset = 0
		eachRow()
	}
}
