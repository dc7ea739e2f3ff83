package compile_test

import (
	"reflect"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

func TestOnlyAlikeStepsShareCode(t *testing.T) {
	const declarations = `
dims: {N: dynamic, M: dynamic}
params: {p: f32, q: f32}
buffers:
  a: &vector {type: f32, shape: [N], role: state}
  b: *vector
  long: {type: f32, shape: [M], role: state}
  half: {type: f16, shape: [N], role: state}
programs:
  run: [{repeat: N, steps: [one]}, {repeat: N, steps: [two]}, {repeat: N, steps: [one]}]
rules:
  one: a = a * p + 1
  two: `
	for statement, loops := range map[string]int{
		"b = b * p + 1":       1,
		"b = a * p + 1":       2,
		"b = b * q + 1":       2,
		"b = b * p + 2":       2,
		"long = long * p + 1": 2,
		"half = half * p + 1": 2,
	} {
		result := mustBuild(t, declarations+statement, compile.Options{Loops: true})
		if kernels := result.Plan.Kernels; len(kernels) != 2 || kernels[1].Name != "two" || len(result.Loops) != loops {
			t.Errorf("%s: got %d kernels and %d Go loops, want 2 and %d", statement, len(kernels), len(result.Loops), loops)
		}
	}
}

// A field that lowering reads and a signature lacks would let different dispatches share a kernel.
func TestSignaturesKnowEveryField(t *testing.T) {
	for typ, fields := range map[reflect.Type]int{
		reflect.TypeFor[layout.Dispatch](): 9,
		reflect.TypeFor[layout.Loop]():     9,
		reflect.TypeFor[fuse.Kernel]():     6,
		reflect.TypeFor[fuse.Nest]():       18,
		reflect.TypeFor[fuse.TimeTile]():   4,
		reflect.TypeFor[flow.Node]():       17,
		reflect.TypeFor[flow.Row]():        13,
		reflect.TypeFor[flow.Tap]():        4,
		reflect.TypeFor[flow.Origin]():     10,
		reflect.TypeFor[flow.Chunks]():     5,
		reflect.TypeFor[ir.Expr]():         15,
	} {
		if typ.NumField() != fields {
			t.Errorf("%v has %d fields, not %d: add the new one to signature.go if lowering reads it", typ, typ.NumField(), fields)
		}
	}
}
