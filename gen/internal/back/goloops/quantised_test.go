package goloops_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

func TestQuantised(t *testing.T) {
	m := newModule(t)
	for _, q := range proptest.QuantisedCases(*long) {
		c := must(q.Case(t.Context()))(t)
		m.addCase(q.String(), c, m.generate(t, must(c.Spec())(t), compile.Options{}))
	}
	m.run(t)
}
