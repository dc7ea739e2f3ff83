package fuse_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func kernelsOf(f *fuse.Program) (kernels []*fuse.Kernel) {
	for _, block := range flow.Blocks(f.Items) {
		kernels = append(kernels, f.Kernels[block]...)
	}
	return kernels
}

// stored lists what each kernel writes, with a bar between kernels.
func stored(kernels []*fuse.Kernel) string {
	var words []string
	for _, kernel := range kernels {
		for _, nest := range kernel.Nests {
			for _, value := range nest.Writes() {
				words = append(words, value.Name)
			}
		}
		words = append(words, "|")
	}
	return strings.Join(words[:len(words)-1], " ")
}

func TestFusion(t *testing.T) {
	for _, test := range []struct{ statements, want string }{
		{"t = x * 2; y = t + 1", "y"},
		{"t = x * 2; y[i] = t[N-1-i]", "y"},
		{"y = x * 2; v = x + 1", "y v"},
		{"m[i] = max(a[i, k] for k); e[i, j] = exp(a[i, j] - m[i]); c[i, j] = e[i, j] / sum(e[i, k] for k)", "c"},
		{"y[i] = sum(a[i, k] for k); total = max(y)", "y total.parts | total"},
		{"hist[key[i]] += 1; hist[key[i] + 1] += 2", "hist hist"},
		{"hist[key[i] & 15] += 1; z[j] = f32(hist[j & 15]); total = sum(f32(j) for j in M)", "hist total.parts | z total"},
		{"v[2*i] = x[i] for i in N/2; v[2*i+1] = 0 for i in N/2", "v v"},
		{"t[i, k] = a[key[i], k]; c[i, j] = sum(t[i, k] * b[k, j&15] for k)", "t | c.parts | c.parts | c"},
		{"t = x" + strings.Repeat("; t = t * t", 30) + "; y = t", "y"},
	} {
		f := passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, test.statements), flow.Strategy{})
		if got := stored(kernelsOf(f)); got != test.want {
			t.Errorf("%s: got %q, want %q", test.statements, got, test.want)
		}
	}
}

// A barrier does not order workgroups, so each of these needs a later dispatch.
func TestNothingFusesAcrossWorkgroups(t *testing.T) {
	for _, test := range []struct{ statements, reason string }{
		{"y = x / sum(x)", "the reduction for y, to which all workgroups of rule main contribute"},
		{"s[i] = sum(a[i, k] for k); y[i] = s[N-1-i]", "reads elements of s that other workgroups of rule main write"},
		{"s[i] = sum(a[i, k] for k); y[i] = s[key[i]]", "reads elements of s that other workgroups"},
		{"s[i] = sum(x[k] for k in i) for i in N; y[i] = s[N-1-i]", "reads elements of the scan for s that other workgroups"},
		{"hist[key[i]] += 1; y[i] = f32(hist[key[i]])", "reads hist after rule main has scattered into it"},
		{"y[i] = v[N-1-i]; v[key[i]] = 0", "updates v, which rule main must have read first"},
		{"v[key[i]] = 0; v[key[i] + 1] = 1", "updates v, which rule main must have written first"},
		{"v[key[i]] += 1; v[key[i]] max= 2", "must have written first"},
		{"v[2*i] = v[2*i+1] for i in N/2; v[2*i+1] = 0 for i in N/2", "must have written first"},
	} {
		for _, options := range []flow.Strategy{{}, {FewestDispatches: true}} {
			kernels := kernelsOf(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, test.statements), options))
			if last := kernels[len(kernels)-1]; last.Stage == 0 || !strings.Contains(last.Reason, test.reason) {
				t.Errorf("%s, %+v: got %q, the last at stage %d because %q", test.statements, options, stored(kernels), last.Stage, last.Reason)
			}
		}
	}
}

func TestFrugalFusionTurnsColumnsIntoRows(t *testing.T) {
	const softmax = "e[i, j] = exp(a[i, j] - max(a[k, j] for k)); c[i, j] = e[i, j] / sum(e[k, j] for k)"
	if got := stored(kernelsOf(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, softmax), flow.Strategy{FewestDispatches: true}))); got != "c" {
		t.Errorf("got %q, want c alone", got)
	}
}

func TestChainedStencilsDoNotGrowWithoutLimit(t *testing.T) {
	const rounds = 40
	stencil := "grid[i, j] = grid[i-1, j] + grid[i+1, j] + grid[i, j-1] + grid[i, j+1]"
	kernels := kernelsOf(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, stencil+strings.Repeat("; "+stencil, rounds-1)), flow.Strategy{}))
	if len(kernels) > rounds/2 {
		t.Errorf("got %d kernels, want at most one for two rounds", len(kernels))
	}
	for _, kernel := range kernels {
		if loads := len(analysis.Loads(kernel.Nests[0].Exprs()...)); loads > 64 {
			t.Errorf("one point makes %d loads", loads)
		}
	}
}

func TestStencilLoops(t *testing.T) {
	for _, test := range []struct {
		statements, loop string
		// tiled says that a dispatch does several passes.
		tiled bool
	}{
		{"grid[i, j] += grid[i-1, j] + grid[i, j+1]", "repeat: n", true},
		{"grid[i, j] += grid[i-3, j] * a[i, j]", "repeat: n", true},
		{"board[i, j] += board[i-1, j] + board[i, j+1] if i > 0 && j < M-1", "repeat: n", true},
		{"grid[i, j] += grid[i-1, j] * f32(pass)", "repeat: n, as: pass", true},
		{"board[i, j] += board[(i+N-1) % N, j] + board[i, mod(j-2, M)] + board[(i+1) % N, j]", "repeat: n", true},
		{"board[i, j] += board[min(i+1, N-1), j] + board[i, clamp(j-1, 0, M-1)]", "repeat: n", true},
		{"grid[i, j] += grid[0, j]", "repeat: n", false},
		{"grid[i, j] += grid[i-1, j]", "repeat: 1", false},
		{"grid[i, j] += grid[i-1, j]", "repeat: n, until: max(grid) > 1", false},
	} {
		kernels := kernelsOf(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, test.statements, passtest.Repeat(test.loop)), flow.Strategy{}))
		if tiled := slices.ContainsFunc(kernels, func(k *fuse.Kernel) bool { return k.Nests[0].TimeTile != nil }); tiled != test.tiled {
			t.Errorf("%s with %s: tiled is %t", test.statements, test.loop, tiled)
		}
	}
}

func TestLoopsThatFitLavapipesCapApartStayApart(t *testing.T) {
	const walk = "funcs:\n  walk(s, passes): |\n    for _ in passes {\n      s = sin(s)\n    }\n    s"
	for statements, want := range map[string]string{
		"t = walk(x, 20000); y = walk(t, 20000)": "y",
		"t = walk(x, 40000); y = walk(t, 40000)": "t | y",
		"t = walk(x, 90000); y = walk(t, 40000)": "y",
	} {
		if got := stored(kernelsOf(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, statements, walk), flow.Strategy{}))); got != want {
			t.Errorf("%s: got %q, want %q", statements, got, want)
		}
	}
}
