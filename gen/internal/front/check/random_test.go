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

// arrayExpr is expr for the forms that take whole arrays, mostly of one type and shape so that many specs get far.
func (b babbler) arrayExpr(depth int) string {
	choices := "x¦x¦y¦y¦w[0]¦w[p]¦w[l]¦s¦2¦0.5¦tab¦w¦y[...]¦w[..., 0]¦y[t]¦y[t-1]¦y[..., t]¦a¦b¦f32(len(x))"
	if depth > 0 && b.IntN(4) > 0 {
		choices = "(@ + @)¦(@ * @)¦sum(@)¦select(@ > 0, @, @)¦sort(@)¦f32(argsort(@))¦sort(@)[0]¦padded(@, zero)¦padded(@, wrap)[t-1]¦reshape(@, -1)¦reshape(@, 2, 2)¦" +
			"cast(flat_index(@), @)¦f32(len(@, -1))¦one(@, @)¦each(@, @)¦nn.softmax(@)¦nn.linear(@, w, @)"
	}
	return b.fill(choices, depth-1)
}

// fill returns one of the choices with each "@" replaced by an arrayExpr.
func (b babbler) fill(choices string, depth int) string {
	parts := strings.Split(b.pick(choices, 0), "@")
	for i := range parts[1:] {
		parts[i] += b.arrayExpr(depth)
	}
	return strings.Join(parts, "")
}

// arraySpec returns a valid spec with one call, body or step filled at random.
func (b babbler) arraySpec() string {
	const stmts = "y = @¦y += @ if @ > 0¦w[p] = @¦y, s = @, @¦y, w[0] = @, @¦u, _ = fft(@, @); y = u¦_, u = topk(@, 4); y = f32(u)¦y[t] = @¦y[..., t] = @¦" +
		"y[t] = @ for t in ordered(4)¦s, y[t] = @, @ for t in reversed(1, 4)¦u = @; u[..., t] += @ for t in ordered(4); y = u"
	holes := []any{"r = a + b", "a * b", "a += b", "y = one(x, y) + each(x, 1)", "true"}
	switch b.IntN(8) {
	case 0:
		holes[0] = b.fill("r = @¦r[..., t] = @¦r = @; r[t] = r[t-1] + @ for t in ordered(4)¦r = a; change(r, @)", 2)
	case 1:
		holes[1] = b.fill("@¦c = 0; if @ > 0 { c = @ } else { a = @ }; a * c¦c = 0; for t in 4 { c += @ }; c¦if @ > 0 { @ } else { @ }", 1)
	case 2:
		holes[2] = b.fill(strings.ReplaceAll(stmts, "y", "a"), 1)
	case 3:
		holes[3] = b.fill("change(@, @)¦change(padded(y, 1), @)¦change(u, @); y = u", 1)
	case 4:
		holes[4] = b.fill("any(@ > 0)¦@ > 0", 2)
	default:
		holes[3] = b.fill(stmts, 2)
	}
	return fmt.Sprintf(`imports: [nn]
consts: {tab: [1, 2, 3, 4]}
params: {p: i32}
buffers:
  x: {type: f32, shape: [4], role: in}
  y: {type: f32, shape: [4], role: state, boundary: zero}
  w: {type: f32, shape: [4, 4], role: state}
  s: {type: f32, role: state}
funcs:
  one(a, b) -> r: "%s"
  each(a, b): "%s"
rules:
  change(a, b): "%s"
  r: "%s"
programs: {run: [{repeat: 2, as: l, while: "%s", steps: [r, "change(w[l], y)"]}]}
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
		for range 10 {
			failing = b.arraySpec()
			loadsOrExplains(t, []byte(failing))
		}
		failing = ""
	})
}
