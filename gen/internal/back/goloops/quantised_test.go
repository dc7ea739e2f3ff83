package goloops_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

func TestQuantised(t *testing.T) {
	m, cases := newModule(t), proptest.QuantisedCases(*long)
	if !*long {
		// Building each takes a third of a second.
		cases = cases[:10]
	}
	for _, q := range cases {
		c := must(q.Case(t.Context()))(t)
		m.addCase(q.String(), c, m.generate(t, must(c.Spec())(t), compile.Options{}))
	}
	m.run(t)
}
