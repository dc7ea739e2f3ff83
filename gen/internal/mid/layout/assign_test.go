package layout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/testing/passtest"
	"github.com/kiln/kiln/runtime/plan"
)

// outline names each step by the slots that it writes. A slot in the arena has a prime.
func outline(steps []layout.Step) string {
	name := func(slot layout.Slot) string {
		if slot.Role == plan.Temp {
			return slot.Name + "'"
		}
		return slot.Name
	}
	var words []string
	for _, step := range steps {
		switch step := step.(type) {
		case *layout.Dispatch:
			for _, nest := range step.Nests {
				for _, value := range nest.Writes() {
					words = append(words, name(step.Slots[value]))
				}
			}
		case *layout.Fill:
			words = append(words, "fill "+name(step.Slot))
		case *layout.Copy:
			words = append(words, "copy to "+name(step.To))
		case *layout.Loop:
			words = append(words, "{"+outline(step.Body)+strings.Repeat(", swap", len(step.Swaps))+"}")
		}
	}
	return strings.Join(words, ", ")
}

func TestAValueIsUpdatedInPlaceOnlyWhereNoOtherPointReadsIt(t *testing.T) {
	for _, test := range []struct{ statements, want string }{
		{"v = v * 2 + x", "v"},
		{"v[i] += v[N-1-i]", "v', copy to v"},
		{"v[i] -= v[0]", "v', copy to v"},
		{"v[i] = sum(a[i, k] * v[i] for k)", "v"},
		{"v[i] = sum(v[k] * f32(i) for k in i32(x[i]))", "v', copy to v"},
		{"grid[i, j] -= max(grid[i, k] for k)", "grid"},
		{"grid[i, j] -= grid[i, 0]", "grid', copy to grid"},
		{"grid[0, j] = grid[1, j]", "grid"},
		{"grid[n, j] = grid[key[0], j]", "grid"},
		{"grid[n, j] = grid[key[0], M-1-j]", "copy to grid', grid', copy to grid"},
		{"grid[n, j] = grid[0, j] / grid[1, 0]", "copy to grid', grid', copy to grid"},
		// A stack stays where it is, and the one slice that is read is copied.
		{"grid[n, j] = grid[0, M-1-j]", "copy to grid', grid"},
		{"grid[n, j] = grid[0, j] / grid[0, 0]", "copy to grid', grid"},
		{"v[n] = v[key[0]]", "v"},
		{"board[i, n-i] = board[i-1, n-i] + board[i, n-i-1] for i in range(1, n)", "board"},
		{"board[i, n-i] = board[i-1, n-i+1] for i in range(1, n)", "copy to board', board', copy to board"},
		{"grid[n, j] += 1", "grid"},
		{"v[2*i] = v[2*i+1] for i in N/2", "v"},
		{"v[key[i]] += v[i]", "copy to v', fill v.residual', v', copy to v"},
		{"old = v; v = u; u = old", "v, u"},
		{"hist[key[i]] += 1", "fill hist, hist"},
	} {
		program := layout.Assign(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, test.statements), flow.Strategy{}), true)
		if got := outline(program.Steps); got != test.want {
			t.Errorf("%s: got %q, want %q", test.statements, got, test.want)
		}
	}
}

func TestWithoutAliasingNoKernelWritesWhatItReads(t *testing.T) {
	program := layout.Assign(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, "v = v * 2"), flow.Strategy{}), false)
	if got := outline(program.Steps); got != "v', copy to v" {
		t.Errorf("got %q", got)
	}
}

func TestLoops(t *testing.T) {
	for _, test := range []struct {
		statements, loop, want string
		guarded                bool
	}{
		{"v *= 2", "repeat: n", "{v}", false},
		{"u[i] += u[i-1]", "repeat: n", "{u', swap}", false},
		{"v *= 2", "repeat: n, until: max(v) > 9", "{v, until.parts', status}", true},
		// A fill would go on clearing hist after the stop.
		{"hist[k] = 0; hist[key[i]] += 1", "repeat: n, until: max(hist) > 9", "fill hist, {fill hist, hist, status}", false},
	} {
		program := layout.Assign(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, test.statements, passtest.Repeat(test.loop)), flow.Strategy{}), true)
		guarded := slices.ContainsFunc(program.Steps, func(step layout.Step) bool {
			loop, ok := step.(*layout.Loop)
			return ok && loop.Guarded
		})
		if got := outline(program.Steps); got != test.want || guarded != test.guarded {
			t.Errorf("%s with %s: got %q, guarded %v; want %q, %v", test.statements, test.loop, got, guarded, test.want, test.guarded)
		}
	}
}

func TestAnInputThatIsCopiedAndThenUpdatedNeedsOneKernel(t *testing.T) {
	for statements, want := range map[string]string{
		"y = x; y[key[i]] += 1":                 "copy to y, fill y.residual', y",
		"y[i] = x[N-1-i]; y[key[i]] += 1":       "y, fill y.residual', y",
		"y = x; v[i] = y[N-1-i]; y[key[i]] = 0": "copy to y, v, y",
	} {
		program := layout.Assign(passtest.Fuse(t, passtest.Spec(t, passtest.Dynamic, statements), flow.Strategy{FewestDispatches: true}), true)
		if got := outline(program.Steps); got != want {
			t.Errorf("%s: got %q, want %q", statements, got, want)
		}
	}
}
