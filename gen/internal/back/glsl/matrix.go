package glsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// factorTypes has how GLSL spells each type of factor and its sums, and the extension that brings it.
var factorTypes = map[ir.Type]struct{ factor, sum, extension string }{
	plan.F16:  {"float16_t", "float", "GL_EXT_shader_explicit_arithmetic_types_float16"},
	plan.BF16: {"bfloat16_t", "float", "GL_EXT_bfloat16"},
	plan.I8:   {"int8_t", "int", "GL_EXT_shader_explicit_arithmetic_types_int8"},
	plan.U8:   {"uint8_t", "uint", "GL_EXT_shader_explicit_arithmetic_types_int8"},
}

func (p *printer) matrixExtensions() []string {
	if p.kernel.Fragment == nil {
		return nil
	}
	names := []string{"GL_KHR_memory_scope_semantics", "GL_KHR_cooperative_matrix", factorTypes[p.kernel.Fragment.Factors].extension}
	if p.included["k_pair_f16"] {
		names = append(names, "GL_EXT_spirv_intrinsics")
	}
	if p.needs&plan.MatrixElements != 0 {
		names = append(names, "GL_NV_cooperative_matrix2")
	}
	return names
}

// matrices declares the types of fragments, and an array of them for each matrix.
func (p *printer) matrices(file *skeleton) {
	f := p.kernel.Fragment
	if f == nil {
		return
	}
	p.require(plan.MatrixFeature(f.Factors), "a cooperative matrix")
	p.hints = true
	types, rows, cols, depth := factorTypes[f.Factors], p.expr(f.Rows).text, p.expr(f.Cols).text, p.expr(f.Depth).text
	file.Constants = append(file.Constants,
		fmt.Sprintf("const int ROWS = %s, COLS = %s, DEPTH = %s, STRIP = %d / ROWS;", rows, cols, depth, kir.StripRows),
		fmt.Sprintf("#define Left coopmat<%s, gl_ScopeSubgroup, ROWS, DEPTH, gl_MatrixUseA>", types.factor),
		fmt.Sprintf("#define Right coopmat<%s, gl_ScopeSubgroup, DEPTH, COLS, gl_MatrixUseB>", types.factor),
		fmt.Sprintf("#define Sums coopmat<%s, gl_ScopeSubgroup, ROWS, COLS, gl_MatrixUseAccumulator>", types.sum))
	p.fragments, p.operands = map[*kir.Matrix]string{}, map[*kir.Operand]string{}
	for _, m := range p.kernel.Matrices {
		p.fragments[m] = p.name(m.Name)
		p.line("Sums %s[%s][%s];", p.fragments[m], p.down(m), p.across(m))
	}
}

// down and across return the extents of a matrix in fragments.
func (p *printer) down(m *kir.Matrix) string   { return p.expr(m.Strips).text + " * STRIP" }
func (p *printer) across(m *kir.Matrix) string { return p.expr(m.Across).text }

// matrixStmt prints a statement on matrices, and reports whether stmt is one.
// Its loops count in fr, fc and fk, which name cannot give.
func (p *printer) matrixStmt(stmt kir.Stmt) bool {
	switch s := stmt.(type) {
	case *kir.MatrixClear:
		p.line("%s %s %s = Sums(0);", p.overRows(s.To), p.overCols(s.To), p.fragment(s.To))
	case *kir.MatrixAdd:
		p.line("%s %s %s = %[3]s + %s;", p.overRows(s.To), p.overCols(s.To), p.fragment(s.To), p.fragment(s.From))
	case *kir.MatrixLoad:
		p.loadOperand(s)
	case *kir.MatrixMulAdd:
		p.mulAdd(s)
	case *kir.MatrixScale:
		p.line("%s {", p.overRows(s.To))
		p.line("\tSums scale;")
		// With a pitch of 0, every column is the one line.
		p.line("\tcoopMatLoad(scale, %s);", p.placeIn(kir.Panel{Memory: s.By.Memory, Index: s.By.Index}, 4, "0", firstRow(s.To), false))
		p.line("\t%s %s = %[2]s * scale;", p.overCols(s.To), p.fragment(s.To))
		p.line("}")
	case *kir.MatrixStore:
		p.storePart(s)
	default:
		return false
	}
	return true
}

