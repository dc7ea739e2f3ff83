package rewrite_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func nodesOf(spec *ir.Spec) (*flow.Program, []*flow.Node) {
	p := passtest.Versioned(spec, flow.Strategy{})
	return p, passtest.Nodes(p)
}

func TestNodes(t *testing.T) {
	for _, test := range []struct {
		statements string
		// want has a part of each node's text.
		want []string
	}{
		{"u[i] += u[i-1]", []string{"u[i] = u[i] + select(0 <= (i - 1), u[i - 1], 0) for i in N"}},
		{"y[i] = x[N-1-i]", []string{"y[i] = x[(N - i) - 1] for"}},
		{"y[i] = x[key[i]]", []string{"x[key[i]], fault())"}},
		{"v = x; v = x * 2", []string{"v[i] = x[i] * 2"}},
		{"v[i] = x[i] if x[i] > 0", []string{"v[i] = select(0 < x[i], x[i], v[i])"}},
		{"grid[n, j] = 1", []string{"update grid[n, j] = 1 for j in M"}},
		{"hist[key[i] & 15] += 1", []string{"hist[i] = 0", "update hist[key[i] & 15] += 1 for i in N"}},
		{"v[i] += a[i, j] for j", []string{"v[i] = v[i] + sum(a[i, j] for j in M)"}},
		{"c[i, j] = a[i, j] - max(a[i, k] for k)", []string{"c.max[i] = max(a[i, k]", "c[i, j] = a[i, j] - c.max[i]"}},
		{"y = x * sum(x) + sum(x)", []string{"y.sum = sum(x[k]", "y[i] = (x[i] * y.sum) + y.sum"}},
		{"y[i] = sum(u[i+k] for k in 2)", []string{"y[i] = u[i] + select((i + 1) < N, u[i + 1], 0)"}},
		{"y[i] = sum(A[i, j] * x[j] for j)", []string{"sum(A.values[entry] * x[A.col[entry]] for entry in range(A.ptr[i], A.ptr[i + 1]))"}},
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, test.statements))
		if !slices.EqualFunc(nodes, test.want, func(n *flow.Node, part string) bool { return strings.Contains(n.String(), part) }) {
			t.Errorf("%s:\n got %q\nwant %q", test.statements, nodes, test.want)
		}
	}
}

func TestEveryPrefixIsAScan(t *testing.T) {
	for _, statements := range []string{
		"y[i] = sum(x[k] for k in i)",
		"y[i] = mean(x[k] for k in i + 1)",
		"y[i] = max(x[k] for k in range(i, N))",
		"y[i] = prod(x[k] for k in N - i)",
		"y[i] = min(x[k] for k in range(3, i) if x[k] > 0)",
		"y[i] = sum(x[k] for k in i) for i in range(5, N)",
		"y[i] = sum(x[k] for k in i) for i in n",
		"y[i] = sum(x[k] for k in i) for i in range(n, N)",
		"y[i] = max(x[k] for k in range(i, N)) for i in range(n, 2 * n)",
		"y[i] = sum(x[k] for k in min(i + 3, N))",
		"y[i] = sum(x[k] for k in 2 * i) for i in N / 2",
		"y[i] = sum(x[k] for k in i / 2)",
		"y[i] = sum(u[k] for k in 8 * i + 3)",
		"y[i] = sum(u[k] for k in i * M)",
		"y[i] = sum(u[k] for k in N - 2 * i)",
		"y[i] = min(u[k] for k in range(2 * i, N))",
		"y[i] = f32(argmax(u[k] for k in 2 * i))",
		"c[i, j] = sum(u[k] for k in i * M + j)",
		"c[i, j] = sum(grid[i, k] for k in 4 * j)",
		"y[i] = sum(x[k] for k if k <= i)",
		"y[i] = sum(x[k] for k if x[k] > 0 && k > i)",
		"y[i] = sum(x[key[k]] for k in i) if x[i] > 0",
		"y[i] = f32(argmax(x[k] for k in i + 1))",
		"y[i] = f32(argmax(x[k] for k in i + 1)) for i in range(5, N)",
		"y[i] = f32(argmin(x[k] for k in range(i, N))) for i in N - 5",
		"y[i] = f32(argmax(x[key[k]] for k in i)) if x[i] > 0",
		"y[i] = f32(argmax(u[k] for k in range(-3, i)))",
		"y[i] = sum(a[k, j] for k in i, j)",
		"y[count(x[k] > 0 for k in i)] = x[i] if x[i] > 0",
		"c[i, j] = sum(a[k, j] for k in i + 1)",
		"c[i, j] = sum(a[k, l] for k in i + 1, l in j + 1)",
		"total = max(sum(x[k] for k in i) for i in N)",
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, statements))
		if !slices.ContainsFunc(nodes, func(n *flow.Node) bool { return n.Kind == flow.Scan }) {
			t.Errorf("%s has no scan", statements)
		}
		for _, n := range nodes {
			ir.Walk(func(e *ir.Expr) bool {
				if e.Op == ir.OpReduce && slices.ContainsFunc(e.Bounds(), func(bound *ir.Expr) bool { return len(bound.Free) > 0 }) {
					t.Errorf("%s takes quadratic time in %s", statements, n)
				}
				return true
			}, n.Value)
		}
	}
}

