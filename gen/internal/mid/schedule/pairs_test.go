package schedule_test

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestProductsAndPairsTakeTiles(t *testing.T) {
	const (
		gram     = "t[i, j] = sum(a[i, k] * a[j, k] for k)"
		distance = "t[i, j] = sum(abs(a[i, k] - a[j, k]) for k); y[i] = min(t[i, j] for j if j != i)"
	)
	for _, test := range []struct {
		statements string
		n, m       int64
		// want has the variants of the dispatches that have points.
		want string
	}{
		{outer, 4096, 4096, "large4"},
		{outer, 300, 300, "small"},
		{outer, 3, 3, "plain"},
		{"c[i, j] = sum(grid[i, k] * grid[k, j] for k in i + 1)", 4096, 4096, "large4"},
		{gram + "; c[i, j] = t[i, j] for j in N", 65, 1 << 20, "large4 columns plain"},
		{"y[i] = sum(abs(x[i] - x[j]) for j)", 9999, 1, "pairs columns"},
		{"y[i] = sum(abs(x[i] - x[j]) for j)", 9, 1, "sweep columns"},
		{"y[i] = sum(abs(x[i] - x[j]) for j in i)", 9999, 1, "pairs columns"},
		{distance, 9999, 31, "pairs columns"},
		{distance, 9999, 101, "nested columns"},
	} {
		var got []string
		for _, dispatch := range passtest.Targets(t, passtest.Spec(t, passtest.Dynamic, test.statements)) {
			if k := kernelOf(dispatch); k.eval(k.planner.LeadPoints(), test.n, test.m) > 0 {
				got = append(got, k.chosen(test.n, test.m).Name)
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s at %d by %d: got %s, want %s", test.statements, test.n, test.m, got, test.want)
		}
	}
}
