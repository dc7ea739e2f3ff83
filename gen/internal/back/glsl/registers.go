package glsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Registers that only constants subscript become variables, which NVIDIA's driver handles better than
// an array. They are global, so that functions reach them, and not precise, since glslang miscompiles that.

// surveyRegisters finds those, and counts the uses of each variable.
func (p *printer) surveyRegisters() {
	if len(p.kernel.Registers) == 0 {
		return
	}
	varies := map[*kir.Memory]bool{}
	p.kernel.Body.Each(func(stmt kir.Stmt) {
		switch s := stmt.(type) {
		case *kir.Load:
			varies[s.From] = varies[s.From] || s.Index.Op != ir.OpConst
		case *kir.Store:
			varies[s.To] = varies[s.To] || s.Index.Op != ir.OpConst
		}
	})
	for _, m := range p.kernel.Registers {
		if subscripted, used := varies[m]; used && !subscripted {
			length, _ := m.Len.Int()
			for range length {
				p.arrays[m].scalars = append(p.arrays[m].scalars, p.name(m.Name))
			}
		}
	}
	p.uses = map[*ir.Var]int{}
	for _, e := range p.kernel.Body.Exprs() {
		for _, v := range e.Free {
			p.uses[v]++
		}
	}
}

func (p *printer) scalarDeclarations() (lines []string) {
	for _, m := range p.kernel.Registers {
		for names := range slices.Chunk(p.array(m).scalars, 8) {
			lines = append(lines, p.held(m).T()+" "+strings.Join(names, ", ")+";")
		}
	}
	return lines
}

// registers declares the others. They take the results of arithmetic, so those of floats are precise.
func (p *printer) registers() {
	for _, m := range p.kernel.Registers {
		element, qualifier := p.held(m).T(), ""
		if m.Type.IsFloat() {
			qualifier = "precise "
		}
		if p.array(m).scalars == nil {
			p.line("%s%s %s[%s];", qualifier, element, p.view(m, element), p.expr(m.Len).text)
		}
	}
}

// isMultiplyAdd reports whether e is a * b + c of variables. A helper computes that, so it needs no precise variable.
func isMultiplyAdd(e *ir.Expr) bool {
	isVar := func(e *ir.Expr) bool { return e.Op == ir.OpVar }
	return e.Op == ir.OpAdd && e.Args[0].Op == ir.OpMul && isVar(e.Args[1]) && isVar(e.Args[0].Args[0]) && isVar(e.Args[0].Args[1])
}

// readInPlace has the variable of a load from registers stand for the element itself, if
// only the next statement uses it and that is a store. It reports whether it has.
func (p *printer) readInPlace(stmt kir.Stmt, rest kir.Block) bool {
	load, isLoad := stmt.(*kir.Load)
	if !isLoad || len(rest) == 0 || !p.array(load.From).inRegisters || load.From.Type == plan.Bool || p.uses[load.Dst[0]] != 1 {
		return false
	}
	store, isStore := rest[0].(*kir.Store)
	if !isStore || !store.Values[0].Uses(load.Dst[0]) {
		return false
	}
	p.vars[load.Dst[0]] = p.element(load.From, p.expr(load.Index))
	return true
}

// calls prints a loop as a function and its calls.
func (p *printer) calls(s *kir.For) {
	name, outer := p.name("each "+s.Index.Name), s.Uses()
	params, args := []string{"const int " + p.declare(s.Index)}, make([]string, len(outer))
	for i, v := range outer {
		args[i] = p.vars[v]
		params = append(params, "const "+p.typeName(v.Type)+" "+p.declare(v))
	}
	caller, depth := p.body, p.depth
	p.body, p.depth = new(strings.Builder), 1
	p.block(s.Body)
	p.helpers = append(p.helpers, fmt.Sprintf("void %s(%s) {\n%s}", name, strings.Join(params, ", "), p.body))
	p.body, p.depth = caller, depth
	for i, v := range outer {
		p.vars[v] = args[i]
	}
	passes, _ := s.Hi.Int()
	for pass := range passes {
		p.line("%s(%s);", name, strings.Join(append([]string{fmt.Sprint(pass)}, args...), ", "))
	}
}
