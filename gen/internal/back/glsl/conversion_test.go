package glsl_test

import (
	"math"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/accuracy"
)

// Mesa 26 drops a conversion and its inverse, and with them a rounding, unless the runtime forbids it.
func TestRoundTripsAreExact(t *testing.T) {
	for _, typ := range valueTypes[1:] {
		t.Run(typ.String(), func(t *testing.T) {
			build := func(table *ir.Table, args []*ir.Expr) (trips []*ir.Expr) {
				for _, via := range valueTypes[1:] {
					trips = append(trips, table.Convert(typ, table.Convert(via, args[0])))
				}
				return trips
			}
			operands := accuracy.Operands(typ)
			for i := range operands[0].Len() {
				// A device may flush these on their way through f32.
				if typ.IsFloat() && math.Abs(tensor.Float(typ, operands[0].At(i))) < 0x1p-126 {
					operands[0].Set(i, 0)
				}
			}
			accuracy.CheckExact(t, build, operands, evaluate(t, build, operands...))
		})
	}
}
