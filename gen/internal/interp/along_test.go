package interp_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// The fixtures of package proptest have more, with results from elsewhere.

func TestAlongAnIndex(t *testing.T) {
	for _, test := range []struct{ typ, stmts, want string }{
		{"f32", "y = x; y[i] = y[i-1] + x[i] for i in ordered(1, 4)", "3 4 7 9"},
		{"f32", "y = x; y[i] -= y[i+1] for i in reversed(3)", "3 0 1 2"},
		{"f32", "y = x; y[i] = y[i+1] for i in ordered(3)", "1 3 2 2"},
		{"f32", "y = x; y[i] = y[i-1] for i in ordered(1, 4) if x[i] != 3", "3 3 3 3"},
		{"f16", "y = 2048; y[i] = y[i-1] + 1 for i in ordered(1, 4)", "2048 2048 2048 2048"},
		{"f32", "y = sort(x)", "1 2 3 3"},
		{"i32", "y = argsort(x)", "1 3 0 2"},
		{"i32", "y = argsort(u32(at))", "0 3 2 1"},
		{"i32", "v, y = topk(x, 4); y += 10 * i32(v)", "30 32 23 11"},
		{"f32", "re, im = fft(x, 0); y = 10 * re + im", "90 1 30 -1"},
		{"f32", "re, im = ifft(x, 0); y = 40 * re + 4 * im", "90 -1 30 1"},
	} {
		source := fmt.Sprintf(header, "zero", test.typ, strings.ReplaceAll(test.stmts, "; ", "\n    "))
		if got, err := run(t.Context(), t, source, inputs); got != test.want {
			t.Errorf("%s = %s, %v; want %s", test.stmts, got, err, test.want)
		}
	}
}

func TestFaultsAlongAnIndex(t *testing.T) {
	for stmt, want := range map[string]plan.Fault{
		"y[i] = at[at[i]] for i in reversed(4)": plan.BadRead,
		"y = sort(1 / (at - 9))":                plan.DivideByZero,
	} {
		_, err := run(t.Context(), t, fmt.Sprintf(header, "zero", "i32", stmt), inputs)
		if got, ok := errors.AsType[*compute.FaultError](err); !ok || got.Fault != want || got.Rule != "main" {
			t.Errorf("%s: got %v, want the fault %v in main", stmt, err, want)
		}
	}
}

// Each of these would take minutes in quadratic time.
func TestLongRowsAreQuick(t *testing.T) {
	const source = `
dims: {N: 131072}
buffers:
  total: {type: i32, shape: [N], boundary: zero}
  y: {type: i32, shape: [3], role: out}
rules:
  main: |
    one[i] = 1 for i in N
    total[i] = total[i-1] + sum(one) - sum(one[k] for k in range(i, N)) - i + 1 for i in ordered(N)
    order = argsort(-total)
    re, im = fft(f32(one), 0)
    y[0] = total[N-1]
    y[1] = order[0]
    y[2] = i32(sum(abs(re) + abs(im)))
`
	if got, err := run(t.Context(), t, source, "{}"); got != "131072 131071 131072" {
		t.Errorf("got %s, %v; want 131072 131071 131072", got, err)
	}
}
