package check

import (
	"go/token"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A rule is checked when a program first reaches it, since the programs' order, not the file's,
// says which assignment to an undeclared temp is the first.
type rule struct {
	decl    syntax.Rule
	checked *ir.Rule
	block   *block
}

// A schedule is what the runs of all programs share.
type schedule struct {
	byName map[string]*syntax.Program
	// stepRules has the rule that each step with arguments stands for.
	stepRules map[*syntax.Call]*rule
	// unnamed has those, and the rules that work out the calls in conditions.
	unnamed []*rule
}

// programs checks the programs and the rules, and lists the buffers that those brought about.
func (c *checker) programs() {
	all := syntax.Program{Name: syntax.Name{At: c.file.Source.Pos(0), Text: "run"}}
	var rules []*rule
	for _, decl := range c.file.Rules {
		if other := c.calledRules[decl.Name.Text]; !decl.Called {
			if other != nil {
				c.errorf(decl.Name.At, "rule %s is repeated%s", decl.Name.Text, c.note(other.Name.At, "the other is here"))
			}
			c.rules[decl.Name.Text] = &rule{decl: decl}
			rules, all.Steps = append(rules, c.rules[decl.Name.Text]), append(all.Steps, &decl.Name)
		}
	}
	if len(c.file.Programs) == 0 {
		c.file.Programs = []syntax.Program{all}
	}
	s := &schedule{byName: map[string]*syntax.Program{}, stepRules: map[*syntax.Call]*rule{}}
	for i, decl := range c.file.Programs {
		s.byName[decl.Name.Text] = &c.file.Programs[i]
	}
	for _, decl := range c.file.Programs {
		c.program = decl.Name.Text
		r := &run{checker: c, schedule: s, within: []string{decl.Name.Text}}
		c.spec.Programs = append(c.spec.Programs, &ir.Program{
			Name: decl.Name.Text, Pos: c.position(decl.Name.At), Steps: r.steps(decl.Steps),
			Promised: decl.PromisePos.IsValid(), Dispatches: decl.Dispatches, PromisePos: c.position(decl.PromisePos),
		})
	}
	c.program = ""
	rules = append(rules, s.unnamed...)
	for _, r := range rules {
		c.spec.Rules = append(c.spec.Rules, c.rule(r))
	}
	c.listBuffers(rules)
}

func (c *checker) listBuffers(rules []*rule) {
	for _, sym := range c.ordered {
		if sym.kind == kindTemp && sym.buffer != nil {
			c.spec.Buffers = append(c.spec.Buffers, sym.buffer)
		}
	}
	for _, r := range rules {
		c.spec.Buffers = append(c.spec.Buffers, r.block.temps...)
	}
	for _, m := range append([]*module{c.root}, c.imported...) {
		for _, sym := range m.ordered {
			c.spec.Buffers = append(c.spec.Buffers, sym.table.used()...)
		}
	}
}

func (c *checker) rule(r *rule) *ir.Rule {
	if r.checked != nil {
		return r.checked
	}
	decl := r.decl
	if r.block == nil {
		r.block = c.collect("rule "+decl.Name.Text, func() {
			c.block.workgroup, c.block.noFuse = decl.Workgroup, decl.NoFuse
			for _, stmt := range decl.Stmts {
				c.sites = map[*ir.Expr]token.Pos{}
				c.statement(stmt)
			}
		})
	}
	r.checked = &ir.Rule{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Stmts: r.block.stmts, Workgroup: r.block.workgroup, NoFuse: r.block.noFuse}
	return r.checked
}

// A run follows one program's steps in order.
type run struct {
	*checker
	*schedule
	passes []*symbol
	// within has the program, and those that it has entered as steps.
	within []string
	// nesting counts the enclosing steps.
	nesting int
}

func (r *run) steps(list []syntax.Step) []ir.Step {
	r.nesting++
	defer func() { r.nesting-- }()
	var steps []ir.Step
	for _, step := range list {
		switch step := step.(type) {
		case *syntax.Name:
			steps = append(steps, r.named(step)...)
		case *syntax.Call:
			steps = append(steps, r.step(r.stepRule(step), step.Pos()))
		case *syntax.Loop:
			steps = append(steps, r.loop(step))
		case *syntax.Branch:
			steps = append(steps, r.branch(step)...)
		}
	}
	return steps
}

// step returns a rule as the step at pos.
func (r *run) step(found *rule, pos token.Pos) ir.Step {
	step := r.rule(found)
	if len(r.within) > 1 {
		// Programs that name each other can stand for exponentially many statements.
		r.spend(pos, 16*(1+len(step.Stmts)))
	}
	r.follow(&found.block.effects, pos)
	return step
}

// named returns the steps of a rule or a program. If both have the name, the rule is meant.
func (r *run) named(name *syntax.Name) []ir.Step {
	found, program := r.rules[name.Text], r.byName[name.Text]
	switch at := slices.Index(r.within, name.Text); {
	case found != nil:
		return []ir.Step{r.step(found, name.At)}
	case !r.spend(name.At, 16):
	case r.calledRules[name.Text] != nil:
		r.errorf(name.At, "rule %s takes %s, so call it, as in %[1]s(...)", name.Text, plural(len(r.calledRules[name.Text].Params), "argument"))
	case program == nil:
		r.unknownRule(name)
	case at >= 0:
		r.errorf(name.At, "program %s runs itself, which is a cycle: %s runs %[1]s", name.Text, strings.Join(r.within[at:], " runs "))
	case r.nesting > syntax.MaxNesting:
		r.errorf(name.At, "programs and loops are nested deeper than the limit of %d levels", syntax.MaxNesting)
	default:
		r.within = append(r.within, name.Text)
		defer func() { r.within = r.within[:len(r.within)-1] }()
		return r.steps(program.Steps)
	}
	r.partial = true
	return nil
}

func (r *run) unknownRule(name *syntax.Name) {
	var known []string
	for _, decl := range r.file.Rules {
		known = append(known, decl.Name.Text)
	}
	for _, decl := range r.file.Programs {
		if !slices.Contains(r.within, decl.Name.Text) {
			known = append(known, decl.Name.Text)
		}
	}
	r.errorf(name.At, "unknown rule %s%s", name.Text, diag.Suggest(name.Text, known))
}

// stepRule returns a rule whose one statement is call. It has the name of the rule that it calls.
func (r *run) stepRule(call *syntax.Call) *rule {
	if r.stepRules[call] == nil {
		r.stepRules[call] = &rule{decl: syntax.Rule{Name: call.Func, Stmts: []*syntax.Stmt{{Call: call}}}}
		r.unnamed = append(r.unnamed, r.stepRules[call])
	}
	return r.stepRules[call]
}
