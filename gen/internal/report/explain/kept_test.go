package explain_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/report/explain"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
)

func TestKeptForTheBackwardPass(t *testing.T) {
	const product = "h[i, j] = sum(a[i, k] * b[k, j] for k); "
	h := explain.Kept{Name: "h", Type: "f32", Shape: []int64{300, 300}, Bytes: 4 * 300 * 300}
	for name, c := range map[string]struct {
		statements string
		want       []explain.Kept
	}{
		"no gradient":   {product + "y[i] = sum(h[i, j] / max(h) for j)", nil},
		"recomputed":    {"t = tanh(x); total = sum(t * t); y = grad(total, x)", nil},
		"in its use":    {product + "total = sum(h * h * h); g = grad(total, h); y[i] = sum(g[i, j] * total for j)", []explain.Kept{h}},
		"for its input": {product + "total = sqrt(sum(h * h)); c = grad(total, a)", []explain.Kept{h}},
	} {
		r := mustAt(t, passtest.Spec(t, passtest.Dynamic, c.statements), "N=300 M=200")
		var text strings.Builder
		data, err := json.Marshal(r)
		if err := errors.Join(err, r.WriteText(&text)); err != nil {
			t.Fatal(err)
		}
		// Whether the partial sums of the loss are kept too depends on the schedule.
		got := slices.DeleteFunc(r.Programs["run"].Kept, func(k explain.Kept) bool { return strings.HasSuffix(k.Name, ".parts") })
		if !reflect.DeepEqual(got, c.want) || strings.Contains(text.String(), "kept") != (c.want != nil) || strings.Contains(string(data), "kept") != (c.want != nil) {
			t.Errorf("%s: %v are kept, want %v, in\n%s", name, got, c.want, text.String())
		}
	}
}

func TestCheckpointsAreKept(t *testing.T) {
	const state = 4 * 1000
	spec := passtest.Spec(t, "{N: 1000, M: 1}", "u[i] += tanh(u[i-1] * x[i])",
		"  judge: loss = sum(u); g = grad(loss, x); u = g", "programs: {run: [{repeat: 64, steps: [main]}, judge]}")
	p := report(t, spec).Programs["run"]
	want := []explain.Kept{
		{Name: "u.checkpoints", Type: "f32", Shape: []int64{8, 1000}, Bytes: 8 * state, Checkpoint: true},
		{Name: "u.tape", Type: "f32", Shape: []int64{8, 1000}, Bytes: 8 * state, Checkpoint: true},
	}
	if !reflect.DeepEqual(p.Kept, want) || p.KeptBytes != 16*state {
		t.Errorf("%v are kept, with %d bytes; want %v", p.Kept, p.KeptBytes, want)
	}
}
