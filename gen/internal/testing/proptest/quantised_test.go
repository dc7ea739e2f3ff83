package proptest_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

// TestQuantised runs some cases optimised, and with -long all of them in every mode.
func TestQuantised(t *testing.T) {
	runner, modes := newRunner(t), proptest.Modes
	if !*long {
		modes = modes[:1]
	}
	for _, q := range proptest.QuantisedCases(*long) {
		t.Run(q.String(), func(t *testing.T) {
			t.Parallel()
			c, err := q.Case(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if failure := runner.Check(t.Context(), c, modes...); failure != nil {
				t.Errorf("%v\n%s", failure, c.Source)
			}
		})
	}
}
