package distribute_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/distribute"
)

const head = "dims: {N: dynamic, M: dynamic}\ndistribute: N\n"

// The statements of a test start on this line of its spec.
const firstLine = 14

func split(t *testing.T, statements, program string) (*distribute.Result, error) {
	t.Helper()
	source := head + `buffers:
  A: {type: f32, shape: [N, N], role: in, format: csr}
  D: {type: f32, shape: [N, N], role: in}
  idx: {type: i32, shape: [N], role: in}
  x: {type: f32, shape: [N], role: state, boundary: wrap}
  y: {type: f32, shape: [N], role: state}
  g: {type: f32, shape: [M], role: state}
  s: {type: f32, role: state}
  t: {type: f32, role: state}
rules:
  r: |
    ` + strings.ReplaceAll(statements, "; ", "\n    ") + "\n"
	if program != "" {
		source += "programs: {run: [" + program + "]}\n"
	}
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return distribute.Split(spec)
}

// outline names each statement by its target, and each communication by its text.
func outline(steps []ir.Step) (parts []string) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			for _, stmt := range step.Stmts {
				parts = append(parts, stmt.Target.Name)
			}
		case *ir.Communicate:
			parts = append(parts, "<"+step.Text+">")
		case *ir.Loop:
			parts = slices.Concat(parts, []string{"{"}, outline(step.Steps), []string{"}"})
		}
	}
	return parts
}

func TestSteps(t *testing.T) {
	halo := func(text, during string) string {
		return fmt.Sprintf("<post the halo of %s> %s <complete the halo of %[1]s>", text, during)
	}
	const band = "x (rows: 1 before the block, 2 after, wrapped)"
	for _, test := range []struct{ name, statements, program, want string }{
		{"local work sends nothing", "y[i] = x[i] + sum(D[i, j] for j) + A[i, i]; y[0] = 1; s = sum(g)", "", "y y s"},
		{"inner rows run while the halo travels", "y[i] = x[i-1] + x[i+2]", "", "x.packed " + halo(band, "y") + " y y"},
		{"an update in place saves its rim", "x[i] = x[i-1] + x[i+2]", "", "x.packed " + halo(band, "x.rim x") + " x x"},
		{"ghosts serve until their buffer changes", "y[i] = x[i-1] + x[i+2]; y[i] += x[i+1]; x[i] = 0; y[i] += x[i-1] + x[i+2]", "",
			"x.packed " + halo(band, "y") + " y y y x x.packed2 " + halo(band, "y") + " y y"},
		{"ghosts that a loop cannot change travel before it", "y[i] += x[i-1] + x[i+2]", "{repeat: 9, steps: [r, {repeat: 2, steps: [r]}]}",
			"x.packed <post the halo of " + band + "> <complete the halo of " + band + "> { y { y } }"},
		{"a block's own columns run while the halo travels", "y[i] = sum(A[i, j] * x[j] for j)", "", "x.packed " + halo("x (the columns of A)", "y.inner") + " y"},
		{"independent reductions share a message", "s = sum(x); y = 2 * x; t = max(y); g[idx[i]] += 1", "",
			"s.part y t.part g.part g.part <all-reduce sum for s, max for t, accumulation into g> s t g"},
		{"dependent ones do not", "s = sum(x); t = sum(x - s)", "", "s.part <all-reduce sum for s> s t.part <all-reduce sum for t> t"},
		{"a condition joins the body's message", "s = sum(x); y = s * y", "{repeat: 9, until: 'max(x) < 1', steps: [r]}",
			"{ s.part until.part <all-reduce sum for s, max for the until condition> s y }"},
		{"while is tested before the loop and after each pass", "x = x / 2", "{repeat: 9, while: 'max(x) > 1', steps: [r]}",
			"while.part <all-reduce max for the while condition> while.holds { x while.part2 <all-reduce max for the while condition> while.holds }"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result, err := split(t, test.statements, test.program)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(outline(result.Spec.Programs[0].Steps), " "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAccessAcrossRanks(t *testing.T) {
	for statement, want := range map[string]string{
		"y[i] = x[N-1-i]":                  "x is read across ranks",
		"y[i] = x[idx[i]]":                 "x is read across ranks",
		"y[i] = x[i+M]":                    "x is read across ranks",
		"y[i] = x[2*i] for i in N":         "x is read across ranks",
		"y[i] = x[0]":                      "x is read across ranks",
		"y[j] = sum(A[i, j] * x[i] for i)": "runs down a column",
		"y[i] = sum(A[j, k] for j in stored(A, i) for k in stored(A, j))":    "A is read across ranks",
		"y[i] = max(f32(j - k) for j in stored(A, i) for k in stored(A, i))": "only one row of a square csr buffer",
		"x[i] = x[i-1] + y[i] for i in ordered(N)":                           "this recurrence runs along N",
		"g[k] = g[k-1] + sum(x[i] * g[k-1] for i) for k in ordered(1, M)":    "a message at each step",
		"y = sort(x)": "this sort runs along N",
		"top, at = topk(x, 2); s = top[0] + f32(at[0])": "this topk runs along N",
		"y = D[0]":                                    "one rank alone has its row 0",
		"u = reshape(D, N * N); s = u[0]":             "a reshape must keep N",
		"s = x[0]":                                    "s is replicated",
		"g[i] = x[i] for i in M":                      "g is replicated",
		"y[idx[i]] += 1":                              "idx is read across ranks",
		"y[i + i32(idx[i] > 0)] += 1":                 "idx is read across ranks",
		"y[i] = sum(x[k] for k in i)":                 "differs for each i",
		"y[i] = sum(D[i, j] * x[j] for j)":            "differs for each i",
		"y[j] = sum(D[i, j] for i)":                   "differs for each j",
		"y[i] = D[i, i] + sum(D[k, i] for k)":         "D is read across ranks",
		"s = sum(x[i] * x[N-1-i] for i)":              "x is read across ranks",
		"s = sum(x[i] for i in M)":                    "any distance outside N",
		"y[i] = sum(A[i, j] * x[j+1] for j)":          "x is read across ranks",
		"g[k] = sum(A[k, j] * x[j] for j) for k in M": "A is read across ranks",
	} {
		_, err := split(t, "t = 1; "+statement, "")
		var list diag.List
		if !errors.As(err, &list) || list[0].Pos.Line != firstLine+1 || !strings.Contains(list.Error(), want) {
			t.Errorf("%s: got %v, want %q on line %d", statement, err, want, firstLine+1)
		}
	}
}
