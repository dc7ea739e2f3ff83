package work_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/runtime/plan"
)

func build(t *testing.T, source string) *compile.Unit {
	t.Helper()
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	result, err := compile.Spec(spec, compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Single
}

func TestEstimate(t *testing.T) {
	const (
		n, passes = 3000, 1e6
		head      = `
dims: {N: dynamic}
params: {passes: {type: i32}}
buffers:
  a: {type: f32, shape: [N, N], role: state}
  s: {type: f32, shape: [N, N], role: in, format: csr}
  x: {type: f32, shape: [N], role: state, boundary: zero}
  z: {type: f32, role: state}
funcs:
  spin(v, count): |
    for k in count { v = v * v + 0.25 }
    v
rules:
  only: `
	)
	for statement, points := range map[string]float64{
		"x[i] = x[i] * 2 + 1":                                       n,
		"a[i, j] = x[i] - max(a[i, k] for k)":                       n * n,
		"a[i, j] = sum(a[i, k] * a[k, j] for k)":                    n * n * n,
		"x[i] = sum(x[i] * x[k] for k in i)":                        n * n,
		"x[i] = sum(x[i] * x[k] for k in range(i - 20, i + 20))":    n * 40,
		"x[i] = sum(s[i, j] * x[j] for j)":                          n * 16,
		"x[i] = spin(x[i], passes)":                                 n * passes,
		"x[i] = spin(x[i], min(i32(x[i]), passes))":                 n * passes,
		"x[i] = sum(spin(x[i] + x[k], passes) for k)":               n * n * passes,
		"z = spin(z, passes)":                                       256 * passes,
		"x[i] = max(max(max(a[j, k] * a[l, i] for l) for k) for j)": n * n * n * n,
	} {
		p := build(t, head+statement+"\n").Plan
		env := &plan.Env{Dims: []int64{n, 5 * n}, Params: []int64{passes}, SubgroupSize: 32, MaxInvocations: 1024, MaxShared: 48 << 10}
		got := 0.0
		for _, kernel := range p.Kernels {
			got += float64(kernel.Operations.Eval(env))
		}
		if got < points || got > 24*points {
			t.Errorf("%s: got %g operations, want a few for each of %g points", statement, got, points)
		}
	}
}
