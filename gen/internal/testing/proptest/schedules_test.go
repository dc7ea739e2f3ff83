package proptest_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/plan"
)

// scheduleBuffers has those that a case may name.
const scheduleBuffers = `
  a: {type: f32, shape: [N, M], role: in}
  left: {type: f32, shape: [N, K], role: in}
  right: {type: f32, shape: [K, M], role: in}
  turned: {type: f32, shape: [M, N], role: in}
  key: {type: u8, shape: [N, M], role: in}
  few: {type: f32, shape: [3, M], role: in}
  edged: {type: f32, shape: [N, M], role: in, boundary: zero}
  halves: {type: f16, shape: [N, M], role: in}
  longer: {type: u8, shape: [N, M + 5], role: in}
  crossed: {type: i16, shape: [M, N], role: in}
  bytes: {type: u8, shape: [N, M], role: out}
  shorts: {type: i16, shape: [N, M], role: state}
  y: {type: f32, shape: [N], role: out}
  at: {type: i32, shape: [N], role: out}
  z: {type: f32, shape: [M], role: out}
  c: {type: f32, shape: [N, M], role: out}
  places: {type: i32, shape: [N, M], role: out}
  triples: {type: f32, shape: [N, 3], role: out}
  bins: {type: f32, shape: [K], role: out}
  tallies: {type: i32, shape: [K], role: out}
  sums: {type: f64, shape: [2, 6], role: out}
  shares: {type: f32, shape: [2, 6], role: out}
  totals: {type: f64, shape: [K], role: out}
  table: {type: f32, shape: [K, M], role: out}
  flat: {type: f32, shape: [M], role: in}
  found: {type: bool, shape: [N], role: out}
  most: {type: i64, shape: [8], role: out}
  counts: {type: i32, shape: [8], role: out}
  signal: {type: f32, shape: [N, 360], role: in}
  spectrum: {type: f32, shape: [N, 360], role: out}
  brief: {type: f64, shape: [N, 28], role: in}
  phases: {type: f64, shape: [N, 28], role: out}
  best: {type: f32, shape: [N, 5], role: out}
  winners: {type: i32, shape: [N, 5], role: out}
  clamped: {type: f32, shape: [N, M], role: state, boundary: clamp}
  mirrored: {type: f32, shape: [N, M], role: state, boundary: mirror}
  wrapped: {type: f32, shape: [N, M], role: state, boundary: wrap}
  bare: {type: f32, shape: [N, M], role: state}
  solid: {type: f32, shape: [K, N, M], role: state, boundary: zero}
  past: {type: f32, shape: [K, N, M], role: state, boundary: mirror}
  pixels: {type: u8, shape: [N, M, 3], role: in, boundary: clamp}
  blurred: {type: i32, shape: [N, M, 3], boundary: mirror}
  picture: {type: u8, shape: [N, M, 3], role: out}
  lattice: {type: f32, shape: [3, N, M], role: state, boundary: wrap}
  soft: {type: f32, shape: [N, M], boundary: mirror}
  walled: {type: f32, shape: [N, M], role: state, boundary: zero}
`

// A shape is the dims N, M and K.
type shape [3]int

var (
	aligned, odd = shape{36, 72, 20}, shape{37, 71, 19}
	// These have whole tiles, and tiles of a stencil that are away from its edges.
	largeAligned, largeOdd = shape{196, 260, 36}, shape{195, 259, 35}
	// These have rows that start at every place in a run, and rows that are all ends.
	ragged = []shape{odd, {9, 3, 1}, {6, 5, 1}}
)

