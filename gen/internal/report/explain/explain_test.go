package explain_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/report/explain"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func report(t *testing.T, spec *ir.Spec) *explain.Report {
	t.Helper()
	result, err := compile.Spec(spec, compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := explain.At(result, datafile.NewLoader(result.Single.Spec.Source), explain.SampleRanks)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFiguresBeforeAndAfterFusion(t *testing.T) {
	const vector = 4 * 1000
	r := report(t, passtest.Spec(t, "{N: 1000, M: 1}", "t = x * 2; y = t + 1; v = t - 1"))
	data, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	var decoded struct {
		Programs map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(data, &decoded); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]int{
		"dispatches": 1, "dispatches_unfused": 3, "bindings": 3, "bindings_unfused": 6, "distinct_buffers": 3,
		"bytes_moved": 3 * vector, "bytes_moved_unfused": 6 * vector, "shared_subexpressions": 1, "arena_bytes": 0, "live_bytes": 0,
	} {
		var got int
		if err := json.Unmarshal(decoded.Programs["run"][key], &got); err != nil || got != want {
			t.Errorf("%s is %d (%v), want %d", key, got, err, want)
		}
	}
}

func TestStagesAndLifetimes(t *testing.T) {
	p := report(t, passtest.Spec(t, passtest.Dynamic, "hist[key[i]] += 1; y = x / sum(x)")).Programs["run"]
	if want := [][]string{{"fill hist"}, {"main"}, {"main"}}; !slices.EqualFunc(p.Stages, want, slices.Equal) {
		t.Errorf("got the stages %q, want %q", p.Stages, want)
	}
	if want := []explain.Temp{{Name: "y.parts", Bytes: 4, First: 1, Last: 3}}; !slices.Equal(p.Temps, want) {
		t.Errorf("got the temps %+v, want %+v", p.Temps, want)
	}
}

func TestTextGivesAReasonForEverySplit(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "u[i] = u[i-1] / sum(u)", "programs: {run: [main, {repeat: n, steps: [main]}, main]}")
	var text strings.Builder
	if err := report(t, spec).WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if kernels, splits := strings.Count(text.String(), "  kernel main"), strings.Count(text.String(), "  split  "); kernels != 6 || splits != 5 {
		t.Errorf("got %d kernels and %d reasons", kernels, splits)
	}
	for _, line := range []string{
		`dispatches +6 +6`, `assuming N=1024, M=1024, n=1;`, `repeat n; u has two slots`, `rule main needs the reduction for u`,
		`rule main starts the body of a loop`, `rule main follows a loop`, `u#2 +at \d+ +4 KiB +stages`,
	} {
		if !regexp.MustCompile(line).MatchString(text.String()) {
			t.Errorf("nothing matches %q in\n%s", line, &text)
		}
	}
}

func TestSharedExpressionsHaveTheUsersNames(t *testing.T) {
	for statements, want := range map[string][]string{
		"t[r] = exp(x[r]); y[r] = t[r] + 1; v[r] = t[r] - 1":             {"t[r] = exp(x[r])"},
		"t[r] = exp(x[r]); w[r] = t[r] * t[r]; y[r] = w[r] / (w[r] - 1)": {"t[r] = exp(x[r])", "w[r] = t[r] * t[r]"},
		"m[r] = max(a[r, q] for q); y[r] = m[r] + 1; v[r] = m[r] - 1":    {"m[r] = max(a[r, q] for q in M)"},
		"c[r, q] = a[r, q] * a[r, q] + 1":                                {"a[r, q]"},
	} {
		steps := report(t, passtest.Spec(t, passtest.Dynamic, statements)).Programs["run"].Steps
		if len(steps) != 1 || !slices.Equal(steps[0].Shared, want) {
			t.Errorf("%s:\n got %+v\nwant one kernel that shares %q", statements, steps, want)
		}
	}
}

func TestAKernelListsItsRulesInTheOrderTheyRun(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "y = t + v + x", "  store: v = exp(x) * sin(x) * cos(x) * tan(x) * log(x)\n  double: t = x * 2\nprograms: {run: [store, double, main]}")
	if steps := report(t, spec).Programs["run"].Steps; len(steps) != 1 || steps[0].Name != "store+double+main" {
		t.Errorf("got %+v", steps)
	}
}
