package explain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/report/explain"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

// at describes a spec at values such as "N=5 n=2".
func at(t *testing.T, spec *ir.Spec, values string) (*explain.Report, error) {
	t.Helper()
	result, err := compile.Spec(spec, compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	given := datafile.NewLoader(spec)
	for _, value := range strings.Fields(values) {
		if err := given.Argument(value); err != nil {
			t.Fatal(err)
		}
	}
	return explain.At(result, given, explain.SampleRanks)
}

func mustAt(t *testing.T, spec *ir.Spec, values string) *explain.Report {
	t.Helper()
	r, err := at(t, spec, values)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestARunSumsItsLaunches(t *testing.T) {
	// A pass reads all of u but its last 100 elements, and an odd number of them ends with a copy from the spare slot.
	const pass = 4 * (4900 + 5000)
	spec := passtest.Spec(t, passtest.Dynamic, "u[i] = u[i-100] * 2", passtest.Repeat("repeat: n"))
	r := mustAt(t, spec, "N=5000 n=7")
	p := r.Programs["run"]
	kernel := p.Steps[0].Body[0]
	if p.Operations != 7*5000 || p.Bytes != 7*pass+8*5000 || p.Launches != 7 || p.Workgroups != 7*kernel.Workgroups || p.AtMost {
		t.Errorf("got %+v", p)
	}
	if want := (explain.Work{Operations: 5000, Workgroups: 5, Invocations: 128, Variant: "map", Launches: 7}); *kernel.Work != want || *kernel.Bytes != pass {
		t.Errorf("got %+v and %d bytes, want %+v", kernel.Work, *kernel.Bytes, want)
	}
	if !slices.Equal(r.Assumed, []string{"M"}) || r.SampleDims["N"] != 5000 || r.Params["n"] != 7 {
		t.Errorf("got the dims %v and params %v, of which %v are assumed", r.SampleDims, r.Params, r.Assumed)
	}
}

func TestEmptyDimsAndLoopsDoNoWork(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "v[i] = v[i] + sum(a[i, k] for k)", passtest.Repeat("repeat: n"))
	for _, values := range []string{"N=0 n=5", "N=5 n=0", "N=5 n=-3"} {
		if p := mustAt(t, spec, values).Programs["run"]; p.Operations != 0 || p.Bytes != 0 || p.Workgroups != 0 {
			t.Errorf("%s: got %+v", values, p)
		}
	}
}

func TestTempsLieWhereTheRuntimePutsThem(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "y[i] = s[N-1-i] + w[N-1-i] + x[i]",
		"  first: {do: s = x + 1; w = x * 2, fuse: false}\nprograms: {run: [first, main]}")
	p := mustAt(t, spec, "N=100001").Programs["run"]
	if len(p.Temps) != 2 || p.Temps[0].Bytes != 400004 || p.Temps[1].Offset != 400128 || p.ArenaBytes != 800256 || p.LiveBytes != 800256 {
		t.Errorf("got %+v in %d bytes, %d of them live", p.Temps, p.ArenaBytes, p.LiveBytes)
	}
}

func TestOnlyGivenDimsAreRefused(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "total = x[2000]")
	if _, err := at(t, spec, "N=5"); err == nil || !strings.Contains(err.Error(), "reads outside x") {
		t.Errorf("got %v", err)
	}
	if notes := mustAt(t, spec, "").Notes; len(notes) != 1 || notes[0].Kind != explain.Refused {
		t.Errorf("got the notes %v at the sample dims", notes)
	}
}

func TestNotes(t *testing.T) {
	const (
		sort  = "r[i] = count(x[j] < x[i] for j); y[r[i]] = x[i]"
		fixed = "{N: 4096, M: 4096}"
	)
	for _, c := range []struct{ dims, statements, loop, want string }{
		{passtest.Dynamic, sort, "", "visits 2 x 1024 x 512 points for r, and its largest buffer has 1024 elements"},
		{fixed, sort, "", "visits 8 x 4096 x 512 points"},
		{passtest.Dynamic, "y[i] = sum(u[i-k] * x[k] for k)", "", "grows faster"},
		{passtest.Dynamic, "u[i] = min(u[i], u[N-1-i])", "repeat: N", "repeat N grows with u, which is written 1024 times over"},
		{passtest.Dynamic, "e[i] = exp(sin(x[i])); c[i, j] = e[i] * a[i, j]", "", "e is recomputed 1024 times"},
		{passtest.Dynamic, "u[i] = min(u[i], u[i+1])", "repeat: M", ""},
		{passtest.Dynamic, "c[i, j] = x[i] * a[i, j]", "", ""},
		{passtest.Dynamic, "c[i, j] = a[i, j] / sum(a[i, k] for k)", "", ""},
		{passtest.Dynamic, "c[i, j] = sum(grid[i+p, j+q] for p in range(-7, 8), q in range(-7, 8))", "", ""},
		{passtest.Dynamic, "y[i] = sum(x[k] for k in i+1)", "", ""},
		{passtest.Dynamic, "y[i] = sum(A[i, j] * x[j] for j)", "", ""},
		{fixed, "c[i, j] = sum(a[i, k] * b[k, j] for k)", "", ""},
	} {
		var sections []string
		if c.loop != "" {
			sections = append(sections, passtest.Repeat(c.loop))
		}
		notes := report(t, passtest.Spec(t, c.dims, c.statements, sections...)).Programs["run"].Notes
		if c.want == "" && notes != nil || c.want != "" && (len(notes) != 1 || !strings.Contains(notes[0].Text, c.want)) {
			t.Errorf("%s %s: got %q, want %q", c.statements, c.loop, notes, c.want)
		}
	}
}

func TestOneRank(t *testing.T) {
	spec := passtest.Spec(t, passtest.Dynamic, "y[i] = sum(A[i, j] * x[j] for j) + b[0, 0]", "distribute: N")
	r := mustAt(t, spec, "N=4000 M=10").Distributed
	if want := []explain.Buffer{{Name: "b", Bytes: 160000}}; !slices.Equal(r.Replicated, want) || r.Notes[0].Kind != explain.Replicated {
		t.Errorf("got %v replicated, want %v", r.Replicated, want)
	}
	if got := r.Programs["run"].Operations; got < 11*1000 || got > 13*1000 {
		t.Errorf("got %d operations for 1000 rows of five entries", got)
	}
}
