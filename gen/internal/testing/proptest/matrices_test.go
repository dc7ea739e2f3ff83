package proptest_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

var needMatrices = flag.Bool("matrices", false, "fail, and do not skip, where the device or glslang has no matrix units, or cannot reach their elements")

// narrowBuffers has those that a case may name. The type narrow is each of the factors' in turn.
const narrowBuffers = `
  a: {type: narrow, shape: [N, K], role: in}
  b: {type: narrow, shape: [M, K], role: in}
  other: {type: narrow, shape: [M, K], role: in}
  at: {type: narrow, shape: [K, N], role: in}
  bt: {type: narrow, shape: [K, M], role: in}
  stack: {type: narrow, shape: [2, N, K], role: in}
  image: {type: narrow, shape: [N, 5, K], role: in, boundary: zero}
  filters: {type: narrow, shape: [M, 3, K], role: in}
  planes: {type: narrow, shape: [K, N], role: in, boundary: mirror}
  taps: {type: narrow, shape: [M, K, 3], role: in}
  real: {type: f32, shape: [N, K], role: in}
  c: {type: wide, shape: [N, M], role: out}
  both: {type: wide, shape: [2, N, M], role: out}
  mapped: {type: wide, shape: [N, 5, M], role: out}
  cut: {type: narrow, shape: [N, M], role: out}
  place: {type: i32, shape: [N], role: out}
  best: {type: wide, shape: [N, 3], role: out}
  places: {type: i32, shape: [N, 3], role: out}
  total: {type: wide, role: out}
`

var (
	// These have whole runs of any factors, and then none.
	inRuns, offRuns = shape{80, 144, 96}, shape{131, 67, 75}
	bothRuns        = []shape{inRuns, offRuns}
)

var matrixCases = []struct {
	name, statements string
	shapes           []shape
}{
	{"along depth", "c[i, j] = sum(a[i, k] * b[j, k] for k)", []shape{inRuns, offRuns, {1, 2, 3}, {9, 9, 0}}},
	{"along sides", "c[i, j] = sum(at[k, i] * bt[k, j] for k)", bothRuns},
	{"batched", "both[n, i, j] = sum(stack[n, i, k] * bt[k, j] for k if k != passes)", []shape{offRuns}},
	{"converted", "c[i, j] = sum(narrow(real[i, k] * 3) * b[j, k] for k)", []shape{offRuns}},
	{"two products", "c[i, j] = sum(a[i, k] * b[j, k] for k) - max(sum(a[i, k] * other[j, k] for k), 0)", []shape{offRuns}},
	{"narrow results", "s[i, j] = sum(a[i, k] * b[j, k] for k); cut = select(s > 1, 1, 2) + b[0, 0]; total = max(s)", []shape{offRuns}},
	{"bias", "c[i, j] = sum(a[i, k] * b[j, k] for k) + other[j, 0] + a[i, 0]", bothRuns},
	{"nearest", "s[i, j] = sum(a[i, k] * b[j, k] for k); place[i] = argmax(s[i, j] for j if j >= i / 2)", []shape{{131, 150, 75}}},
	{"search", "s[i, j] = sum(a[i, k] * b[j, k] for k); best, places = topk(s, 3)", []shape{{17, 3103, 32}}},
	{"channels last", "mapped[i, j, f] = sum(image[i, j+t-1, k] * filters[f, t, k] for t, k)", []shape{{9, 32, 48}, {9, 21, 35}}},
	{"channels first", "c[i, f] = sum(planes[k, i+t-1] * taps[f, k, t] for k, t) for i in N", []shape{{33, 21, 19}}},
	{"in chunks and blocks", "c[i, j] = sum(a[i, k] * b[j, k] for k)", []shape{{9, 10, 9001}, {23, 24, 8301}}},
}

// narrowSource returns the spec of some statements on buffers, with factors of a type.
func narrowSource(buffers, statements, factors string) string {
	wide := "i32"
	if strings.Contains(factors, "f") {
		wide = "f32"
	}
	return fmt.Sprintf("types: {narrow: %s, wide: %s}\n", factors, wide) + dynamicSource(buffers, statements)
}

// hasMatrices reports whether the device and glslang put a product of factors on matrix units.
func hasMatrices(t *testing.T, runner *proptest.Runner, factors string) bool {
	c := seededCase(t, narrowSource(narrowBuffers, matrixCases[0].statements, factors), []int{16, 16, 16}, []uint64{0})
	ran, err := runner.CheckWith(t.Context(), c, nil, compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(ran, func(v schedule.Variant) bool { return v.Kind.OnMatrixUnits() })
}

// skipWithoutMatrices is for a test that needs those. Few devices have them for bf16.
func skipWithoutMatrices(t *testing.T, runner *proptest.Runner, factors string) {
	if hasMatrices(t, runner, factors) {
		return
	} else if *needMatrices && factors != "bf16" {
		t.Fatalf("no product of %s ran on matrix units", factors)
	}
	t.Skipf("the device or glslang has no matrix units for %s", factors)
}

// A shader for matrix units has the device round its results, which must still go to the nearest even and keep subnormals.
// What reads them in the same kernel must see them rounded too.
func TestMatrixUnitsRoundToHalves(t *testing.T) {
	runner := newRunner(t)
	skipWithoutMatrices(t, runner, "f16")
	const statements = "s[i, j] = sum(a[i, k] * b[j, k] for k); cut[i, j] = select(s[i, j] < 100, (1 + f32(64 * i + j) / 4096) * f32(1 << j % 28) / 67108864, 0); c = cut"
	c := seededCase(t, narrowSource(narrowBuffers, statements, "f16"), []int{64, 64, 16}, []uint64{0})
	c.Tolerance = proptest.Tolerance{}
	ran, err := runner.CheckWith(t.Context(), c, nil, compile.Options{})
	if err != nil || !slices.ContainsFunc(ran, func(v schedule.Variant) bool { return v.Kind.OnMatrixUnits() }) {
		t.Errorf("got the error %v and the variants %v", err, ran)
	}
}

// TestMatrixUnits is TestEverySchedule for the schedules that need them.
func TestMatrixUnits(t *testing.T) {
	if !forcesAll() {
		t.Skip("it takes minutes, and runs with -schedules")
	}
	runner := newRunner(t)
	for factors, cases := range map[string]int{"f16": len(matrixCases), "bf16": len(matrixCases), "i8": len(matrixCases) - 2, "u8": 1} {
		t.Run(factors, func(t *testing.T) {
			skipWithoutMatrices(t, runner, factors)
			for _, test := range matrixCases[:cases] {
				for _, dims := range test.shapes {
					t.Run(fmt.Sprint(test.name, dims), func(t *testing.T) {
						t.Parallel()
						c := seededCase(t, narrowSource(narrowBuffers, test.statements, factors), dims[:], []uint64{18})
						if forceEach(t, runner, c, schedule.Kind.OnMatrixUnits) == 0 {
							t.Error("no kernel can run on matrix units")
						}
					})
				}
			}
		})
	}
}