// overRows and overDepth start loops that only hardware writes out: lavapipe takes a fifth of a second to compile each product of fragments.
func (p *printer) overRows(m *kir.Matrix) string {
	return fmt.Sprintf("[[unroll]] for (int fr = %s; fr < %s; fr++)", p.call("k_start").text, p.down(m))
}

func (p *printer) overDepth(depth int) string {
	return fmt.Sprintf("[[unroll]] for (int fk = %s; fk < %d; fk += DEPTH)", p.call("k_start").text, depth)
}

// overCols is like those where a subgroup has whole rows, and so many fragments.
func (p *printer) overCols(m *kir.Matrix) string {
	if p.kernel.Allows&plan.MatrixElements != 0 {
		return fmt.Sprintf("[[unroll]] for (int fc = %s; fc < %s; fc++)", p.call("k_start").text, p.across(m))
	}
	return unrolled("fc", p.across(m))
}

func unrolled(index, count string) string {
	return fmt.Sprintf("[[unroll]] for (int %s = 0; %[1]s < %s; %[1]s++)", index, count)
}

func (p *printer) fragment(m *kir.Matrix) string { return p.fragments[m] + "[fr][fc]" }

// firstRow returns the row of a panel at which the fragments [fr] of m start, and firstCol the column for [fc].
func firstRow(m *kir.Matrix) string {
	return fmt.Sprintf("(fr / STRIP * %d + fr %% STRIP * ROWS)", m.Spacing)
}

func (p *printer) firstCol(m *kir.Matrix) string { return "fc * " + p.expr(m.Gap).text }

// placeIn returns the arguments by which GLSL finds a fragment that starts some elements, each of size bytes, into a line of a panel.
func (p *printer) placeIn(panel kir.Panel, size int, line, within string, linesAreRows bool) string {
	element, words, first := "uint", 1, p.expr(panel.Index)
	if p.array(panel.Memory).hasQuads {
		element, words, first = "uvec4", 4, p.quarter(panel.Index)
	}
	layout := "gl_CooperativeMatrixLayoutColumnMajor"
	if linesAreRows {
		layout = "gl_CooperativeMatrixLayoutRowMajor"
	}
	pitch := panel.Pitch / words
	return fmt.Sprintf("%s, %s + %s * %d + %s / %d, %[4]d, %[7]s", p.view(panel.Memory, element), first.above(rankSum-1), line, pitch, within, 4*words/size, layout)
}

// leftIn and rightIn are placeIn for the factors of m's fragments at the depth fk.
func (p *printer) leftIn(panel kir.Panel, m *kir.Matrix) string {
	if panel.AlongDepth {
		return p.placeIn(panel, p.kernel.Fragment.Factors.Size(), firstRow(m), "fk", true)
	}
	return p.placeIn(panel, p.kernel.Fragment.Factors.Size(), "fk", firstRow(m), false)
}

func (p *printer) rightIn(panel kir.Panel, m *kir.Matrix) string {
	if panel.AlongDepth {
		return p.placeIn(panel, p.kernel.Fragment.Factors.Size(), p.firstCol(m), "fk", false)
	}
	return p.placeIn(panel, p.kernel.Fragment.Factors.Size(), "fk", p.firstCol(m), true)
}

func (p *printer) loadOperand(s *kir.MatrixLoad) {
	name, m := p.name(s.Dst.Name), s.Dst.Of
	if p.operands[s.Dst] = name; s.Dst.Left {
		p.line("Left %s[%d / DEPTH][%s];", name, s.Dst.Depth, p.down(m))
		p.line("%s %s coopMatLoad(%s[fk / DEPTH][fr], %s);", p.overDepth(s.Dst.Depth), p.overRows(m), name, p.leftIn(s.From, m))
		return
	}
	p.line("Right %s[%d / DEPTH][%s];", name, s.Dst.Depth, p.across(m))
	p.line("%s %s coopMatLoad(%s[fk / DEPTH][fc], %s);", p.overDepth(s.Dst.Depth), p.overCols(m), name, p.rightIn(s.From, m))
}

