package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
)

// lines repeats a text for $i from 1 to n; $p is $i - 1.
func lines(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		strings.NewReplacer("$i", fmt.Sprint(i), "$p", fmt.Sprint(i-1)).WriteString(&text, format)
	}
	return text.String()
}

const scalarState = "buffers: {y: {type: f32, role: state}, v: {type: f32, shape: [3], role: state}}\n"

// oversized has a spec past each limit, and words of its error.
func oversized() map[string]struct{ spec, want string } {
	rule := scalarState + "rules:\n  r: y = "
	calls := func(n int, body string) string {
		return fmt.Sprintf("%sf%d(y)\nfuncs:\n  f0(x): x\n%s", rule, n, lines(n, "  f$i(x): "+body+"\n"))
	}
	return map[string]struct{ spec, want string }{
		"file":            {strings.Repeat("#", syntax.MaxSize+1), "limit of 1048576 bytes"},
		"yaml nesting":    {"consts: {t: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "limit of 200 levels"},
		"yaml unclosed":   {strings.Repeat("[", 500_000), "depth"},
		"aliases":         {"consts:\n  a0: &a0 [1, 1]\n" + lines(60, "  a$i: &a$i [*a$p, *a$p]\n"), "aliases written out"},
		"alias nesting":   {"consts:\n  a0: &a0 [1]\n" + lines(300, "  a$i: &a$i [*a$p]\n"), "limit of 200 levels"},
		"aliased text":    {scalarState + "rules:\n  r: &r y = y" + strings.Repeat(" + y", 5000) + "\n" + lines(5000, "  r$i: *r\n"), "aliases written out"},
		"brackets":        {rule + strings.Repeat("(", 400_000) + "y" + strings.Repeat(")", 400_000), "limit of 200 levels"},
		"signs":           {rule + strings.Repeat("-", 400_000) + "y", "limit of 200 levels"},
		"func loops":      {rule + "f(y)\nfuncs:\n  f(x): " + strings.Repeat("for k in 2 { ", 300), "limit of 200 levels"},
		"long sum":        {rule + "y" + strings.Repeat("+y", 400_000), "limit of 10000 levels"},
		"const chain":     {"consts:\n" + lines(20_000, "  c$p: c$i\n") + "  c20000: 1", "limit of 10000 levels"},
		"func chain":      {calls(20_000, "f$p(x)"), "limit of"},
		"func tree":       {calls(60, "f$p(x + 1) + f$p(x * 2)"), "limit of"},
		"array func tree": {rule + "f60(y)\nfuncs:\n  f0(x) -> r: r = x\n" + lines(60, "  f$i(x) -> r: r = f$p(x) + f$p(x)\n"), "limit of"},
		"rule tree":       {scalarState + "rules:\n  r: r60(y)\n  r0(x): x += 1\n" + lines(60, "  r$i(x): r$p(x); r$p(x)\n"), "steps of checking"},
		"rule chain":      {scalarState + "rules:\n  r: r20000(y)\n  r0(x): x += 1\n" + lines(20_000, "  r$i(x): r$p(x)\n"), "limit of 10000 levels"},
		"program tree":    {rule + "1\nprograms:\n  p0: [r]\n" + lines(60, "  p$i: [p$p, p$p]\n"), "steps of checking"},
		"program chain":   {rule + "1\nprograms:\n" + lines(300, "  p$p: [p$i]\n") + "  p300: [r]", "limit of 200 levels"},
		"func branches":   {rule + "f(y)\nfuncs:\n  f(x): " + strings.Repeat("if x > 0 { ", 300), "limit of 200 levels"},
		"targets":         {rule + "1; " + strings.Repeat("y, ", 300) + "y = 1", "limit of 256 targets"},
		"ragged bytes":    {"consts: {t: {bytes: [" + strings.Repeat("a", 5000) + strings.Repeat(", a", 5000) + "]}}", "rows padded"},
		"constant tree":   {strings.Replace(calls(60, "f$p(x / 3 + 1) + f$p(x / 7 + 2)"), "f60(y)", "f60(1.0)", 1), "steps of checking"},
		"constant":        {"consts:\n  c0: 3\n" + lines(60, "  c$i: c$p * c$p\n"), "limit of 512 bits"},
		"literal":         {"consts: {c: " + strings.Repeat("9", 500_000) + "}", "limit of 1000 characters"},
		"name":            {"dims: {" + strings.Repeat("n", 201) + ": 1}", "limit of 200 bytes"},
		"indexes":         {rule + "sum(y * f32(max(" + lines(20_000, "i$i,") + ")) for " + lines(20_000, "i$i in 2,") + ")", "limit of 32 indexes"},
		"carried locals":  {rule + "f(y)\nfuncs:\n  f(x): " + lines(10_000, "a$i = x;") + "for k in 2 {" + lines(10_000, "a$i += x; x += a$i;") + "}; x", "steps of checking"},
		"unknown names":   {"params:\n" + lines(5000, "  param$i: f32\n") + rule + "max(" + lines(1000, "parma$i,") + ")", "too many errors"},
		"syntax errors":   {rule + "1; " + strings.Repeat("y = ?;", 100_000), "too many errors"},
		"programs×temps":  {scalarState + "rules:\n  r: " + lines(20_000, "t$i=y;") + "\nprograms:\n" + lines(20_000, "  p$i: [r]\n"), "steps of checking"},
	}
}

func TestLimits(t *testing.T) {
	for name, c := range oversized() {
		_, err := check.Load("s.yaml", []byte(c.spec))
		list, _ := err.(diag.List)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(list) > syntax.MaxErrors+1 {
			t.Errorf("%s: got %.300v, want %q", name, err, c.want)
		}
	}
}

func TestImportsCountTowardTheLimits(t *testing.T) {
	for want, padding := range map[string]int{"limit of 1048576 bytes": 400_000, "limit of 200 levels": 0} {
		// Each file imports another, without end.
		options := check.Options{ReadFile: func(string) ([]byte, error) {
			return []byte("imports: [deeper/next.yml]\n" + strings.Repeat("#", padding)), nil
		}}
		if _, err := options.Load("s.yaml", []byte("imports: [next.yml]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func BenchmarkRefuse(b *testing.B) {
	for name, c := range oversized() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := check.Load("s.yaml", []byte(c.spec)); err == nil {
					b.Fatal("no error")
				}
			}
		})
	}
}

