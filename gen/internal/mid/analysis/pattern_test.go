package analysis_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestPatternsFollowSubscripts(t *testing.T) {
	for statements, want := range map[string]analysis.Pattern{
		"y[i] = sum(a[i, k] for k)":                           analysis.Rows,
		"y[i] = sum(a[k, i] for k)":                           analysis.Columns,
		"y[i] = sum(u[i+k] for k in 99)":                      analysis.Sweep,
		"y[i] = sum(u[k] for k in key[i])":                    analysis.Segments,
		"y[i] = sum(a[k, j] for k in key[i], j)":              analysis.Segments,
		"y[i] = sum(a[i, k] for k in key[0])":                 analysis.Segments,
		"y[i] = sum(a[k, i] for k in key[0])":                 analysis.Sweep,
		"c[i, j] = sum(a[i, k] * b[k, j] for k)":              analysis.Product,
		"c[i, j] = sum(a[key[i], k] * b[k, j] for k)":         analysis.Product,
		"c[i, j] = sum(a[i, k] * b[k, j] for k in n)":         analysis.Product,
		"c[i, j] = min(abs(a[i, k] - b[j, k]) for k)":         analysis.Product,
		"c[i, j] = sum(grid[i, j+k] * x[i] for k in 99) + 1.": analysis.Sweep,
	} {
		s := passtest.Versioned(passtest.Spec(t, "{N: 200, M: 200}", statements), flow.Strategy{})
		nodes := passtest.Nodes(s)
		last := nodes[len(nodes)-1]
		if got := s.PatternOf(last.Axes, analysis.Reductions(last.Value)[0]); got != want {
			t.Errorf("%s: got %s, want %s", statements, got, want)
		}
	}
}
