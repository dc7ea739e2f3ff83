package gradient_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

type values = []float64

// TestConventions has what central differences cannot tell: ties, kinks, and skipped values.
func TestConventions(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct {
		name, rules string
		x, want     values
	}{
		{"select", "g = grad(sum(select(x > 0, sqrt(x), 0)), x)", values{-1, 0, 4}, values{0, 0, 0.25}},
		{"condition", "g = grad(sum(log(x[i]) for i if x[i] > 0), x)", values{-1, 0, 4}, values{0, 0, 0.25}},
		{"if", "y[i] = 1 / x[i] if x[i] != 0; g = grad(sum(y), x)", values{0, 2}, values{0, -0.25}},
		{"infinite scale", "g = grad(sum(select(n > 3, x / f64(n - 3), 0) + x * x), x)", values{2}, values{4}},
		{"skipped temp", "r = sqrt(x); g = grad(sum(select(x > 0, r, 0)), x)", values{-1, 0, 4}, values{0, 0, 0.25}},
		{"missing data", "r = rate * x * x; g = grad(sum(r[i] for i if !isnan(x[i])), rate)", values{nan, 3}, values{9, 9}},
		{"unread element", "r = sqrt(x); g = grad(r[1], x)", values{0, 4}, values{0, 0.25}},
		{"max of two", "g = grad(sum(max(x, 1) + 10 * max(1, x)), x)", values{0, 1, 2}, values{0, 10, 11}},
		{"min of two", "g = grad(sum(min(x, 1) + 10 * min(1, x)), x)", values{0, 1, 2}, values{11, 10, 0}},
		{"abs", "g = grad(sum(abs(x)), x)", values{-2, 0, 2}, values{-1, 0, 1}},
		{"first maximum", "g = grad(max(x), x)", values{1, 3, 3}, values{0, 1, 0}},
		{"first minimum of two indexes", "g = grad(min(x[3-2*a-b] for a in 2, b in 2), x)", values{1, 1, 1, 2}, values{0, 0, 1, 0}},
		{"running maximum", "r[i] = max(x[k] for k in i+1) for i in N; g = grad(sum(r), x)", values{1, 1, 2, 2}, values{2, 0, 2, 0}},
		{"scattered maximum", "y[0] max= x[i] for i in N; g = grad(sum(y), x)", values{1, 3, 3}, values{0, 1, 0}},
		{"product with a zero", "g = grad(prod(x), x)", values{2, 0, 3}, values{0, 6, 0}},
		{"product with two zeros", "g = grad(prod(x), x)", values{0, 0, 3}, values{0, 0, 0}},
		{"powers at zero", "g = grad(sum(pow(x, 2) + pow(x, 1) + pow(x, 0) + pow(0, x + 1)), x)", values{0}, values{1}},
		{"storage type", "g = grad(sum(f64(f16(x)) * 3), x)", values{0.1}, values{3}},
		{"floor", "g = grad(sum(floor(x) + ceil(x) + trunc(x) + round(x) + sign(x)), x)", values{0.3}, values{0}},
		{"stopgrad", "g = grad(sum(x * stopgrad(x)), x)", values{5}, values{5}},
		{"only through a condition", "g = grad(f64(count(x > 0)), x)", values{5}, values{0}},
		{"present value", "r = x * x; x = 3 * x; g = grad(sum(r + x), x)", values{5}, values{1}},
		{"value of a temp", "r = x * x; loss = sum(r * x); g = grad(loss, r)", values{5}, values{5}},
		{"part of a buffer", "h[1] = x; g = grad(sum(h * h), h[1])", values{1, 2}, values{2, 4}},
		{"second derivative", "slope = grad(sum(x * x * x), x); g = grad(sum(slope), x)", values{0, 2}, values{0, 12}},
		{"second derivative at a minimum", "r = x - 1; slope = grad(sum(r * r), x); g = grad(sum(slope), x)", values{1}, values{2}},
		{"second derivative of a recurrence", "y[t] = y[t-1] * y[t-1] + x[t] for t in ordered(N); g = grad(sum(grad(y[2], x)), x)", values{1, 1, 1}, values{20, 6, 0}},
		{"second derivative of a product", "g = grad(sum(grad(prod(x), x)), x)", values{0, 0, 3}, values{3, 3, 0}},
		{"second derivative of a scattered product", "y = 1; y[0] *= x[i] for i in N; g = grad(sum(grad(y[0], x)), x)", values{2, 0, 3}, values{3, 5, 2}},
		{"slope by a result", "r = exp(x); total = sum(r); g = grad(total + sum(grad(total, x)), r)", values{0}, values{1}},
		{"slope by a recurrence", "y[t] = y[t-1] * y[t-1] + x[t] for t in ordered(N); total = y[1]; g = grad(total + sum(grad(total, x)), y)", values{1, 1}, values{0, 1}},
		{"slope by a shifted value", "r = exp(x - max(x)); total = r[1] / r[0]; y = grad(total, x); g = grad(y[0] + total, r)", values{1, 1}, values{0, 1}},
		{"skipped row of a product", "h[0] = x; r[i, j] = sqrt(x[j]) * h[i/2, j/2] for i in 2, j in N; g = grad(r[0, 1], h)[0]", values{-1, 4}, values{2, 0}},
	} {
		if got, err := (sample{x: c.x, rules: c.rules}).gradient(t); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: %s gives %v, %v; want %v", c.name, c.rules, got, err, c.want)
		}
	}
}

