package interp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// run returns the elements of the buffer y after running a spec on JSON inputs.
func run(ctx context.Context, t *testing.T, source, inputs string) (string, error) {
	t.Helper()
	spec, err := check.Load("test.yaml", []byte(source))
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	loader := datafile.NewLoader(spec)
	if err := loader.JSON([]byte(inputs)); err != nil {
		t.Fatal(err)
	}
	in, err := loader.Inputs()
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := interp.Run(ctx, spec, "run", in)
	if err != nil {
		return "", err
	}
	y := outputs.Get("y")
	elements := make([]string, y.Len())
	for i := range elements {
		elements[i] = strings.Trim(string(datafile.AppendScalar(nil, y.Type, y.At(i))), `"`)
	}
	return strings.Join(elements, " "), nil
}

func TestOperations(t *testing.T) {
	for _, test := range []struct{ typ, a, b, result, expr, want string }{
		{"i32", "2147483647", "2", "i32", "a * b + a", "2147483645"},
		{"i32", "-2147483648", "-1", "i32", "a / b + abs(a) + a % b", "0"},
		{"i32", "-7", "3", "i32", "100 * (a / b) + 10 * (a % b) + mod(a, b)", "-208"},
		{"u32", "4294967295", "2", "u32", "a / b + mod(a, b) + sign(a)", "2147483649"},
		{"u64", "18446744073709551615", "1", "bool", "a > b && max(a, b) == a", "true"},
		{"i32", "-8", "32", "i32", "(a >> b) + (a << b)", "-1"},
		{"i64", "1", "40", "i64", "a << b", "1099511627776"},
		{"i32", "3", "-1", "i32", "rotl(a, b)", "-2147483647"},
		{"u64", "9223372036854775809", "65", "u64", "rotl(a, b)", "3"},
		{"i32", "-2", "1073741825", "i32", "mulhi(a, b)", "-1"},
		{"u32", "4294967295", "4294967295", "u32", "mulhi(a, b)", "4294967294"},
		{"i64", "-4611686018427387904", "-8", "i64", "mulhi(a, b)", "2"},
		{"i32", "0", "-16", "i32", "clz(a) * 1000000 + ctz(a) * 10000 + popcount(b) * 100 + ctz(b)", "32322804"},
		{"i32", "-1", "0", "u64", "u64(a)", "18446744073709551615"},
		{"i32", "300", "200", "i32", "u8(a) * 1000 + i8(b)", "43944"},
		{"f32", "300", "-200", "i32", "u8(a) * 1000 + i8(b) + u8(b)", "254872"},
		{"f64", "1e30", `"NaN"`, "u64", "u64(a) - u64(b)", "18446744073709551615"},
		{"f64", "-1e30", "0", "i64", "i64(a)", "-9223372036854775808"},
		{"i64", "1152921573326323713", "0", "f32", "f32(a)", "1.1529216420458004e+18"},
		{"f64", "2049.0000001", "0", "f32", "f16(a)", "2050"},
		{"f32", "16777216", "1", "f32", "a + b + b", "16777216"},
		{"f32", "4097", "-16785408", "f32", "a * a + b", "0"},
		{"f32", "4097", "-16785408", "f32", "fma(a, a, b)", "1"},
		{"f32", "4097", "1e-30", "f32", "fma(a, a, b)", "16785410"},
		{"f32", "2.5", "-3.5", "f32", "round(a) * 10 + round(b)", "16"},
		{"f32", "-5.5", "2", "f32", "mod(a, b) * 10 + sign(a)", "4"},
		{"f32", `"NaN"`, `"-Inf"`, "f32", "min(a, b)", "NaN"},
		{"f32", `"NaN"`, "0", "bool", "a != a && !(a <= b) && !(a > b)", "true"},
		{"f32", "1", "0", "u32", "bits(a)", "1065353216"},
	} {
		source := fmt.Sprintf("params: {a: %s, b: %[1]s}\nbuffers:\n  y: {type: %s, role: out}\nrules:\n  main: y = %s\n", test.typ, test.result, test.expr)
		if got, err := run(t.Context(), t, source, fmt.Sprintf(`{"a": %s, "b": %s}`, test.a, test.b)); got != test.want {
			t.Errorf("%s with %s %s and %s = %s, %v; want %s", test.expr, test.typ, test.a, test.b, got, err, test.want)
		}
	}
}

