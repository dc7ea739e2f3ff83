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
	p.fragments = map[*kir.Matrix]string{}
	for _, m := range p.kernel.Matrices {
		p.fragments[m] = p.name(m.Name)
		p.line("Sums %s[%d * STRIP][%s];", p.fragments[m], m.Strips, p.expr(m.Across).text)
	}
}

// matrixStmt prints a statement on matrices, and reports whether stmt is one.
// Its loops count in fr, fc and fk, which name cannot give.
func (p *printer) matrixStmt(stmt kir.Stmt) bool {
	switch s := stmt.(type) {
	case *kir.MatrixClear:
		p.line("%s %s %s = Sums(0);", p.overRows(s.To), p.overCols(s.To), p.fragment(s.To))
	case *kir.MatrixAdd:
		p.line("%s %s %s = %[3]s + %s;", p.overRows(s.To), p.overCols(s.To), p.fragment(s.To), p.fragment(s.From))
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
		row := infix(infix(p.expr(s.Strip), "*", atom("STRIP")), "+", atom("fr"))
		p.line("[[unroll]] for (int fr = 0; fr < STRIP; fr++) %s", p.overCols(s.From))
		p.line("\tcoopMatStore(%s[%s][fc], %s);", p.fragments[s.From], row.text, p.placeIn(s.To, 4, "fr * ROWS", "fc * COLS", true))
	default:
		return false
	}
	return true
}

// overRows starts a loop that only hardware writes out: lavapipe takes a fifth of a second to compile each product of fragments.
func (p *printer) overRows(m *kir.Matrix) string {
	return fmt.Sprintf("[[unroll]] for (int fr = %s; fr < %d * STRIP; fr++)", p.call("k_start").text, m.Strips)
}

func (p *printer) overCols(m *kir.Matrix) string {
	return fmt.Sprintf("[[unroll]] for (int fc = 0; fc < %s; fc++)", p.expr(m.Across).text)
}

func (p *printer) fragment(m *kir.Matrix) string { return p.fragments[m] + "[fr][fc]" }

// firstRow returns the row of a panel at which the fragments [fr] of m start.
func firstRow(m *kir.Matrix) string {
	return fmt.Sprintf("(fr / STRIP * %d + fr %% STRIP * ROWS)", m.Spacing)
}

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

// mulAdd loads each fragment once: all the left ones of a step, and then one right one after another.
func (p *printer) mulAdd(s *kir.MatrixMulAdd) {
	size := p.kernel.Fragment.Factors.Size()
	left, right := p.placeIn(s.Left, size, "fk", firstRow(s.To), false), p.placeIn(s.Right, size, "fk", "fc * COLS", true)
	if s.Left.AlongDepth {
		left = p.placeIn(s.Left, size, firstRow(s.To), "fk", true)
	}
	if s.Right.AlongDepth {
		right = p.placeIn(s.Right, size, "fc * COLS", "fk", false)
	}
	p.line("[[unroll]] for (int fk = %s; fk < %d; fk += DEPTH) {", p.call("k_start").text, s.Depth)
	p.line("\tLeft left[%d * STRIP];", s.To.Strips)
	p.line("\t%s coopMatLoad(left[fr], %s);", p.overRows(s.To), left)
	p.line("\t%s {", p.overCols(s.To))
	p.line("\t\tRight right;")
	p.line("\t\tcoopMatLoad(right, %s);", right)
	p.line("\t\t%s %s = coopMatMulAdd(left[fr], right, %[2]s);", p.overRows(s.To), p.fragment(s.To))
	p.line("\t}")
	p.line("}")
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
