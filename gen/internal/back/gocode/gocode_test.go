package gocode

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"path/filepath"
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
	got := inline(l.value(reflect.ValueOf(later{200, plan.Int64 | plan.Subgroups, [][]int64{{-1}}, "a\xff", nil}), true))
	for _, want := range []string{"Op: plan.Op(200)", "Needs: plan.Int64 | plan.Subgroups", "Rows: [][]int64{{-1}}", `Data: "\x61\xff"`} {
		if !strings.Contains(got, want) || l.err != nil {
			t.Errorf("%s lacks %s (%v)", got, want, l.err)
		}
	}
	if l.value(reflect.ValueOf(later{Hook: func() {}}), true); l.err == nil {
		t.Error("a function was left out silently")
	}
}

// TestEnumNames compares the table with the source of package plan.
func TestEnumNames(t *testing.T) {
	paths, _ := filepath.Glob("../../../../runtime/plan/*.go")
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		if file, err := parser.ParseFile(fset, path, nil, 0); err == nil && file.Name.Name == "plan" {
			files = append(files, file)
		}
	}
	// Constants need no imports, so errors about those do not matter.
	pkg, _ := (&types.Config{Error: func(error) {}}).Check("plan", fset, files, nil)
	checked := 0
	for typ := range enumNames {
		for _, name := range pkg.Scope().Names() {
			c, ok := pkg.Scope().Lookup(name).(*types.Const)
			if !ok || c.Type().String() != typ.String() {
				continue
			}
			value, _ := constant.Uint64Val(c.Val())
			if got := inline(enum(reflect.ValueOf(value).Convert(typ))); got != "plan."+name {
				t.Errorf("plan.%s is printed as %s", name, got)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no constants")
	}
}

func TestRepeatedExpressionsGetNames(t *testing.T) {
	blocks := plan.Apply(plan.OpDiv, plan.Apply(plan.OpAdd, plan.Leaf(plan.OpDim, 0), plan.Const(63)), plan.Const(64))
	fields := reflect.ValueOf([]plan.Expr{plan.Apply(plan.OpMin, blocks, plan.Leaf(plan.OpParam, 2)), blocks})
	l := &literal{plan: &plan.Plan{Dims: []plan.Dim{{Name: "N"}}}, exprs: newExprs()}
	l.value(fields, true)
	l.exprs.counted = true
	value := l.value(fields, true)
	want := "{ dimN := plan.Leaf(plan.OpDim, 0) " +
		"// (N + 63) / 64 e1 := plan.Apply(plan.OpDiv, plan.Apply(plan.OpAdd, dimN, plan.Const(63)), plan.Const(64)) " +
		"// min(e1, param(2)) e2 := plan.Apply(plan.OpMin, e1, plan.Leaf(plan.OpParam, 2)) return []plan.Expr{e2, e1} }"
	if got := inline(jen.Block(append(l.exprs.definitions, jen.Return(value))...)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
