package check_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
)

// An affine is the coefficients of 1, N, i and k.
type affine [4]int

func (a affine) String() string {
	return fmt.Sprintf("%d + %d*N + %d*i + %d*k", a[0], a[1], a[2], a[3])
}

func (a affine) at(n, i, k int) int { return a[0] + a[1]*n + a[2]*i + a[3]*k }

// evalDims evaluates an expression of one dim; a bool is 0 or 1.
func evalDims(e *ir.Expr, n int) int {
	switch e.Op {
	case ir.OpConst:
		return int(int32(e.Bits))
	case ir.OpDim:
		return n
	}
	x, y := evalDims(e.Args[0], n), evalDims(e.Args[1], n)
	truth := map[bool]int{true: 1}
	return map[ir.Op]int{ir.OpAdd: x + y, ir.OpSub: x - y, ir.OpMul: x * y, ir.OpLt: truth[x < y], ir.OpLe: truth[x <= y], ir.OpLogicalOr: x | y}[e.Op]
}

// The check must never refuse dims for which every read is inside, and for rectangular ranges it must refuse all others.
func TestBoundsAgainstEnumeration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			draw := func(terms int) (a affine) {
				for i := range terms {
					a[i] = rapid.SampledFrom([]int{0, 0, 1, 1, -1, 2, -2}).Draw(t, "coefficient")
				}
				return a
			}
			inner := rapid.IntRange(2, 3).Draw(t, "terms of the inner range")
			iLo, iHi, kLo, kHi, sub := draw(2), draw(2), draw(inner), draw(inner), draw(4)
			leaves := func(n int) bool {
				for i := iLo.at(n, 0, 0); i < iHi.at(n, 0, 0); i++ {
					for k := kLo.at(n, i, 0); k < kHi.at(n, i, 0); k++ {
						if at := sub.at(n, i, k); at < 0 || at >= n {
							return true
						}
					}
				}
				return false
			}
			outer, innerRange := strings.NewReplacer(" + 0*i + 0*k", ""), strings.NewReplacer(" + 0*k", "")
			rule := fmt.Sprintf("s += sum(x[%s] for k in %s) for i in %s", sub,
				innerRange.Replace(fmt.Sprintf("range(%s, %s)", kLo, kHi)), outer.Replace(fmt.Sprintf("range(%s, %s)", iLo, iHi)))
			load := func(n any) (*ir.Spec, error) {
				spec, err := check.Load("s.yaml", fmt.Appendf(nil,
					"dims: {N: %v}\nbuffers: {x: {type: f32, shape: [N], role: in}, s: {type: f32, role: out}}\nrules:\n  r: %s", n, rule))
				if err != nil && !strings.Contains(err.Error(), "boundary") {
					t.Fatal(err)
				}
				return spec, err
			}
			judge := func(how string, n int, refused bool) {
				if refused != leaves(n) && (refused || inner == 2) {
					t.Fatalf("%s with a %s N of %d: refused is %t", rule, how, n, refused)
				}
			}
			n := rapid.IntRange(1, 6).Draw(t, "N")
			_, err := load(n)
			judge("fixed", n, err != nil)
			spec, err := load("dynamic")
			if err != nil {
				judge("dynamic", 30, true)
				continue
			}
			for n := range 7 {
				refused := false
				for _, r := range spec.Requires {
					refused = refused || evalDims(r.Holds, n) == 0
				}
				judge("dynamic", n, refused)
			}
		}
	})
}