// mulAdd loads each fragment once: all the left ones of a step, and then one right one after another.
func (p *printer) mulAdd(s *kir.MatrixMulAdd) {
	left, right := "left[fr]", "right"
	p.line("%s {", p.overDepth(s.Depth))
	if s.Left.Held != nil {
		left = p.operands[s.Left.Held] + "[fk / DEPTH][fr]"
	} else {
		p.line("\tLeft left[%s];", p.down(s.To))
		p.line("\t%s coopMatLoad(left[fr], %s);", p.overRows(s.To), p.leftIn(s.Left.Panel, s.To))
	}
	p.line("\t%s {", p.overCols(s.To))
	if s.Right.Held != nil {
		right = p.operands[s.Right.Held] + "[fk / DEPTH][fc]"
	} else {
		p.line("\t\tRight right;")
		p.line("\t\tcoopMatLoad(right, %s);", p.rightIn(s.Right.Panel, s.To))
	}
	p.line("\t\t%s %s = coopMatMulAdd(%s, %s, %[2]s);", p.overRows(s.To), p.fragment(s.To), left, right)
	p.line("\t}")
	p.line("}")
}

func (p *printer) storePart(s *kir.MatrixStore) {
	m, part := s.From, p.expr(s.Part).above(rankSum)
	down, across, fragment := "STRIP", p.across(m), fmt.Sprintf("[%s * STRIP + fr][fc]", part)
	if s.Abreast {
		down, across = p.down(m), fmt.Sprintf("%s / %d", across, s.Parts)
		fragment = fmt.Sprintf("[fr][%s * (%s) + fc]", part, across)
	}
	p.line("%s %s", unrolled("fr", down), unrolled("fc", across))
	p.line("\tcoopMatStore(%s%s, %s);", p.fragments[m], fragment, p.placeIn(s.To, 4, firstRow(m), p.firstCol(m), true))
}

func (p *printer) loadWords(s *kir.LoadWords) {
	source, raw := p.view(s.From, "uvec4")+"["+p.expr(s.Quad).text+"]", p.name("words")
	if s.If.IsBool(true) {
		p.line("uvec4 %s = %s;", raw, source)
	} else {
		p.line("uvec4 %s = uvec4(0);", raw)
		p.line("if (%s) %s = %s;", p.expr(s.If).text, raw, source)
	}
	p.aliasWords(s.Dst, raw)
}

func (p *printer) aliasWords(vars []*ir.Var, vector string) {
	for i, v := range vars {
		p.vars[v] = vector + "." + "xyzw"[i:i+1]
	}
}

func (p *printer) cutWords(s *kir.Funnel) {
	words, run := make([]code, len(s.Words)), p.name("run")
	for i, word := range s.Words {
		words[i] = p.expr(word)
	}
	p.line("uvec4 %s = %s;", run, p.function("funnel", p.kernel.Fragment.Factors, p.vector("uvec4", words[:4]), p.vector("uvec4", words[4:]), p.expr(s.Bytes)).text)
	p.aliasWords(s.Dst, run)
}

// vector returns a vector of components, which may just be those of a variable.
func (p *printer) vector(typeName string, components []code) code {
	whole, _ := strings.CutSuffix(components[0].text, ".x")
	if slices.EqualFunc(components, []string{".x", ".y", ".z", ".w"}, func(c code, suffix string) bool { return c.text == whole+suffix }) {
		return atom(whole)
	}
	return p.call(typeName, components...)
}

// packHalf returns the bits of x as a 16-bit float. A device that multiplies f16 can also round to it.
func (p *printer) packHalf(t ir.Type, x code) code {
	if f := p.kernel.Fragment; f != nil && f.Factors == plan.F16 && t == plan.F16 {
		return p.function("pair", t, x, atom("0.0"))
	}
	return p.function("pack", t, x)
}

func (p *printer) packFactors(s *kir.Pack) {
	factors, values := scalar{p.kernel.Fragment.Factors}, make([]code, len(s.Values))
	for i, value := range s.Values {
		values[i] = p.expr(value)
	}
	if factors.typ.IsFloat() {
		p.define(s.Dst, p.function("pair", factors.typ, values...).text)
	} else {
		for i, value := range values {
			values[i] = atom(factors.ToBits(value.text))
		}
		p.define(s.Dst, p.join(values, factors.StoredBits())[0].text)
	}
	for i, v := range s.Rounded {
		p.define(v, factors.unpack(p.vars[s.Dst], fmt.Sprint(i*factors.StoredBits())))
	}
}
