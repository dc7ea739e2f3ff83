package check_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
)

// compareFolding evaluates each form, for all pairs of operands a and b, both as untyped constants and at run time.
func compareFolding(t *testing.T, typ string, forms, as, bs []string, same func(folded, run uint64) bool) {
	for _, form := range forms {
		var cases []string
		var rule strings.Builder
		for _, a := range as {
			for _, b := range bs {
				fmt.Fprintf(&rule, "y[%d, 0] = %s(f(%s, %s)); ", len(cases), typ, a, b)
				fmt.Fprintf(&rule, "y[%d, 1] = %[2]s(f(%[2]s(%[3]s), %[2]s(%[4]s))); ", len(cases), typ, a, b)
				cases = append(cases, fmt.Sprintf("%s for a = %s, b = %s", form, a, b))
			}
		}
		spec, err := check.Load("s.yaml", fmt.Appendf(nil,
			"buffers: {y: {type: %s, shape: [%d, 2], role: out}}\nfuncs:\n  f(a, b): %q\nrules:\n  r: %s", typ, len(cases), form, &rule))
		if err != nil {
			t.Fatal(err)
		}
		out, err := interp.Run(t.Context(), spec, "run", tensor.Inputs{})
		if err != nil {
			t.Fatal(err)
		}
		for i, name := range cases {
			if e := spec.Rules[0].Stmts[2*i].Value; e.Op != ir.OpConst && (e.Op != ir.OpConvert || e.Args[0].Op != ir.OpConst) {
				t.Fatalf("%s stays %s", name, e)
			}
			if folded, run := out.Get("y").At(2*i), out.Get("y").At(2*i+1); !same(folded, run) {
				t.Errorf("%s folds to %#x and runs to %#x", name, folded, run)
			}
		}
	}
}

var anyNumberForms = []string{"a + b", "a - b", "a * b", "a / b", "-a", "a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b",
	"abs(a)", "sign(a)", "min(a, b)", "max(a, b)", "mod(a, b)", "clamp(a, b, 3)", "select(a < b, a, b)"}

func TestIntegersFoldAsTheyRun(t *testing.T) {
	same := func(folded, run uint64) bool { return folded == run }
	operands := []string{"-7", "-1", "2", "7", "300"}
	compareFolding(t, "i64", anyNumberForms, append(operands, "0"), operands, same)
	compareFolding(t, "i64", []string{"a % b", "a & b", "a | b", "a ^ b", "a &^ b", "^a", "u8(a)", "i8(a)", "a >> abs(b)", "a << (b & 7)"}, operands, operands, same)
}

func TestFloatsFoldAsTheyRun(t *testing.T) {
	forms := append([]string{"pow(a, b)", "atan2(a, b)", "fma(a, b, 0.5)"}, anyNumberForms...)
	operands := []string{"-2.5", "0.0", "0.75", "3.0", "300.5", "inf", "-inf", "nan"}
	// Exact arithmetic rounds once, where f64 may round twice.
	same := func(folded, run uint64) bool {
		x, y := math.Float64frombits(folded), math.Float64frombits(run)
		return x == y || math.IsNaN(x) && math.IsNaN(y) || max(folded, run)-min(folded, run) == 1
	}
	compareFolding(t, "f64", forms, operands, operands, same)
	forms = nil
	for name := range strings.FieldsSeq("floor ceil trunc round sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan " +
		"sinh cosh tanh erf sigmoid isnan isinf u8 i16 i32 u64 bool") {
		forms = append(forms, name+"(a)")
	}
	compareFolding(t, "f64", forms, operands, []string{"0"}, same)
}
