package check

import (
	"fmt"
	"go/token"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/library"
	"github.com/kiln/kiln/gen/internal/front/syntax"
)

// otherNames has what Go, NumPy, PyTorch and GLSL call our functions.
var otherNames = map[string]string{
	"where": "select", "clip": "clamp", "maximum": "max", "minimum": "min", "power": "pow", "ln": "log",
	"float": "f32", "float32": "f32", "float64": "f64", "int": "i32", "int32": "i32", "int64": "i64", "uint32": "u32", "uint64": "u64",
	"sorted": "sort", "top_k": "topk", "pad": "padded", "size": "len", "shape": "len", "length": "len", "view": "reshape", "average": "mean", "avg": "mean",
	"rand": "random.uniform", "random": "random.uniform", "randn": "random.normal", "gauss": "random.normal", "randint": "random.bits",
	"swish": "nn.silu", "layernorm": "nn.layer_norm", "rmsnorm": "nn.rms_norm", "logsoftmax": "nn.log_softmax",
	"scaled_dot_product_attention": "nn.attention", "maxpool": "nn.max_pool2d", "max_pool": "nn.max_pool2d",
}

// idioms has how to write what other languages have a function for.
var idioms = func() map[string]string {
	all := map[string]string{}
	for names, idiom := range map[string]string{
		"cumsum prefix_sum":    "a running total is a prefix scan: y[i] = sum(x[k] for k in i + 1)",
		"cumprod":              "a running product is a prefix scan: y[i] = prod(x[k] for k in i + 1)",
		"cummax":               "a running maximum is a prefix scan: y[i] = max(x[k] for k in i + 1)",
		"cummin":               "a running minimum is a prefix scan: y[i] = min(x[k] for k in i + 1)",
		"scan lfilter":         "write a recurrence: y[t] = a * y[t-1] + x[t] for t in ordered(N)",
		"median":               "sort, and take the middle: sort(x)[len(x) / 2]",
		"quantile percentile":  "sort, and take the element of that rank: sort(x)[len(x) * 9 / 10]",
		"matmul mm einsum":     "write the sum: c[i, j] = sum(a[i, k] * b[k, j] for k)",
		"dot":                  "write sum(a * b)",
		"outer":                "write c[i, j] = a[i] * b[j]",
		"norm":                 "write sqrt(sum(x * x))",
		"var variance":         "write d = x - mean(x), and then mean(d * d)",
		"std":                  "write d = x - mean(x), and then sqrt(mean(d * d))",
		"logsumexp":            "write max(x) + log(sum(exp(x - max(x))))",
		"square":               "write x * x",
		"transpose permute":    "swap the subscripts: y[i, j] = x[j, i]",
		"flatten ravel":        "write reshape(x, -1)",
		"flip reverse":         "write y[i] = x[N-1-i]",
		"roll":                 "write y[i] = padded(x, wrap)[i-1]",
		"diff":                 "write y[i] = x[i+1] - x[i] for i in N-1",
		"arange iota linspace": "use an index: y[i] = f32(i) for i in N",
		"zeros ones full":      "assign a constant: y[i] = 0.0 for i in N",
		"histogram bincount":   "scatter into a declared buffer: h[key[i]] += 1",
		"convolve conv conv1d": "write the sum: y[i] = sum(w[k] * x[i+k] for k) for i in N - len(w) + 1",
		"rfft":                 "give fft an imaginary part of 0: re, im = fft(x, 0)",
		"irfft":                "give ifft the whole spectrum: x, _ = ifft(re, im)",
		"fft2":                 "apply fft, swap the subscripts as in t[i, j] = re[j, i], and apply it again",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = idiom
		}
	}
	return all
}()

// standardNames has the qualified name of each func and rule of the standard library, by its own.
var standardNames = sync.OnceValue(func() map[string]string {
	names := map[string]string{}
	for _, stem := range library.Names() {
		text, _ := library.Source(stem)
		file, _ := syntax.ParseImport(token.NewFileSet(), stem, text)
		for _, f := range file.Funcs {
			names[f.Name.Text] = stem + "." + f.Name.Text
		}
		for _, r := range file.Rules {
			names[r.Name.Text] = stem + "." + r.Name.Text
		}
	}
	maps.DeleteFunc(names, func(name, _ string) bool { return strings.HasPrefix(name, "_") })
	return names
})

// importHint points to the import that has what name means, or is empty.
func (c *checker) importHint(name string) string {
	for _, stem := range slices.Sorted(maps.Keys(c.imports)) {
		if qualified := stem + "." + name; c.function(qualified) != nil || c.calledRule(qualified) != nil {
			return "; did you mean " + qualified + "?"
		}
	}
	qualified := standardNames()[name]
	if isQualified(otherNames[name]) {
		qualified = otherNames[name]
	}
	switch stem, _, _ := strings.Cut(qualified, "."); {
	case qualified == "":
		return ""
	case c.imports[stem] != nil:
		return "; did you mean " + qualified + "?"
	default:
		return fmt.Sprintf("; the standard library has it: add imports: [%s], and call %s", stem, qualified)
	}
}

// functionHint says how to get what an unknown function is known for elsewhere, or is empty.
func (c *checker) functionHint(name string) string {
	switch hint := c.importHint(name); {
	case hint != "":
		return hint
	case idioms[name] != "":
		return "; " + idioms[name]
	case otherNames[name] != "":
		return "; did you mean " + otherNames[name] + "?"
	}
	return ""
}

func (c *checker) unknownFunction(name *syntax.Name) value {
	text := name.Text
	switch sym := c.symbol(text); {
	case c.stopped:
		return value{}
	case c.calledRule(text) != nil:
		return c.errorf(name.At, "%s is a rule, so it has no result: call it as a statement or a step", text)
	case isQualified(text):
		return c.unknownImported(name, "function")
	case text == "range":
		return c.errorf(name.At, "range(lo, hi) may only follow in, as in for i in range(1, N)")
	case text == "ordered" || text == "reversed":
		return c.errorf(name.At, "an ordered range may only be that of a statement or of a func's loop, as in y[t] = y[t-1] + x[t] for t in %s(N)", text)
	case sym != nil && (sym.kind == kindBuffer || sym.kind == kindTemp || sym.kind == kindArgument || sym.table != nil) && !(c.isTarget(sym) && c.functionHint(text) != ""):
		sym.read = true
		return c.errorf(name.At, "%s is not a function; subscripts go in brackets, as in %s[i]", text, text)
	}
	hint := c.functionHint(text)
	if hint == "" {
		hint = diag.Suggest(text, slices.Concat(slices.Sorted(maps.Keys(c.funcs)), slices.Sorted(maps.Keys(reductions)),
			slices.Sorted(maps.Keys(builtins)), slices.Sorted(maps.Keys(arrayBuiltins)), slices.Sorted(maps.Keys(c.types))))
	}
	return c.errorf(name.At, "unknown function %s%s", text, hint)
}

// isTarget reports whether the statement in hand assigns sym.
func (c *checker) isTarget(sym *symbol) bool {
	return c.frame.stmt != nil && slices.ContainsFunc(c.frame.stmt.Targets, func(t *syntax.Index) bool { return c.symbol(t.Array.Text) == sym })
}