// TestPrograms has ways from an argument to a loss that cross the steps of a program.
func TestPrograms(t *testing.T) {
	const rules = `judge: total = sum(x * x)
learn: g = grad(total, x); x -= g / 4
take: g = grad(total, x)
add: total += sum(x * x)
double: x = 2 * x
begin: y = x
grow: y = y * x
end: total = sum(y)`
	for program, want := range map[string]float64{
		"[judge, {repeat: n, steps: [learn, judge]}]":                          2,
		"[{repeat: n, steps: [judge, learn]}]":                                 2,
		"[judge, {repeat: n, steps: [double, judge]}, take]":                   64,
		"[judge, {repeat: n - 3, steps: [double, judge]}, take]":               8,
		"[{repeat: n, steps: [add, take]}]":                                    24,
		"[judge, {if: n > 1, steps: [take]}]":                                  8,
		"[judge, {if: total > 1, steps: [add]}, take]":                         16,
		"[judge, {if: total < 1, steps: [add]}, take]":                         8,
		"[judge, {if: total > 1, steps: [double, judge]}, take]":               16,
		"[begin, {repeat: n, steps: [grow]}, end, take]":                       256,
		"[begin, {repeat: n, steps: [grow, end, take]}]":                       256,
		"[begin, {repeat: 2, steps: [{repeat: n, steps: [grow]}]}, end, take]": 7 * 4096,
		"[begin, {repeat: 9, until: y[0] > 99, steps: [grow]}, judge, take]":   8,
	} {
		program = strings.ReplaceAll(program, "y[0] > 99", `"y[0] > 99"`)
		if got, err := (sample{values{4}, rules, program}).gradient(t); err != nil || got[0] != want {
			t.Errorf("%s gives %v, %v; want %v", program, got, err, want)
		}
	}
}

// TestEveryCount checks that each pass meets its own state, whichever way the checkpoints lie.
func TestEveryCount(t *testing.T) {
	const rules = "begin: y = x\nstep: y = y + sin(y + f64(pass)) / 100\nend: g = grad(sum(y), x)"
	for _, count := range []int{0, 1, 2, 16, 17, 31, 32, 33, 100, 1024, 1025, 1057, 2048, 2049, 5000} {
		y, want := 0.5, 1.0
		for pass := range count {
			y, want = y+math.Sin(y+float64(pass))/100, want*(1+math.Cos(y+float64(pass))/100)
		}
		for _, repeat := range []string{"%d", "n - 3 + %d", "u64(n - 3) + %d"} {
			program := fmt.Sprintf("[begin, {repeat: "+repeat+", as: pass, steps: [step]}, end]", count)
			if got, err := (sample{values{0.5}, rules, program}).gradient(t); err != nil || !(math.Abs(got[0]-want) < 1e-12) {
				t.Errorf("%s gives %v, %v; want %v", program, got, err, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ rules, program, want string }{
		{"g = grad(sum(x))", "", "grad takes a loss and what to differentiate it by"},
		{"g = grad(x, x)", "", "must be a float scalar, not an array of shape [2]"},
		{"g = grad(count(x > 0), x)", "", "must be a float scalar, not i32"},
		{"g = grad(sum(x), 2 * x)", "", "by a buffer, a temp or a param"},
		{"g = grad(sum(x), x[0])", "", "by a buffer, a temp or a param"},
		{"g = f64(grad(sum(x), n))", "", "by floats, not by i32"},
		{"g = f64(stopgrad(n))", "", "stopgrad takes floats"},
		{"y = 1; g = grad(sum(y), x)", "", "cannot depend on the present value of x"},
		{"total = sum(x); x = 2 * x; g = grad(total, x)", "", "total cannot depend on the present value of x"},
		{"g = grad(sum(halve(x)), x)", "", "a loop with while"},
		{"y[i/2] = x[i] for i in N; g = grad(sum(y), x)", "", "rule main: grad cannot go through a colliding =, and two points collide in one element of y"},
		{"at[i] = 7 for i in N; g = grad(sum(x[at[i]] for i), x)", "", "rule main: "},
		{"begin: y = x\ngrow: y = y * x\nend: g = grad(sum(y), x)", `[begin, {repeat: 9, until: "y[0] > 9", steps: [grow]}, end]`, "a loop with while or until"},
		{"begin: y = x\nboth: d = grad(sum(x * y), y); y -= d; g = grad(sum(x * y), x); x -= g", "[begin, {repeat: 2, steps: [both]}]", "put stopgrad around"},
	} {
		if _, err := (sample{values{1, 2}, c.rules, c.program}).gradient(t); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives the error %v, want %q", c.rules, err, c.want)
		}
	}
}
