package gradient_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func versioned(t *testing.T, statements string) []*flow.Node {
	t.Helper()
	return passtest.Nodes(passtest.Versioned(passtest.Spec(t, passtest.Dynamic, statements, "imports: [nn]"), flow.Strategy{}))
}

func TestAffineReadsAreGathered(t *testing.T) {
	for _, statements := range []string{
		"y = grad(sum(u[i-1] * u[i+2] for i in N), u)",
		"c = grad(sum(grid[i+p-2, j+q-2] * a[i, j] for i, j, p in 5, q in 5), grid)",
		"y = grad(sum(padded(x, mirror)[i-3] * padded(x, wrap)[i+40] for i in N), x)",
		"y = grad(sum(x[2*i+k] * x[i] for i in N/2 - 2, k in 3), x)",
		"y = grad(sum(x[N-1-i] * x[i/4] * x[i%3] * x[(i+1)%N] * x[min(i+1, N-1)] for i in N), x)",
		"c = grad(sum(reshape(a, M, N) * b), a)",
		"c = grad(sum(nn.max_pool2d(a, 2)), a)",
		"c = grad(nn.cross_entropy(a, key), a)",
		"y = grad(sum(sum(A[i, j] * x[j] for j) * x[i] for i), x)",
		"y = grad(sum(sum(exp(x[j]) for j in stored(A, i)) * x[i] for i), x)",
		"y = grad(sum(sum(x[k] for k in range(key[i], key[i+1])) * x[i] for i in N-1), x)",
	} {
		if slices.ContainsFunc(versioned(t, statements), isFloatScatter) {
			t.Errorf("%s has a scatter", statements)
		}
	}
	if !slices.ContainsFunc(versioned(t, "y = grad(sum(x[key[i]] * x[i] for i), x)"), isFloatScatter) {
		t.Error("the gradient of a gather is no scatter")
	}
}

func isFloatScatter(n *flow.Node) bool {
	return n.Kind == flow.Update && n.Accumulates() && n.Out.Type.IsFloat()
}

func TestScansStayScans(t *testing.T) {
	for _, scan := range []string{"sum(x[k] * x[k] for k in i+1)", "sum(x[k] for k in i)", "mean(x[k] for k in range(i, N))", "prod(x[k] for k in i+1)"} {
		for _, n := range versioned(t, "running[i] = "+scan+" for i in N; y = grad(sum(running * running), x)") {
			if len(n.Axes) > 0 && analysis.HasLoops(n.Exprs()...) {
				t.Errorf("the gradient of %s has a loop at each point: %s", scan, n.Value)
			}
		}
	}
}

func TestCancelledMaximumIsNotSought(t *testing.T) {
	for loss, sought := range map[string]bool{
		"sum(nn.softmax(a) * a)":     false,
		"sum(nn.log_softmax(a) * a)": false,
		"nn.cross_entropy(a, key)":   false,
		"max(a) + sum(a)":            true,
		"sum(exp(a - max(a)))":       true,
	} {
		got := slices.ContainsFunc(versioned(t, "c = grad("+loss+", a)"), func(n *flow.Node) bool { return strings.Contains(n.Out.Name, "argmax") })
		if got != sought {
			t.Errorf("the gradient of %s seeks the place of a maximum: %v, want %v", loss, got, sought)
		}
	}
}

func TestForwardPassKeepsItsChecks(t *testing.T) {
	const first = "loss = nn.cross_entropy(a, key); c = grad(loss, a)"
	for _, statements := range []string{first, first + "; loss = sum(a); c += grad(loss, a)"} {
		if !slices.ContainsFunc(flow.Exprs(versioned(t, statements)), func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 }) {
			t.Errorf("%s does not check its labels", statements)
		}
	}
}

func TestGradsOfOneLossShareTheirPass(t *testing.T) {
	const forward = "total = sum(tanh(tanh(x * v))); "
	apart, together := versioned(t, forward+"y = grad(total, x); v -= grad(total, v)"), versioned(t, forward+"y, d = grad(total, x, v); v -= d")
	if len(apart) > len(together) {
		t.Errorf("two grads take %d nodes, and one with two results %d", len(apart), len(together))
	}
}

func TestCheckpointsGrowWithTheRoot(t *testing.T) {
	for _, c := range []struct {
		step, repeat string
		states       int64
	}{
		{"y = sin(y)", "10", 10},
		{"y = sin(y)", "1000", 64},
		{"y = sin(y)", "1000000", 2001},
		{"y = sin(y)", "n", 64},
		{"y = y / 2 + x", "1000", 0},
		{"h[pass+1] = sin(h[pass])", "39", 0},
	} {
		rules := "begin: y = x; h[0] = x\nstep: " + c.step + "\nend: g = grad(sum(y) + sum(h), x)"
		spec, err := sample{values{1}, rules, fmt.Sprintf("[begin, {repeat: %s, as: pass, steps: [step]}, end]", c.repeat)}.load()
		if err != nil {
			t.Fatal(err)
		}
		var states int64
		for _, b := range slices.DeleteFunc(spec.Buffers, func(b *ir.Buffer) bool { return !b.Checkpoint }) {
			slots, _ := b.Shape[0].Int()
			states += slots
		}
		if states != c.states {
			t.Errorf("%s passes of %s keep %d states, want %d", c.repeat, c.step, states, c.states)
		}
	}
}
