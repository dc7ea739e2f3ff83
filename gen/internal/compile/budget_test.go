package compile_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
)

// each joins n copies of text, with @ replaced by each one's number.
func each(n int, text, separator string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "@", strconv.Itoa(i))
	}
	return strings.Join(copies, separator)
}

func TestBudgetsSplitRatherThanFail(t *testing.T) {
	const (
		maxBindings = 30
		maxShader   = 256 << 10
		input       = "  x@: {type: f32, shape: [N], role: in}\n"
		output      = "  y@: {type: f32, shape: [N], role: out}\n"
		loop        = "funcs:\n  f(v): |\n    s = 0.0\n    for k in 3 { s = s * v + 1 }\n    s\n"
	)
	one, forty := each(1, input+output, ""), each(40, input, "")+each(1, output, "")
	sum := each(40, "x@[i]", " + ")
	chain := func(n int, statement string) string { return "t = x0\n" + each(n, statement, "\n") + "\ny0 = t" }
	for name, test := range map[string]struct {
		dims, buffers, statements, rest string
		most                            int
	}{
		"inputs of one statement": {buffers: forty, statements: "y0[i] = " + sum, most: 2},
		"inputs of many":          {buffers: forty, statements: each(40, "y0 += x@", "\n"), most: 2},
		"inputs of a reduction":   {buffers: forty, statements: "y0[j] = sum(" + sum + " for i)", most: 3},
		"inputs of a scatter":     {buffers: forty, statements: "y0[i32(x0[i])] += " + sum, most: 2},
		"inputs of a scan":        {buffers: forty, statements: "y0[j] = sum(" + sum + " for i in j)", most: 4},
		"inputs under a guard":    {buffers: forty, statements: "y0[i] = " + each(40, "x@[i32(x0[i])]", " + ") + " if x1[i] > 0", most: 2},
		"inputs of a func's loop": {buffers: forty, statements: "y0[i] = f(" + sum + ")", rest: loop, most: 2},
		"outputs":                 {buffers: each(1, input, "") + each(60, output, ""), statements: each(60, "y@ = x0 + @", "\n"), most: 3},
		"accumulators":            {buffers: each(1, input, "") + each(40, "  s@: {type: f32, role: out}\n", ""), statements: each(40, "s@ = sum(x0 + @)", "\n"), most: 5},
		"dims": {dims: each(24, ", D@: dynamic, E@: dynamic", ""), most: 3,
			buffers: each(24, "  s@: {type: f32, shape: [D@, E@], role: state}\n", ""), statements: each(24, "s@ += 1", "\n")},
		"code": {buffers: one, statements: chain(1500, "t = t * t + @"), most: 3},
		"code after a contraction": {buffers: "  a: {type: f32, shape: [N, N], role: state}\n", most: 4,
			statements: "a[i, j] = sum(a[i, k] * a[k, j] for k)\n" + each(400, "a = a * a + @", "\n")},
		"guarded loops":      {buffers: one, statements: chain(24, "t[i] = f(t[i]) if x0[i] > @\nt += 1"), rest: loop, most: 1},
		"loops of loops":     {buffers: one, statements: chain(24, "t[i] = f(t[i]) + f(t[i] + 1)"), rest: loop, most: 1},
		"guarded reductions": {buffers: one, statements: chain(24, "t[i] = select(x0[i] > @, sum(t[i] * f32(k) for k in i32(x0[i])), t[i]) + 1"), most: 1},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustBuild(t, "dims: {N: dynamic"+test.dims+"}\nbuffers:\n"+test.buffers+"rules:\n  main: |\n    "+
				strings.ReplaceAll(test.statements, "\n", "\n    ")+"\n"+test.rest, compile.Options{})
			if got := len(usual(result).Dispatches()); got > test.most {
				t.Errorf("got %d dispatches, want at most %d:\n%s", got, test.most, outline(t, result))
			}
			for _, kernel := range result.Plan.Kernels {
				if len(kernel.Writes) > maxBindings {
					t.Errorf("a kernel has %d bindings", len(kernel.Writes))
				}
			}
			for _, shader := range result.Shaders {
				if len(shader.GLSL) > maxShader {
					t.Errorf("%s has %d bytes", shader.Name, len(shader.GLSL))
				}
			}
		})
	}
}