func TestAShortOrSlidingRangeIsNoScan(t *testing.T) {
	for _, statements := range []string{
		"y[i] = sum(u[k] for k in i % 7)",
		"y[i] = sum(u[k] for k in range(i / 64 * 64, i))",
		"y[i] = sum(u[k] * x[i] for k in 2 * i)",
		"y[i] = sum(u[k] for k in key[i])",
	} {
		_, nodes := nodesOf(passtest.Spec(t, "{N: 5000, M: 1}", statements))
		if slices.ContainsFunc(nodes, func(n *flow.Node) bool { return n.Kind == flow.Scan }) {
			t.Errorf("%s has a scan", statements)
		}
	}
}

// Each call uses its argument inside two reductions, so the statement's tree has 2^20 of them.
func TestNestedReductionsAreLiftedOnce(t *testing.T) {
	const depth = 20
	statement := "y[i] = " + strings.Repeat("f(", depth) + "x[i]" + strings.Repeat(")", depth)
	_, nodes := nodesOf(passtest.Spec(t, "{N: 40, M: 1}", statement, "funcs:\n  f(s): sum(x[k] * s for k) / sum(x[k] + s for k)"))
	if len(nodes) > 2*depth {
		t.Errorf("got %d nodes", len(nodes))
	}
}

func TestAGuardOnTheIndexesRemovesTheCheck(t *testing.T) {
	for statements, checked := range map[string]bool{
		"y[i] = x[i-1] + x[i+1] if i > 0 && i < N-1":                    false,
		"y[i] = select(i == 0 || i == N-1, 0, x[i-1] + x[i+1])":         false,
		"y[i] = select(i < 2, 0, x[i-2])":                               false,
		"c[i, j] = a[i-1, j+1] if i >= 1 && j + 1 < M && a[i, j] > 0":   false,
		"y[i] = x[i-2] if i > 0":                                        true,
		"y[i] = x[i-1] + x[i+1] if i > 0 || i < N-1":                    true,
		"y[i] = select(i == 1, 0, x[i-1])":                              true,
		"y[i] = select(i > 0, x[i-1], 0) + select(x[i] > 0, x[i-1], 0)": true,
		"c[i, j] = a[i-1, j] if j > 0":                                  true,
	} {
		_, nodes := nodesOf(passtest.Spec(t, passtest.Dynamic, statements))
		if last := nodes[len(nodes)-1]; last.Value.Has&ir.HasFault != 0 != checked {
			t.Errorf("%s: got %s", statements, last)
		}
	}
}
