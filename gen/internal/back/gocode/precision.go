package gocode

import (
	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// precisions returns, for each f64 buffer that a test compares, the narrowest type in which part of it is computed.
func precisions(spec *ir.Spec) jen.Dict {
	rounded, entries := roundedToF32(spec), jen.Dict{}
	for _, b := range spec.Buffers {
		if b.Type != plan.F64 || b.Role != plan.Out && b.Role != plan.State {
			continue
		}
		precision := "F64"
		if rounded[b] {
			precision = "F32"
		}
		entries[jen.Lit(b.Name)] = jen.Qual(planPath, precision)
	}
	return entries
}

// roundedToF32 returns the buffers whose values depend on f32 arithmetic, in which back ends may differ.
func roundedToF32(spec *ir.Spec) map[*ir.Buffer]bool {
	var pending []*ir.Buffer
	readers := map[*ir.Buffer][]*ir.Buffer{}
	for _, rule := range spec.Rules {
		for _, s := range rule.Stmts {
			rounds := s.Target.Type.Value() == plan.F32
			ir.Walk(func(e *ir.Expr) bool {
				switch e.Op {
				case ir.OpLoad:
					readers[e.Buffer] = append(readers[e.Buffer], s.Target)
				case ir.OpConst, ir.OpParam:
				default:
					rounds = rounds || e.Type == plan.F32
				}
				return true
			}, s.Value)
			if rounds {
				pending = append(pending, s.Target)
			}
		}
	}
	rounded := map[*ir.Buffer]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if b := pending[0]; !rounded[b] {
			rounded[b] = true
			pending = append(pending, readers[b]...)
		}
	}
	return rounded
}
