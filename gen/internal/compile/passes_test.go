package compile_test

import (
	"bytes"
	"cmp"
	"os/exec"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
)

// everyPass gives each optional pass something to do.
const everyPass = `
dims: {N: 1048576, Side: 512}
buffers:
  x: {type: f32, shape: [N], role: in}
  w: {type: f32, shape: [256, 8192], role: in}
  v: {type: f32, shape: [8192], role: in}
  start: {type: f32, shape: [8], role: in}
  y: {type: f32, shape: [N], role: out}
  z: {type: f32, shape: [N], role: out}
  a: {type: f32, shape: [256], role: out}
  b: {type: f32, shape: [8], role: out}
  c: {type: f32, shape: [16], role: out}
  plate: {type: f32, shape: [Side, Side], role: state, boundary: zero}
rules:
  shift: y[i] = x[i-1] if i > 0
  prefix: z[i] = sum(x[k] for k in i)
  weigh: a[i] = sum(w[i, k] * v[k] / sum(v) for k)
  begin: b = start
  turn: b[i] = b[7-i] * 2
  count: c[i] = f32(i)
  diffuse: plate[i, j] = plate[i-1, j] + plate[i, j+1]
programs:
  run: [shift, prefix, weigh, count]
  loops: [begin, {repeat: 3, steps: [turn]}, {repeat: 9, steps: [diffuse]}]
`

// twoChains has two large temps that need not be live together.
const twoChains = `
dims: {N: 1048576}
buffers:
  x: {type: f32, shape: [N], role: in}
  y: {type: f32, shape: [N], role: out}
  z: {type: f32, shape: [N], role: out}
rules:
  first: {fuse: false, do: p = x + 1}
  second: {fuse: false, do: q = x + 2}
  third: {fuse: false, do: y = p * 3}
  fourth: {fuse: false, do: z = q * 4}
`

func dump(t *testing.T, source string, options compile.Options, passes ...string) string {
	t.Helper()
	var text strings.Builder
	options.Dump, options.DumpTo = passes, &text
	mustBuild(t, source, options)
	return text.String()
}

func TestEveryPassCanBeDumped(t *testing.T) {
	all := dump(t, everyPass, compile.Options{Loops: true}, compile.AllPasses)
	for _, pass := range compile.Passes() {
		one := dump(t, everyPass, compile.Options{Loops: true}, pass.Name)
		heading, body, _ := strings.Cut(one, "\n")
		if !strings.HasPrefix(heading, "== run after "+pass.Name) || strings.HasPrefix(body, "==") || !strings.Contains(all, heading) {
			t.Errorf("the dump of %s starts with %.200q", pass.Name, one)
		}
	}
	// Only Vulkan takes several passes of a stencil at once.
	if !strings.Contains(all, "== loops after place, for the Go loops") || strings.Contains(all, "== run after place, for the Go loops") {
		t.Error("the Go loops should have steps of their own for the stencil, and only for that")
	}
}

const randomWalk = `
imports: [random]
buffers: {y: {type: f32, role: out}}
rules: {walk: "y = sum(random.normal(1, 0, k) for k in 100)"}
`

// largeTables has one that tiles of all pairs compute in place, and one that is too large to store.
const largeTables = `
dims: {N: 65536}
buffers:
  x: {type: f32, shape: [N, 32], role: in}
  nearest: {type: f32, shape: [N], role: out}
  mixed: {type: f32, shape: [N, 32], role: out}
rules:
  search: |
    apart[i, j] = sum(abs(x[i, k] - x[j, k]) for k)
    nearest[i] = min(apart[i, j] for j)
  attend: |
    score[i, j] = sum(x[i, k] * x[j, k] for k)
    mixed[i, k] = sum(score[i, j] * x[j, k] for j)
`

const runningTotal = `
buffers:
  x: {type: i32, shape: [100000], role: in}
  y: {type: i32, shape: [100000], role: out}
  all: {type: i32, role: out}
rules:
  add: |
    y[i] = sum(x[k] for k in i+1)
    all = sum(x)
`

// vibratingString has a stencil of a stencil, and a variable that hands its value down to another.
const vibratingString = `
buffers:
  u: {type: f32, shape: [100000], role: state, boundary: zero}
  before: {type: f32, shape: [100000], role: state}
  slope: {type: f32, shape: [100000], boundary: zero}
  weight: {type: f32, shape: [100000], role: in}
rules:
  step: |
    slope[i] = exp(sin(u[i+1] - u[i])) * weight[i]
    after[i] = 2 * u[i] - before[i] + sum(slope[i-k] for k in 9)
    before = u
    u = after
  damp: {fuse: false, do: u *= 0.9}
programs:
  run: [{repeat: 9, steps: [step, damp]}]
`