// Repeated calls share one expression, so this tree of 2^60 calls is small.
func TestRepeatedCallsAreShared(t *testing.T) {
	text := scalarState + "rules: {r: v = f60(v)}\nfuncs:\n  f0(x): x\n" + lines(60, "  f$i(x): f$p(x) * f$p(x)\n")
	spec, err := check.Load("s.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if verify(t, spec); spec.Exprs.Len() > 200 {
		t.Errorf("the spec has %d nodes", spec.Exprs.Len())
	}
}

func manyRules(n int) []byte {
	return fmt.Appendf(nil, "dims: {N: dynamic}\nbuffers:\n  t0: {type: f32, shape: [N], role: in}\n  y: {type: f32, role: out}\nrules:\n%s  last: y = sum(t%d)\n",
		lines(n, "  r$i: t$i[i] = tanh(t$p[N-1-i] * $i + mean(t$p)) for i in N\n"), n)
}

func TestTenThousandRules(t *testing.T) {
	spec, err := check.Load("s.yaml", manyRules(10_000))
	if err != nil || len(spec.Rules) != 10_001 {
		t.Fatal(err)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		text := manyRules(n)
		b.Run(fmt.Sprint(n, " rules"), func(b *testing.B) {
			for b.Loop() {
				if _, err := check.Load("s.yaml", text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	for path, archive := range archives(f) {
		for _, fixture := range fixtures(path, archive) {
			f.Add(fixture.spec)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) { loadsOrExplains(t, text) })
}

// loadsOrExplains asserts that a spec gives well-formed IR, or errors that each have a position.
func loadsOrExplains(t *testing.T, text []byte) {
	spec, err := check.Load("s.yaml", text)
	if err == nil {
		verify(t, spec)
		return
	}
	for _, e := range err.(diag.List) {
		if !e.Pos.IsValid() || e.Msg == "" {
			t.Fatalf("%q has no position or no text", e)
		}
	}
}