var scheduleCases = []struct {
	name, statements string
	shapes           []shape
	repeats          bool
}{
	{name: "map", statements: "c[i, j] = edged[i-1, j] + edged[i, j+1]", shapes: []shape{aligned, odd}},
	{name: "totals", statements: "y[0] = sum(a); at[0] = argmax(a[i / M, i % M] for i in N * M)", shapes: []shape{largeOdd}},
	{name: "tally", statements: "counts[0] += 1 for i, j if key[i, j] > 9; counts[1] += 1 for i, j if key[i, j] < 3; " +
		"counts[2] += i32(key[i, j] == 7) for i, j; counts[3] += 1 for i, j if key[i, j] & 1 == 0; " +
		"counts[4] += 1 for i, j if key[i, j] & 2 == 0; counts[5] += 1 for i, j if key[i, j] & 12 == 4", shapes: []shape{largeOdd}},
	{name: "rows", statements: "y[i] = sum(a[i, k] for k); at[i] = argmin(a[i, k] for k)", shapes: []shape{aligned, {5, 1031, 1}}},
	{name: "jammed rows", statements: "triples[i, v] = sum(a[i, k] * few[v, k] for k)", shapes: []shape{odd}},
	{name: "softmax", statements: "e[i, j] = exp(a[i, j] - max(a[i, k] for k)); c[i, j] = e[i, j] / sum(e[i, k] for k)", shapes: []shape{{9, 1100, 1}, odd}},
	{name: "columns", statements: "z[j] = sum(a[k, j] for k) + f32(argmax(a[k, j] for k))", shapes: []shape{aligned, odd}},
	{name: "columns in chunks", statements: "z[j] = sum(halves[k, j] for k if key[k, 0] > 9) + f32(argmax(a[k, j] for k))", shapes: []shape{{1031, 9, 1}}},
	{name: "window", statements: "c[i, j] = sum(edged[i, j+k] * f32(k) for k in 33)", shapes: []shape{aligned, odd}},
	{name: "jammed window", statements: "triples[i, v] = sum(edged[i+k, 0] * f32(k + v) for k in 300)", shapes: []shape{odd}},
	{name: "segments", statements: "y[i] = sum(edged[i, k] for k in i32(key[i, 0]) * i % 70)", shapes: []shape{odd}},
	{name: "product", statements: "c[i, j] = sum(left[i, k] * right[k, j] for k) + a[i, j]", shapes: []shape{largeAligned, largeOdd}},
	{name: "least sum", statements: "c[i, j] = min(left[i, k] + right[k, j] for k)", shapes: []shape{odd}},
	{name: "triangular product", statements: "c[i, j] = sum(edged[i, k] * edged[k, j] for k in i + 1) + sum(left[i, k] * right[k, j] for k if k >= j - 40)", shapes: []shape{largeOdd}},
	{name: "counted product", statements: "c[i, j] = sum(left[i, k] * right[k, j] for k) for i in 2 * passes", shapes: []shape{odd}},
	{name: "long product", statements: "c[i, j] = sum(left[i, k] * right[k, j] for k) / 99", shapes: []shape{{24, 28, 2100}, {25, 27, 2101}}},
	{name: "small product", statements: "c[i, j] = sum(left[i, k] * right[k, j] for k)", shapes: []shape{{17, 18, 99}}},
	{name: "forces", statements: "d[i, j, v] = few[v, j] - left[i, v] for v in 3; w[i, j] = rsqrt(sum(d[i, j, v] * d[i, j, v] for v) + 1); " +
		"triples[i, v] = sum(w[i, j] * d[i, j, v] for j if j != i)", shapes: []shape{aligned, {150, 1031, 3}}},
	{name: "nearest", statements: "d[i, j] = sum(abs(round(left[i, k]) - round(right[k, j])) for k); at[i] = argmin(d[i, j] for j); " +
		"y[i] = min(d[i, j] for j if j >= i / 2)", shapes: []shape{aligned, largeOdd, {130, 70, 51}}},
	{name: "mixture", statements: "d[i, j] = a[j, 0] - sum(abs(left[i, k] - left[j, k]) for k in 3); top[i] = max(d[i, j] for j); " +
		"y[i] = top[i] + log(sum(exp(d[i, j] - top[i]) for j))", shapes: []shape{{70, 1, 3}}},
	{name: "energy", statements: "y[0] = sum(abs(left[i, 0] - left[j, 0]) * f32(key[j, 0] > 9) for i in N, j in range(i + 1, N))", shapes: []shape{{301, 1, 1}}},
	{name: "slices", statements: "s[i, j] = sum(left[i, k] * left[j, k] for k) / 9; y[i] = max(s[i, j] for j if j <= i); " +
		"c[i, m] = sum(exp(s[i, j] - y[i]) * a[j, m] for j if j <= i); z[m] = sum(c[i, m] for i)", shapes: []shape{{67, 18, 19}}},
	{name: "transpose", statements: "c[i, j] = turned[j, i] + a[i, j]", shapes: []shape{aligned, odd}},
	{name: "peeled map", statements: "bytes[i, j] = longer[i, j+5] - longer[i, j] + key[i * 7 % N, M-1-j] + i32(100 * halves[N-1-i, j] + few[1, j]) for j in M; y[0] = sum(a)", shapes: ragged},
	{name: "peeled part", statements: "shorts[i, j+1] += longer[i, j] for j in M-1", shapes: ragged},
	{name: "peeled rows", statements: "y[i] = sum(halves[i, k] * few[0, k] + f32(longer[i, k+1]) for k in M); at[i] = argmin(key[i, k] for k)", shapes: ragged},
	{name: "peeled resident rows", statements: "shorts[i, j] = shorts[i, j] - max(shorts[i, k] + key[i, k] for k) + longer[i, j] for j in M", shapes: append(ragged, shape{3, 1029, 1})},
	{name: "overlapped columns", statements: "z[j] = sum(halves[k, j] * a[k, 0] + f32(key[k, j]) for k)", shapes: ragged},
	{name: "peeled transpose", statements: "bytes[i, j] = crossed[j, i] + longer[i, j+2] + i32(9 * turned[j, i]) for j in M", shapes: append(ragged, largeOdd)},
	{name: "transpose in lines", statements: "c[i, j] = turned[j, i] + a[i, j]", shapes: []shape{largeOdd, {68, 131, 1}, {67, 132, 1}}},
	{name: "scan", statements: "c[i, j] = sum(a[i, k] for k in j + 1); places[i, j] = argmax(a[i, k] for k in j)", shapes: []shape{{2, 1100, 1}}},
	{name: "scan of columns", statements: "c[i, j] = sum(a[k, j] for k in i); places[i, j] = argmin(a[k, j] for k in range(i, N))", shapes: []shape{{70, 9, 1}}},
	{name: "affine", statements: "walled[i, j] = a[i, j] / 4 * walled[i, j-1] + edged[i, j] for j in ordered(M); y[0] = sum(walled)", shapes: []shape{{2, 1100, 1}, odd}},
	{name: "affine backward", statements: "walled[i, j] = select(key[i, j] < 3, 0, walled[i, j+1] / 2) + a[i, j] for j in reversed(M)", shapes: []shape{{2, 1101, 1}}},
	{name: "affine in chunks", statements: "walled[0, j] = walled[0, j+1] / 2 + a[0, j] for j in reversed(M)", shapes: []shape{{1, 3301, 1}}},
	{name: "affine down columns", statements: "walled[i, j] += walled[i-1, j] / 2 for i in ordered(N)", shapes: []shape{{70, 9, 1}}},
	{name: "second order", statements: "walled[i, j] = tanh(walled[i, j-1] / 2 - walled[i, j-2] / 4 + a[i, j]) for j in ordered(M)", shapes: []shape{aligned, odd}},
	{name: "echo", statements: "wrapped[i, j] += wrapped[i, j+11] / 2 for j in reversed(M)", shapes: []shape{odd}},
	{name: "short sort", statements: "phases = sort(brief) + f64(argsort(brief))", shapes: []shape{odd}},
	{name: "long sort", statements: "places = argsort(u16(a * 300)); c = f32(sort(u16(a * 300)))", shapes: []shape{{2, 3301, 1}}},
	{name: "topk", statements: "best, winners = topk(f32(key & 31), 5)", shapes: []shape{{9, 3, 1}, {2, 3301, 1}}},
	{name: "search of a product", statements: "s[i, j] = sum(round(left[i, k]) * round(right[k, j]) for k); best, winners = topk(s, 5)", shapes: []shape{{17, 5203, 3}, {17, 3, 5}}},
	{name: "fft", statements: "re, im = fft(brief, 1); phases = re - im; triples[i, k] = f32(re[i, k]) for k in 3", shapes: []shape{odd}},
	{name: "fft in passes", statements: "re, im = ifft(signal, signal * signal); spectrum = re - im", shapes: []shape{{3, 1, 1}}},
	{name: "float scatter", statements: "bins[i32(key[i, j]) % K] += a[i, j]", shapes: []shape{odd}},
	{name: "integer scatter", statements: "tallies[i32(key[i, j]) % K] += 1", shapes: []shape{odd}},
	{name: "wide scatter", statements: "most[key[i, j] & 7] max= i64(i * j)", shapes: []shape{odd}},
	{name: "groups", statements: "shares[0, key[i, j] % 6] += a[i, j] if a[i, j] > 0.1; shares[1, key[i, j] % 6] += 1.5; counts[key[i, j] & 7] += 1", shapes: []shape{largeOdd}},
	{name: "wide groups", statements: "sums[0, key[i, j] % 6] += f64(a[i, j]); sums[1, key[i, j] % 5] -= 2; most[key[i, j] & 7] += i64(i) << 30", shapes: []shape{{100, 131, 1}}},
	{name: "sums of groups", statements: "shares[0, g] = sum(a[i, j] for i, j if key[i, j] % 6 == g); counts[g] = count(key[i, j] & 7 == g for i, j)", shapes: []shape{largeOdd}},
	{name: "columns of groups", statements: "shares[k, key[i, j] % 6] += a[i, j] * f32(k + 1) for i, j, k", shapes: []shape{odd}},
	{name: "wide bins", statements: "totals[(i32(key[i, j]) * 17) % K] += f64(a[i, j])", shapes: []shape{{37, 71, 300}}},
	{name: "scattered rows", statements: "table[i32(key[i, 0]) % 3 * (K - 1) / 2, j] += a[i, j] * f32(key[i, j])", shapes: []shape{{195, 33, 140}}},
	{name: "filter", statements: "place[j] = count(flat[k] > 0.3 for k in j) for j in M; z[place[j]] = flat[j] if flat[j] > 0.3; " +
		"c[0, place[j]] = a[1, j] if flat[j] > 0.3 && place[j] % 9 > 0; at[0] = count(flat > 0.3)", shapes: []shape{{2, 20011, 1}, odd}},
	{name: "filtered rows", statements: "place[i, j] = count(key[i, k] & 1 == 0 for k in j + 1) for j in M; " +
		"places[i, place[i, j] - 1] = j if key[i, j] & 1 == 0; c[i, j] = f32(place[i, j])", shapes: []shape{{3, 4500, 1}}},
	{name: "guarded rows", statements: "y[i] = select(i <= passes, sum(a[i, k] for k), -1); at[i] = argmax(a[i, k] for k) if key[i, 0] & 1 == 0", shapes: []shape{aligned, odd}},
	{name: "cut short", statements: "y[i] = sum(a[i, k] for k if k <= i32(key[i, 0])); z[j] = max(a[k, j] for k if k < passes)", shapes: []shape{largeAligned, largeOdd}},
	{name: "search", statements: "found[i] = any(key[i, k] < 3 for k) != all(a[i, k] > 0.1 for k in i32(key[i, 0]) % M); at[0] = i32(any(key == 5))", shapes: []shape{largeAligned, largeOdd}},
	{name: "clamped stencil", statements: "clamped[i, j] = (clamped[i-1, j] + clamped[i+1, j+1] + clamped[i, j-1]) / 3", shapes: []shape{largeAligned, odd}, repeats: true},
	{name: "mirrored stencil", statements: "mirrored[i, j] = (mirrored[i-2, j+1] + mirrored[i+1, j-2]) / 2", shapes: []shape{aligned, largeOdd}, repeats: true},
	{name: "wrapped stencil", statements: "wrapped[i, j] = (wrapped[i+1, j] + wrapped[i, j-1]) / 2", shapes: []shape{aligned, odd}, repeats: true},
	{name: "two fields", statements: "old = walled; walled[i, j] = clamped[i, j+1] - walled[i-1, j] / 2; clamped[i, j] = old[i, j] / 2", shapes: []shape{odd}, repeats: true},
	{name: "edges by hand", statements: "bare[i, j] = (bare[(i+N-1) % N, j] + bare[(i+1) % N, max(j-2, 0)] + bare[mod(i-3, N), min(j+1, M-1)]) / 3", shapes: []shape{odd, {1, 2, 1}, {2, 1, 1}}, repeats: true},
	{name: "walls", statements: "walled[i, j] = (walled[i-1, j] + walled[i+1, j] + walled[i, j-1] + walled[i, j+1]) / 4; walled[0, j] = walled[1, j]; " +
		"walled[i, M-1] = 2 * walled[i, M-2] - walled[i, M-3]; walled[N-1, 1] += 0.5", shapes: []shape{odd, {2, 3, 1}}, repeats: true},
	{name: "inland", statements: "soft[i, j] = sum(edged[i+s-1, j+t-1] for s in 3, t in 3) for i in N, j in M; " +
		"c[i, j] = soft[i+1, j-1] + soft[i-1, j+2] + soft[i, j] + soft[i, j-2] + wrapped[i+1, j-2]", shapes: []shape{{211, 1531, 1}}},
	{name: "line", statements: "run[j] = sum(edged[0, j+k-4] for k in 9) for j in M; z[j] = sum(run[mod(j+k-3, M)] for k in 7) for j in M", shapes: []shape{{1, 301, 1}}},
	{name: "numbered passes", statements: "walled[i, j] = walled[i, j-1] / 2 + walled[i+1, j] / 4 + f32(pass)", shapes: []shape{{9, 1031, 1}}, repeats: true},
	{name: "lattice", statements: "g[q, i, j] = lattice[q, i+1-q, j+q-1] for q in 3, i in N, j in M; lattice[q, i, j] = (g[q, i, j] + sum(g[p, i, j] for p)) / 4", shapes: []shape{aligned, odd}, repeats: true},
	{name: "blur", statements: "blurred[i, j, v] = sum(i32(pixels[i, j+k-2, v]) for k in 5) for i in N, j in M; " +
		"picture[i, j, v] = sum(blurred[i+k-2, j, v] for k in 5) / 25 for i in N; y[0] = f32(sum(blurred))", shapes: []shape{aligned, odd, {3, 601, 1}}},
	{name: "solid", statements: "solid[k, i, j] = (solid[k-1, i, j] + solid[k, i+1, j] + solid[k+1, i-1, j+1] + solid[k, i, j-1]) / 4", shapes: []shape{aligned, odd}, repeats: true},
	{name: "wave", statements: "after[k, i, j] = sum(solid[k+t-3, i, j] + solid[k, i+t-3, j] + solid[k, i, j+t-3] for t in 7) / 25 - past[k, i, j] / 9; " +
		"past = solid; solid = after; y[0] += sum(after) / 999", shapes: []shape{aligned, odd}, repeats: true},
	{name: "few long rows", statements: "y[i] = sum(a[i, k] for k); c[i, j] = a[i, j] / y[i]; places[i, j] = count(key[i, k] > 99 for k in j)", shapes: []shape{{3, 1301, 1}}},
}

