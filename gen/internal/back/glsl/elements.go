package glsl

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/runtime/plan"
)

// elementStmt prints a statement that needs plan.MatrixElements, and reports whether stmt is one. The elements of a fragment count in fe.
func (p *printer) elementStmt(stmt kir.Stmt) bool {
	switch s := stmt.(type) {
	case *kir.EachElement:
		p.line("%s %s %s {", p.overRows(s.Of), p.overCols(s.Of), unrolled("fe", p.fragments[s.Of]+"[0][0].length()"))
		p.depth++
		p.block(s.Body)
		p.depth--
		p.line("}")
	case *kir.ElementPlace:
		p.define(s.Row, fmt.Sprintf("fr * ROWS + %s", p.call("k_place", atom("fe"), atom("true")).text))
		p.define(s.Col, fmt.Sprintf("fc * COLS + %s", p.call("k_place", atom("fe"), atom("false")).text))
	case *kir.ElementLoad:
		p.define(s.Dst, p.elementOf(s.From))
	case *kir.ElementStore:
		p.line("%s = %s;", p.elementOf(s.To), p.expr(s.Value).text)
	case *kir.MatrixReduce:
		join := "k_join_" + combiners[s.Op] + "_f32"
		p.include(join)
		p.line("%s coopMatReduceNV(%s[fr][0], %[2]s[fr][0], gl_CooperativeMatrixReduceRowNV, %s);", p.overRows(s.To), p.fragments[s.To], join)
	case *kir.MatrixRound:
		p.round(s)
	default:
		return false
	}
	p.require(plan.MatrixElements, "an operation on the elements of a matrix")
	return true
}

func (p *printer) elementOf(m *kir.Matrix) string {
	if m.Across.IsInt(1) {
		return p.fragments[m] + "[fr][0][fe]"
	}
	return p.fragment(m) + "[fe]"
}

func (p *printer) round(s *kir.MatrixRound) {
	factors, name, m := p.kernel.Fragment.Factors, p.name(s.Dst.Name), s.From
	if p.operands[s.Dst] = name; factors == plan.F16 {
		// That sets the rounding mode.
		p.include("k_pair_f16")
	}
	p.line("Left %s[%s][%s];", name, p.across(m), p.down(m))
	p.line("%s %s %s[fc][fr] = Left(%s);", p.overRows(m), p.overCols(m), name, p.fragment(m))
}
