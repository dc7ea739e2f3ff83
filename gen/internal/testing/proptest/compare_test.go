package proptest_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/runtime/plan"
)

func TestASpectrumMayErrByItsRowsNormAlone(t *testing.T) {
	for _, test := range []struct {
		typ     plan.Type
		element int
		off     float64
		ok      bool
	}{{plan.F32, 1, 5e-4, true}, {plan.F32, 1, 2e-3, false}, {plan.F32, 3, 5e-6, false}, {plan.F64, 1, 1e-12, true}, {plan.F64, 1, 1e-11, false}} {
		part := func(name string, values ...float64) tensor.Named {
			data := tensor.New(test.typ, 2, 2)
			for i, x := range values {
				data.Set(i, tensor.FromFloat(test.typ, x))
			}
			return tensor.Named{Name: name, Tensor: data}
		}
		im := part("im", 1000, 0, 0, 0)
		c := proptest.Case{Want: tensor.Outputs{part("re", 0, 0, 1, 0), im}, Spectra: map[string]string{"re": "im", "im": "re"}}
		re := part("re", 0, 0, 1, 0)
		re.Set(test.element, tensor.FromFloat(test.typ, test.off))
		if err := c.Judge(tensor.Outputs{re, im}, nil); (err == nil) != test.ok {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