// scheduleCase returns statements on seeded data, with the reference's results.
func scheduleCase(t *testing.T, statements string, repeats bool, dims shape) *proptest.Case {
	source := dynamicSource(scheduleBuffers, statements)
	if repeats {
		source += "programs: {run: [{repeat: passes, as: pass, steps: [main]}]}\n"
	}
	return seededCase(t, source, dims[:], []uint64{18})
}

// dynamicSource returns the spec of some statements, with those of the buffers that they name.
func dynamicSource(buffers, statements string) string {
	source, words := "dims: {N: dynamic, M: dynamic, K: dynamic}\nparams: {passes: i32}\nbuffers:\n", regexp.MustCompile(`\w+`).FindAllString(statements, -1)
	for line := range strings.Lines(buffers) {
		if name, _, _ := strings.Cut(strings.TrimSpace(line), ":"); slices.Contains(words, name) {
			source += line
		}
	}
	return source + mainRule(statements)
}

// mainRule returns the section rules for statements that semicolons separate.
func mainRule(statements string) string {
	return "rules:\n  main: |\n    " + strings.ReplaceAll(statements, "; ", "\n    ") + "\n"
}

// seededCase returns a spec on seeded data, with the reference's results.
func seededCase(t *testing.T, source string, dims []int, params []uint64) *proptest.Case {
	c := &proptest.Case{
		Source: source, Programs: []string{"run"}, Unordered: true, Inexact: map[string]bool{},
		Inputs:    tensor.Inputs{Dims: dims, Params: params, Buffers: map[string]*tensor.Tensor{}},
		Tolerance: proptest.Tolerance{Relative: 1e-4, Absolute: 1e-4},
	}
	spec, err := c.Spec()
	if err != nil {
		t.Fatal(err)
	}
	data := sample.NewSource(sample.Ranges[0])
	for _, b := range spec.Buffers {
		if b.Role == plan.In || b.Role == plan.State {
			extents := interp.Shape(b, interp.BindDims(spec, dims))
			c.Inputs.Buffers[b.Name] = &tensor.Tensor{Type: b.Type, Shape: extents, Data: data.Array(b.Type, tensor.Count(extents))}
		}
		c.Inexact[b.Name] = true
	}
	if c.Want, err = c.Reference(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}

// TestEverySchedule forces each kind of schedule on each kernel that can take it, and with -long each candidate.
func TestEverySchedule(t *testing.T) {
	if !forcesAll() {
		t.Skip("it takes minutes, and runs with -schedules")
	}
	runner := newRunner(t)
	t.Run("all", func(t *testing.T) {
		for _, test := range scheduleCases {
			for _, dims := range test.shapes {
				t.Run(fmt.Sprint(test.name, dims), func(t *testing.T) {
					t.Parallel()
					forceEach(t, runner, scheduleCase(t, test.statements, test.repeats, dims), onAnyDevice)
				})
			}
		}
	})
	wanted := []string{
		"map4", "sweep4", "columns4", "rows4", "resident4", "large4", "march4", "private_cas", schedule.SerialName,
		"tally", "copies", "drains", "spills", "coalesces", "cache", "filtered scan", "guards first", "unrolled map", "jammed rows", "jammed columns", "scan of columns", "scan in chunks", "scan of tuples",
		"map_peeled", "rows_peeled", "resident_peeled", "streamed_peeled", "columns_peeled", "transpose_peeled",
		"march_portable", "march in time", "march of stages", "march in three dimensions", "march with patches", "march of components", "march inland", "gathered stores",
		"affine4", "sequence4", "affine_portable", "radix_portable", "selection_portable", "stockham_portable", "rows in chunks",
	}
	for kind := range schedule.KindPortable + 1 {
		// TestAttention and TestDecoders have their own kinds.
		if onAnyDevice(kind) && kind != schedule.KindStaged && !attends(schedule.Variant{Choice: schedule.Choice{Kind: kind}}) {
			wanted = append(wanted, kind.String())
		}
	}
	ran := runner.Ran.Counts()
	if missing := slices.DeleteFunc(wanted, func(label string) bool { return ran[label] > 0 }); len(missing) > 0 && !filtered() {
		t.Errorf("these never ran: %q; these did: %v", missing, ran)
	}
}

var allSchedules = flag.Bool("schedules", false, "force each kind of schedule on each kernel of the listed cases")

func forcesAll() bool { return *allSchedules || *long }

// filtered reports whether -run picks among subtests.
func filtered() bool { return strings.Contains(flag.Lookup("test.run").Value.String(), "/") }

func onAnyDevice(kind schedule.Kind) bool { return !kind.OnMatrixUnits() }

// forceEach runs c with each schedule of the wanted kinds, and returns how many there were.
func forceEach(t *testing.T, runner *proptest.Runner, c *proptest.Case, wanted func(schedule.Kind) bool) (count int) {
	// Round n gives each kernel its n'th choice, if it has that many.
	for n, more := 0, true; more; n++ {
		more = false
		var forced []schedule.Choice
		options := compile.Options{GPU: proptest.ToyGPU(), Prefer: func(k compile.Kernel) []compile.Preference {
			choices := slices.DeleteFunc(k.Candidates(), func(choice schedule.Choice) bool {
				return !wanted(choice.Kind) || !k.HasPoints(c.GivenEnv()) || !k.Suits(choice, c.GivenEnv()) || !*long && choice.String() != choice.Stem()
			})
			if more = more || n+1 < len(choices); n >= len(choices) {
				return nil
			}
			forced = append(forced, choices[n])
			return []compile.Preference{{Choice: choices[n]}}
		}}
		ran, err := runner.CheckWith(t.Context(), c, nil, options)
		if err != nil {
			t.Errorf("%v: %v", forced, err)
			continue
		}
		count += len(forced)
		for _, choice := range forced {
			// Not every device adds floats atomically.
			optional := regexp.MustCompile(`(bins|shares|sums|totals|table)\[`).MatchString(c.Source) && choice.Atomics != schedule.Nowhere
			// Nor do all matrix units reach their elements.
			optional = optional || choice.Kind == schedule.KindFragmentAttention && !*needMatrices
			if !optional && !slices.ContainsFunc(ran, func(v schedule.Variant) bool { return v.Choice == choice }) {
				t.Errorf("%s was forced and did not run", choice)
			}
		}
	}
	return count
}
