package check_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// A babbler writes specs that parse, with no regard for types or shapes. Changing bytes at random seldom gets that far.
type babbler struct{ *rand.Rand }

// pick returns one of the choices, which are separated by "¦", with each "$" replaced by an expression.
func (b babbler) pick(choices string, depth int) string {
	all := strings.Split(choices, "¦")
	parts := strings.Split(all[b.IntN(len(all))], "$")
	for i := range parts[1:] {
		parts[i] += b.expr(depth)
	}
	return strings.Join(parts, "")
}

func (b babbler) expr(depth int) string {
	if depth == 0 || b.IntN(3) == 0 {
		return b.pick("0¦1¦2¦-1¦0.5¦2.0¦1e30¦inf¦nan¦true¦i¦i¦k¦N¦K¦p¦s¦x¦x¦v¦m¦tab¦c¦t¦x[i]¦v[i]¦tab[i]¦m[i, 0]¦A[i, k]¦(1/2)", 0)
	}
	return b.pick("($ + $)¦($ - $)¦($ * $)¦($ / $)¦($ % $)¦($ << $)¦($ >> $)¦($ &^ $)¦($ | $)¦($ < $)¦($ == $)¦($ && $)¦-$¦^$¦!$¦"+
		"x[$]¦tab[$]¦A[$, $]¦f32($)¦i32($)¦u8($)¦u64($)¦f16($)¦bool($)¦sqrt($)¦abs($)¦sign($)¦floor($)¦isnan($)¦clz($)¦bits($)¦frombits($)¦"+
		"min($, $)¦mod($, $)¦pow($, $)¦rotl($, $)¦mulhi($, $)¦fma($, $, $)¦clamp($, $, $)¦select($ < $, $, $)¦select(true, $, $)¦"+
		"sum($)¦mean($)¦argmax($)¦count($)¦sum($ for k)¦max($ for k in $)¦any($ for k in range($, $) if $)¦f($, $)¦g($)", depth-1)
}

// spec returns a valid spec with one place filled at random.
func (b babbler) spec() string {
	holes := []any{"2", "1", "i", "x", "1", "y = t", "1", "true"}
	switch at := b.IntN(len(holes) + 3); {
	case at == 5 || at >= len(holes):
		holes[5] = b.pick("y = t; y = $¦y = t; y[i] += $¦y = t; v[i] = $¦y = t; v[$] |= $ for i in $ if $¦y = t; u[i] = $ for i in $; s = f32(sum(u))¦u = $; y = t * f32(u)", 2)
	default:
		holes[at] = b.expr(3)
	}
	return fmt.Sprintf(`dims: {N: dynamic, K: "%s"}
consts: {tab: [1, 2, 3], c: "%s"}
params: {p: i64}
buffers:
  A: {type: f32, shape: [N, N], role: in, format: csr}
  x: {type: f32, shape: [N], role: in}
  m: {type: u8, shape: [N, 1], role: in}
  v: {type: i32, shape: [N], role: state}
  y: {type: f32, shape: [N], role: state}
  s: {type: f32, role: state}
funcs:
  f(i, k): "%s"
  g(i): "t = i; for k in 2 { t = %s }; for k in %s { i = i }; t"
rules: {r: "t = g(x) + f(s, 1); %s"}
programs: {run: [{repeat: "%s", until: "%s", steps: [r]}]}
`, holes...)
}

func FuzzBabble(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		b := babbler{rand.New(rand.NewPCG(seed, 0))}
		var failing string
		defer func() {
			if failing != "" {
				t.Logf("the spec was\n%s", failing)
			}
		}()
		for range 50 {
			failing = b.spec()
			loadsOrExplains(t, []byte(failing))
		}
		failing = ""
	})
}
