package goloops_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

const endlessHead = `
dims: {N: dynamic}
buffers:
  x: {type: f32, shape: [N], role: state, boundary: zero}
  keys: {type: i32, shape: [N], role: state}
  tile: {type: f32, shape: [16, 256], role: state}
  z: {type: f32, role: state}
funcs:
  spin(v): |
    for j in 2000000000 { for k in 2000000000 { v = v * 0.5 + 1 } }
    v
  search(v): |
    for j in 2000000000 { for k in 2000000000 while v < 9 { v = v * 0.5 + 1 } }
    v
rules:
  only: `

// endless has statements that take hours with a million for N, each in another kind of loop.
// The last two scatters can only take seconds, and set the last element of x at their end.
var endless = []string{
	"z = spin(z)",
	"x[i] = search(x[i])",
	"x[i] = sum(x[i] * x[k] for k)",
	"x[i] = sum(x[i] * x[k] for k in range(i - 100000, i + 100000))",
	"z = sum(x[i] * x[j] * x[k] for i, j, k)",
	"x[keys[i]] = spin(x[i])",
	"x[i + keys[j]] = 1 for i in N, j in 2000",
	"x[i + keys[j]] += 1 for i in N, j in 2000",
	"tile[i, j] = sum(x[k + i] * x[l + j] for k in N, l in N)",
	"z = sum(sum(x[k] * x[i] for k in range(keys[i], N)) for i)",
}

// A deadline ends each kernel. With -v the log has how late.
func TestDeadlineEndsAKernel(t *testing.T) {
	m := newModule(t)
	for _, statement := range endless {
		m.generate(t, must((&proptest.Case{Source: endlessHead + statement + "\n"}).Spec())(t), compile.Options{})
	}
	m.write(t, "main.go", must(os.ReadFile("testdata/deadline/main.go"))(t))
	m.write(t, "plans.go", fmt.Appendf(nil, "package main\nimport %q\nvar plans = []func() *plan.Plan{%s}\n", kilnPath+"/runtime/plan", strings.Join(m.plans, ", ")))
	output, err := m.command(t, "go", "run", ".").CombinedOutput()
	if lines := strings.Count(string(output), "\n"); err != nil || lines != len(endless) {
		t.Fatalf("%v after %d lines:\n%s", err, lines, output)
	}
	t.Logf("%s", output)
}
