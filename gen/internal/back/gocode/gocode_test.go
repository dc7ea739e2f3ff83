package gocode

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

func TestNamesFromFiles(t *testing.T) {
	for path, want := range map[string]string{
		"specs/norm.yaml":     "norm Norm",
		"box-blur.kiln.yml":   "box-blur_kiln BoxBlurKiln",
		"2d-blur.yaml":        "2d-blur X2dBlur",
		"foo_test.yaml":       "foo_test FooTest",
		"foo_windows.v2.yaml": "foo_windows_v2 FooWindowsV2",
		"_-a b*\n`.yaml":      "a_b___ AB",
		"größe":               "größe Größe",
		"模糊.yaml":             "模糊 X模糊",
		".yaml":               "spec Spec",
	} {
		if got := Stem(path) + " " + TypeName(Stem(path)); got != want {
			t.Errorf("%q gives %q, want %q", path, got, want)
		}
	}
}

func inline(code jen.Code) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%#v", jen.Add(code))), " ")
}

func TestDefaults(t *testing.T) {
	for want, code := range map[string]jen.Code{
		"-1":                               fromBits(plan.I32, math.MaxUint32),
		"18446744073709551615":             fromBits(plan.U64, math.MaxUint64),
		"0.1":                              fromBits(plan.F32, uint64(math.Float32bits(0.1))),
		"math.Float32frombits(0x80000000)": fromBits(plan.F32, 1<<31),
		"math.Float64frombits(0x7ff0000000000000)": fromBits(plan.F64, math.Float64bits(math.Inf(1))),
	} {
		if got := inline(code); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLiteralDropsNothing(t *testing.T) {
	type later struct {
		Op    plan.Op
		Needs plan.Features
		Rows  [][]int64
		Data  string
		Hook  func()
	}
	l := &literal{}
	got := inline(l.value(reflect.ValueOf(later{200, plan.Int64 | plan.Subgroups, [][]int64{{-1}}, "a\xff", nil}), true).flat().head)
	for _, want := range []string{"Op: plan.Op(200)", "Needs: plan.Int64 | plan.Subgroups", "Rows: [][]int64{{-1}}", `Data: "\x61\xff"`} {
		if !strings.Contains(got, want) || l.err != nil {
			t.Errorf("%s lacks %s (%v)", got, want, l.err)
		}
	}
	if l.value(reflect.ValueOf(later{Hook: func() {}}), true); l.err == nil {
		t.Error("a function was left out silently")
	}
}

func TestLongLiteralsWrap(t *testing.T) {
	type record struct {
		Message, Table string
		Extents        []int
		Inner          []record
	}
	value := record{Message: strings.Repeat("a few words ", 30), Table: strings.Repeat("\xff", 99), Extents: make([]int, 200)}
	value.Inner = []record{value, {Extents: []int{1}}}
	l := &literal{}
	source := fmt.Sprintf("%#v", jen.Var().Id("_").Op("=").Add(l.value(reflect.ValueOf(value), true).layout(0, len("var _ = "))))
	for line := range strings.Lines(strings.ReplaceAll(source, "\t", strings.Repeat(" ", tabWidth))) {
		if len(line) > lineWidth+len("\n") {
			t.Errorf("a line has %d columns: %s", len(line), line)
		}
	}
	for _, s := range []string{"", " ", value.Message, value.Table} {
		got, err := types.Eval(token.NewFileSet(), nil, token.NoPos, fmt.Sprintf("%#v", text(s).head))
		if err != nil || constant.StringVal(got.Value) != s {
			t.Errorf("%q came back as %v, %v", s, got.Value, err)
		}
	}
}

func TestRepeatedExpressionsGetNames(t *testing.T) {
	blocks := plan.Apply(plan.OpDiv, plan.Apply(plan.OpAdd, plan.Leaf(plan.OpDim, 0), plan.Const(63)), plan.Const(64))
	fields := reflect.ValueOf([]plan.Expr{plan.Apply(plan.OpMin, blocks, plan.Leaf(plan.OpParam, 2)), blocks})
	l := &literal{plan: &plan.Plan{Dims: []plan.Dim{{Name: "N"}}}, exprs: newExprs()}
	l.value(fields, true)
	l.exprs.counted = true
	value := l.value(fields, true).layout(1, 0)
	want := "{ dimN := plan.Leaf(plan.OpDim, 0) num := plan.Const op := plan.Apply " +
		"// (N + 63) / 64 e3 := op(plan.OpDiv, op(plan.OpAdd, dimN, num(63)), num(64)) " +
		"// min(e3, param(2)) e4 := op(plan.OpMin, e3, plan.Leaf(plan.OpParam, 2)) return []plan.Expr{e4, e3} }"
	if got := inline(jen.Block(append(l.exprs.definitions, jen.Return(value))...)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
