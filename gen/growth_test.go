package gen

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/report/explain"
)

// A family makes specs that grow with one number, from size up.
type family struct {
	name string
	size int
	spec func(n int) string
}

var families = []family{
	{"steps", 1000, steps("y[i] = y[N-1-i] / sum(y) + x[i]", "r", "")},
	{"steps/product", 1000, steps("y[i] = tanh(sum(x[i-k] * y[k] for k))", "r", "")},
	{"steps/loops", 1000, steps("y += x", "{repeat: 3, until: max(y) > 1, steps: [r]}", "")},
	{"steps/distributed", 250, steps("y = y / sum(y) + x", "r", "distribute: N")},
	{"nested", 20, nested("repeat: 2")},
	{"nested/once", 20, nested("repeat: 1, as: pass#")},
	{"nested/until", 20, nested("repeat: N, until: max(y) > 9")},
	{"inputs", 1000, inputs("y = ", "v#", " + ")},
	{"inputs/reductions", 1000, inputs("y = ", "sum(v#)", " + ")},
	{"inputs/gathers", 250, inputs("y[i] = ", "v#[i32(x[i])]", " * ")},
	{"inputs/statements", 1000, inputs("", "y += v#", "; ")},
	{"outputs/loops", 1000, outputs("  run:\n", "    - {repeat: 3, steps: [r#]}\n")},
	{"outputs/programs", 1000, outputs("", "  p#: [r#]\n")},
	{"renamings", 1000, func(n int) string {
		return vectors + "rules:\n  first: t = x\n" + numbered(n, "  r#: u# = t; t = u#\n", "") + "  last: y = t\n"
	}},
}

const vectors = `dims: {N: dynamic}
buffers:
  x: {type: f32, shape: [N], role: in, boundary: clamp}
  y: {type: f32, shape: [N], role: state}
`

// numbered joins n copies of text, in which # stands for the copy's number.
func numbered(n int, text, separator string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(copies, separator)
}

func steps(rule, step, rest string) func(int) string {
	return func(n int) string {
		return fmt.Sprintf("%srules:\n  r: %s\nprograms:\n  run: [%s]\n%s", vectors, rule, numbered(n, step, ", "), rest)
	}
}

func nested(keys string) func(int) string {
	return func(n int) string {
		return vectors + "rules:\n  r: y += x\nprograms:\n  run: [" + numbered(n, "{"+keys+", steps: [", "") + "r" + strings.Repeat("]}", n) + "]"
	}
}

func inputs(start, term, separator string) func(int) string {
	return func(n int) string {
		return vectors + numbered(n, "  v#: {type: f32, shape: [N], role: in}\n", "") + "rules:\n  r: " + start + numbered(n, term, separator)
	}
}

func outputs(start, use string) func(int) string {
	return func(n int) string {
		return vectors + numbered(n, "  v#: {type: f32, shape: [N], role: out}\n", "") +
			"rules:\n" + numbered(n, "  r#: v# += x\n", "") + "programs:\n" + start + numbered(n, use, "")
	}
}

// explainSpec does the work of kiln explain.
func explainSpec(source string) error {
	spec, err := check.Load("grown.yaml", []byte(source))
	if err != nil {
		return err
	}
	result, err := compile.Spec(spec, compile.Options{})
	if err != nil {
		return err
	}
	report, err := explain.At(result, datafile.NewLoader(result.Single.Spec.Source), explain.SampleRanks)
	if err != nil {
		return err
	}
	return report.WriteText(io.Discard)
}

// Bytes allocated stand in for time, which a busy machine would blur.
func TestWorkGrowsLinearly(t *testing.T) {
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			allocated := func(n int) float64 {
				var before, after runtime.MemStats
				source := f.spec(n)
				runtime.ReadMemStats(&before)
				if err := explainSpec(source); err != nil {
					t.Fatal(err)
				}
				runtime.ReadMemStats(&after)
				return float64(after.TotalAlloc - before.TotalAlloc)
			}
			n := max(f.size/10, min(f.size/2, 50))
			if ratio := allocated(4*n) / allocated(n); ratio > 6 {
				t.Errorf("size %d allocates %.1f times as much as size %d", 4*n, ratio, n)
			}
		})
	}
}