const (
	header = `
buffers:
  x: {type: f32, shape: [4], role: in, boundary: %s}
  at: {type: i32, shape: [4], role: in}
  A: {type: f32, shape: [4, 4], role: in, format: csr}
  y: {type: %s, shape: [4], role: out}
rules:
  main: |
    %s
`
	// A is [[0 3 0 1] [0 5 0 0] [0 0 0 0] [2 0 0 0]].
	inputs = `{"x": {"shape": [4], "data": [3, 1, 3, 2]}, "at": {"shape": [4], "data": [1, -3, 9, 1]},
		"A": {"shape": [4, 4], "ptr": [0, 3, 5, 5, 6], "col": [1, 3, 1, 1, 1, 0], "data": [1, 1, 2, 2, 3, 2]}}`
)

func TestStatements(t *testing.T) {
	for _, test := range []struct{ boundary, typ, stmts, want string }{
		{"clamp", "f32", "y[i] = x[at[i]]", "1 3 2 1"},
		{"wrap", "f32", "y[i] = x[i - 9]", "2 3 1 3"},
		{"wrap", "f32", "y[i] = x[u64(i - 3)]", "1 3 2 3"},
		{"mirror", "f32", "y[i] = x[3 * i - 4]", "3 1 3 1"},
		{"7", "f32", "y[i] = x[at[i]]", "1 7 7 1"},
		{"zero", "f32", "y = x; y[i] += y[3 - i]", "5 4 4 5"},
		{"zero", "f32", "y[0] -= x[i] for i in 4", "-9 0 0 0"},
		{"zero", "f16", "y[0] = 2048; y[0] += 1 for i in 2", "2050 0 0 0"},
		{"zero", "u8", "y[i] = 250; y[i] max= 300", "44 44 44 44"},
		{"zero", "f32", "y[i] = sum(x[k] for k in i)", "0 3 4 7"},
		{"zero", "f32", "y[i] = mean(x[k] for k in range(i + 1, 4))", "2 2.5 2 NaN"},
		{"zero", "i32", "y[i] = argmax(x[k] for k in range(i, 4))", "0 2 2 3"},
		{"zero", "i32", "y[i] = argmin(x[k] for k in i if k != 1)", "-1 0 0 0"},
		{"zero", "i32", "y[i] = min(at[k] for k in i)", "2147483647 1 -3 -3"},
		{"zero", "f32", "y[i] = prod(x[k] for k in range(i / 2 * 2, i + 1))", "3 3 3 6"},
		{"zero", "f32", "y[i] = sum(x[k] * f32(i) for k in i)", "0 3 8 21"},
		{"zero", "f32", "y[i] = sum(x[j] * sum(x[k] * x[j] for k) for j) + x[i]", "210 208 210 209"},
		{"zero", "f32", "y[i] = sum(x[k] * x[l] for k in 4, l in range(k, i))", "0 9 13 34"},
		{"zero", "f32", "y[i] = sum(A[i, j] * x[j] for j) + 100 * A[i, i]", "5 505 0 6"},
		{"zero", "f32", "y[i] = sum(A[i, j] / (x[j] - 3) for j)", "-2.5 -2.5 0 +Inf"},
		{"zero", "f32", "y[i] = sum(A[i, j] for j in i)", "0 0 0 2"},
		{"zero", "i32", "y[i] = select(at[i] == 1, at[at[i]], 0) if i == 0 || 6 / (i * i) >= 0", "-3 0 0 -3"},
	} {
		source := fmt.Sprintf(header, test.boundary, test.typ, strings.ReplaceAll(test.stmts, "; ", "\n    "))
		if got, err := run(t.Context(), t, source, inputs); got != test.want {
			t.Errorf("%s = %s, %v; want %s", test.stmts, got, err, test.want)
		}
	}
}

