package rewrite_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestFourPointsShareAGenerator(t *testing.T) {
	const sections = `imports: [random]
funcs:
  walk(path): |
    level = 0.0
    for step in 256 { level = level / 2 + random.normal(1, path, step) }
    level`
	for statements, wantLogs := range map[string]int{
		"y[i] = walk(i)": 2,
		"total = sum(random.normal(1, 0, k) for k in N)": 2,
		// Neighbouring streams share nothing.
		"total = sum(random.normal(1, k, 0) for k in N)": 1,
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, statements, sections))
		counts := map[ir.Op]int{}
		ir.Walk(func(e *ir.Expr) bool { counts[e.Op]++; return true }, flow.Exprs(nodes)...)
		if counts[ir.OpLog] != wantLogs || counts[ir.OpMulhi] > 20 {
			t.Errorf("%s: %d logarithms and %d wide products; want %d, and the 20 of one call", statements, counts[ir.OpLog], counts[ir.OpMulhi], wantLogs)
		}
	}
}

func TestWhatDecidesACompactionIsSettled(t *testing.T) {
	for statements, want := range map[string]string{
		"m = mean(x); at[i] = count(2 * x[k] + 1 > m for k in i) for i in N; y[at[i]] = x[i] if 2 * x[i] + 1 > m": "m at y",
		"at[i] = count(x[k] > 0 for k in i) for i in N; y[at[i]] = 2 * x[i] + 1 if x[i] > 0":                      "",
		"y[i] = sum(2 * x[k] + 1 for k in i)": "",
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, statements))
		var got []string
		for _, n := range nodes {
			if n.Settled {
				got = append(got, n.Variable)
			}
		}
		if got = slices.Compact(got); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: %q are settled; want %s", statements, got, want)
		}
	}
}
