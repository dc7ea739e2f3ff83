package specgen

import (
	"fmt"

	"github.com/kiln/kiln/runtime/plan"
)

// branch returns an if step, which is a loop of at most one pass.
func (g *generator) branch(body func(*generator) step) step {
	if len(g.pool) == 0 {
		g.input(g.valueType(), g.shape())
	}
	conditions := []string{g.stopCondition(), "!(" + g.stopCondition() + ")", g.param(plan.I32, g.Uint64N(3)) + " > 0", pick(g, g.axes...).name + " % 3 != 0"}
	for _, pass := range g.passes {
		conditions = append(conditions, pass+" % 2 == 1", pass+" != 1")
	}
	cond := pick(g, conditions...)
	return step{header: fmt.Sprintf(`if: "%s"`, cond), plainHeader: fmt.Sprintf(`repeat: 1, while: "%s"`, cond), body: []step{body(g)}}
}

// control nests branches, and loops whose counts follow an outer pass, around changes to a buffer.
func (g *generator) control() step {
	const most = 4
	g.input(g.numberType(), g.shape())
	change := func(g *generator) step {
		if g.chance(25) {
			return g.anyCall()
		}
		return g.rule((*generator).update)
	}
	triangle := func(g *generator) step {
		count := fmt.Sprintf(pick(g, "%s", "%s + 1", "3 - %s", "max(%s - 1, 1)", "popcount(%s)", "1 << (%s / 2)"), g.passes[len(g.passes)-1])
		var pass string
		loop := g.repeat(most, false, func() []step {
			pass = g.passes[len(g.passes)-1]
			return []step{pick(g, change, func(g *generator) step { return g.branch(change) })(g)}
		})
		loop.header = fmt.Sprintf(`repeat: "%s", as: %s`, count, pass)
		loop.plainHeader = fmt.Sprintf(`repeat: %d, as: %s, while: "%[2]s < (%s)"`, most, pass, count)
		return loop
	}
	if g.chance(20) {
		return g.branch(change)
	}
	return g.repeat(pick(g, 2, 3, most), true, func() []step {
		body := []step{pick(g, triangle, func(g *generator) step { return g.branch(pick(g, change, change, triangle)) })(g)}
		if g.chance(40) {
			body = append(body, change(g))
		}
		return body
	})
}