func TestFaults(t *testing.T) {
	for stmt, want := range map[string]compute.FaultError{
		"y[i] = at[at[i]]":        {Fault: plan.BadRead, Rule: "main", Buffer: "at"},
		"y[at[i]] += 1":           {Fault: plan.BadWrite, Rule: "main", Buffer: "y"},
		"y[i] = 1 % (at[i] - 9)":  {Fault: plan.DivideByZero, Rule: "main", Buffer: "y"},
		"y[i] = at[u32(at[i])]":   {Fault: plan.BadRead, Rule: "main", Buffer: "at"},
		"y[i] = 1 if at[at[i]]>0": {Fault: plan.BadRead, Rule: "main", Buffer: "at"},
	} {
		_, err := run(t.Context(), t, fmt.Sprintf(header, "zero", "i32", stmt), inputs)
		if got, ok := errors.AsType[*compute.FaultError](err); !ok || *got != want {
			t.Errorf("%s: got %v, want %v", stmt, err, &want)
		}
	}
}

func TestLoops(t *testing.T) {
	const source = `
buffers:
  y: {type: i32, role: out}
rules:
  digit: y = 10 * y + p + 1
programs:
  run: [%s]
`
	for steps, want := range map[string]string{
		"{repeat: 3, as: p, steps: [digit]}":                                     "123",
		"{repeat: -1, as: p, steps: [digit]}":                                    "0",
		"{repeat: 9, as: p, while: p < 2, steps: [digit]}":                       "12",
		"{repeat: 9, as: p, until: p == 2, steps: [digit]}":                      "123",
		"{repeat: 9, as: p, while: y > 0, steps: [digit]}":                       "0",
		"{repeat: 2, steps: [{repeat: 9, as: p, until: y > 5, steps: [digit]}]}": "121",
	} {
		if got, err := run(t.Context(), t, fmt.Sprintf(source, steps), "{}"); got != want {
			t.Errorf("%s = %s, %v; want %s", steps, got, err, want)
		}
	}
}

// Each of these would take hours if a reduction were evaluated anew at every point.
func TestReductionsAreNotRepeated(t *testing.T) {
	const source = `
dims: {N: 200000}
buffers:
  y: {type: i32, role: out}
rules:
  main: |
    m[i, j] = j + 1 for i in N, j in 2
    whole = m * N * 3 / sum(m)
    column[i, j] = sum(m[k, j] for k) / N for i in N, j in 2
    ends[i, j] = (sum(m[k, j] for k in i) + sum(m[k, j] for k in range(i, N))) / N for i in N, j in 2
    y = count(whole == m && column == m && ends == m)
`
	if got, err := run(t.Context(), t, source, "{}"); got != "400000" {
		t.Errorf("got %s, %v; want 400000", got, err)
	}
}

func TestRefusesDims(t *testing.T) {
	const source = `
dims: {N: dynamic}
buffers:
  t: {type: u8, shape: [N, N], role: temp}
  y: {type: i32, role: out}
rules:
  main: |
    t[0, 0] = 1
    y = t[2, 0]
`
	for dims, want := range map[string]string{`{"N": 2}`: "boundary", `{"N": 65536}`: "2^31"} {
		if _, err := run(t.Context(), t, source, dims); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", dims, err, want)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	const source = "buffers:\n  y: {type: i32, role: out}\nrules:\n  main: y = sum(i ^ j for i in 2000000000, j in 2000000000)\n"
	if _, err := run(ctx, t, source, "{}"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}