const quantisedRows = `
buffers:
  w: {type: q4_0, shape: [64, 64], role: in}
  y: {type: f32, shape: [64], role: out}
rules:
  add: y[i] = sum(w[i, k] for k)
`

// retrieval has an attention whose queries are rounded, and a search.
const retrieval = `
imports: [nn]
buffers:
  x: {type: f32, shape: [64, 32], role: in}
  corpus: {type: f16, shape: [100000, 32], role: in}
  mixed: {type: f32, shape: [64, 32], role: out}
  best: {type: f32, shape: [64, 2], role: out}
  at: {type: i32, shape: [64, 2], role: out}
rules:
  round: query = f16(x)
  attend: mixed = nn.attention(query, corpus, corpus)
  search: best, at = topk(nn.linear(query, corpus, 0), 2)
`

const twoLayers = `
imports: [nn]
buffers:
  x: {type: f16, shape: [64, 64], role: in}
  y: {type: f32, shape: [64, 64], role: out}
rules:
  apply: |
    hidden = f16(nn.gelu(nn.linear(x, x, 0)))
    y = nn.linear(hidden, x, 0)
`

const smallLayers = `
buffers:
  w: {type: f32, shape: [64, 64], role: in}
  y: {type: f32, shape: [64], role: state}
rules:
  apply: |
    hidden[i] = tanh(sum(w[i, k] * y[k] for k))
    y[i] += sum(w[i, k] * hidden[k] for k)
programs:
  run: [{repeat: 4, steps: [apply]}]
`

const raggedProduct = `
buffers:
  x: {type: f16, shape: [4096, 1001], role: in}
  y: {type: f32, shape: [4096, 4096], role: out}
rules:
  gram: y[i, j] = sum(x[i, k] * x[j, k] for k)
`

const biasedProduct = `
imports: [nn]
buffers:
  x: {type: f32, shape: [8, 8], role: in}
  b: {type: f32, shape: [8], role: in}
  g: {type: f32, shape: [8, 8], role: out}
rules:
  learn: g = grad(sum(tanh(nn.linear(x, x, b))), x)
`

func TestSwitchingAPassOffUndoesItsWork(t *testing.T) {
	for _, pass := range compile.Passes() {
		if !pass.Optional() {
			continue
		}
		spec := cmp.Or(map[string]string{
			"serialize": twoChains, "fours": randomWalk, "totals": runningTotal, "tables": largeTables, "slice": largeTables,
			"pipeline": vibratingString, "rotate": vibratingString, "blocks": quantisedRows,
			"factors": twoLayers, "online": retrieval, "search": retrieval, "chain": smallLayers, "pad": raggedProduct,
			"copies": biasedProduct,
		}[pass.Name], everyPass)
		// A program's text does not show the types of its values.
		shown := cmp.Or(map[string]string{"factors": "schedule"}[pass.Name], pass.Name)
		if dump(t, spec, compile.Options{Off: []string{pass.Name}}, shown) == dump(t, spec, compile.Options{}, shown) {
			t.Errorf("the pass %s changes nothing", pass.Name)
		}
	}
}

func TestOptionsNameRealPasses(t *testing.T) {
	for want, options := range map[string]compile.Options{
		`no pass "inlin"; did you mean inline?`: {Dump: []string{"inlin"}},
		`no pass "all"`:                         {Off: []string{"all"}},
		"can do without the pass slots":         {Off: []string{"slots"}},
	} {
		if err := options.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatDecidesKnowsNoKernelIR(t *testing.T) {
	const internal = "github.com/kiln/kiln/gen/internal/"
	for packages, forbidden := range map[string]string{
		"../mid/... ../target":                       internal + "back/",
		"../mid/flow ../mid/rewrite ../mid/analysis": internal + "target",
	} {
		imports, err := exec.Command("go", append([]string{"list", "-deps"}, strings.Fields(packages)...)...).Output()
		if err != nil || !bytes.Contains(imports, []byte(internal+"ir")) || bytes.Contains(imports, []byte(forbidden)) {
			t.Errorf("%s must not import %s; got %v and\n%s", packages, forbidden, err, imports)
		}
	}
}
