package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A routine is an array func or a rule with arguments. Each call adds its statements to the caller's block,
// with a symbol for each argument and local. An argument is substituted, and copied only where that would differ.

// callArrayFunc checks a call of f at name, and returns its results.
func (c *checker) callArrayFunc(f *function, name *syntax.Name, args []value) []value {
	if !c.canHoist(name, args...) {
		return nil
	}
	params := make([]*symbol, len(args))
	for i, v := range args {
		if v.expr != nil && v.expr.Has&(ir.HasReduce|ir.HasLoop) != 0 && v.array == nil {
			// Each statement that used it would work it out again.
			v = c.copyArgument(f, name, i, v)
		}
		params[i] = &symbol{name: f.Params[i], kind: kindArgument, value: v.subscriptable()}
	}
	results := c.runRoutine(f, c.outermost(name), params)
	for i := range results {
		results[i].whole, results[i].pos = name, name.At
	}
	return results
}

func (c *checker) copyArgument(f *function, name *syntax.Name, i int, v value) value {
	defer c.enter(&frame{module: f.module, function: f, call: c.outermost(name)})()
	return c.copyOf(v, v.defaultType(), c.label(f.Params[i].Text), c.callerPos(name.At))
}

// callRule checks the call of a rule with arguments.
func (c *checker) callRule(e *syntax.Call) {
	name, f := &e.Func, c.calledRule(e.Func.Text)
	if f == nil {
		c.unknownCalledRule(name)
	}
	if f == nil || !c.mayCall(f, name, len(e.Args)) {
		c.skipCall()
		return
	}
	if caller := c.frame.function; caller != nil && caller.kind == arrayFunc && c.assignsBuffers(f) {
		c.errorf(name.At, "a func cannot call rule %s, which assigns the spec's buffers", name.Text)
		c.skipCall()
		return
	}
	c.adoptOptions(f.rule, name)
	params, changed := make([]*symbol, len(e.Args)), map[*ir.Buffer]bool{}
	for i, arg := range e.Args {
		assigned := c.assigns(f, f.Params[i].Text)
		if params[i] = c.reference(arg, f.Params[i], assigned); assigned && params[i].value.array != nil {
			changed[params[i].value.array.buffer] = true
		}
	}
	assignsBuffers := c.assignsBuffers(f)
	changes := func(b *ir.Buffer) bool { return changed[b] || assignsBuffers && b.Declared && b.Role != plan.In }
	for i, param := range params {
		params[i] = c.freeze(param, changes, func(v value) value { return c.copyArgument(f, name, i, v) })
	}
	c.runRoutine(f, c.outermost(name), params)
}

// adoptOptions gives the options of a called rule to the rule that its statements join.
func (c *checker) adoptOptions(called syntax.Rule, call *syntax.Name) {
	b := c.block
	if called.Workgroup != 0 && b.workgroup != 0 && called.Workgroup != b.workgroup {
		c.errorf(call.At, "rule %s pins workgroup %d, but %s already has %d; call it as a step of its own", call.Text, called.Workgroup, b.owner, b.workgroup)
	}
	b.workgroup, b.noFuse = cmp.Or(b.workgroup, called.Workgroup), b.noFuse || called.NoFuse
}

// skipCall notes that what a call would have assigned is unknown. Without errors it is only that of an unused routine.
func (c *checker) skipCall() { c.partial = c.partial || len(c.errs) > 0 }

// reference returns the symbol for an argument of a rule. An element is a value unless the rule assigns it.
func (c *checker) reference(arg syntax.Expr, param syntax.Name, assigned bool) *symbol {
	root := c.referenced(arg)
	var sym *symbol
	if root != nil {
		sym = c.symbol(root.Text)
	}
	stored := sym != nil && (sym.kind == kindBuffer || sym.kind == kindTemp || sym.assignable)
	if stored && isName(arg, root.Text) {
		return sym
	}
	var v value
	if e, ok := arg.(*syntax.Index); ok && stored && assigned && !e.Leading {
		array := c.indexed(e)
		if s := c.subscripts(e, array, true); s != nil {
			v = c.subArray(&e.Array, array, s.subs)
		}
	} else {
		v = c.value(arg)
	}
	if !v.valid() && assigned {
		c.skipCall()
	}
	return &symbol{name: param, kind: kindArgument, value: v.subscriptable(), assignable: stored && v.array != nil}
}

// referenced returns the name that an argument is all or part of, or nil.
func (c *checker) referenced(arg syntax.Expr) *syntax.Name {
	switch e := arg.(type) {
	case *syntax.Name:
		return e
	case *syntax.Index:
		if e.Of == nil {
			return &e.Array
		}
	case *syntax.Call:
		if e.Func.Text == "padded" && c.funcs["padded"] == nil && len(e.Args) == 2 {
			return c.referenced(e.Args[0])
		}
	}
	return nil
}

// freeze returns an argument that keeps what it meant at the call while the rule changes buffers.
func (c *checker) freeze(arg *symbol, changes func(*ir.Buffer) bool, keep func(value) value) *symbol {
	if arg.kind != kindArgument || !arg.value.valid() || arg.value.number != nil {
		return arg
	}
	frozen, v := *arg, arg.value
	if !arg.assignable {
		if v.array != nil && v.array.table != nil && len(c.loads(changes, v.prefix()...)) == 0 {
			return arg
		}
		e := c.as(v, v.defaultType())
		if v.expr != nil && e.Has&(ir.HasReduce|ir.HasLoop) != 0 || len(c.loads(changes, e)) > 0 {
			frozen.value = keep(v)
		}
		return &frozen
	}
	if len(c.loads(changes, v.prefix()...)) > 0 {
		prefix := slices.Clone(v.prefix())
		for i, sub := range prefix {
			if sub.Has&ir.HasLoad != 0 {
				prefix[i] = keep(typed(sub)).expr
			}
		}
		all := v.array.value
		all.view = &view{padding: v.padding()}
		frozen.value = c.subArray(&arg.name, all, prefix)
	}
	return &frozen
}

// assignedNames returns the names that statements assign, or pass to a rule that assigns them.
func (c *checker) assignedNames(stmts []*syntax.Stmt) (names []syntax.Name) {
	for _, s := range stmts {
		for _, t := range s.Targets {
			if t.Array.Text != "_" {
				names = append(names, t.Array)
			}
		}
		if s.Call != nil {
			names = append(names, c.assignedArguments(s.Call)...)
		}
	}
	return names
}

func (c *checker) assignedArguments(call *syntax.Call) (names []syntax.Name) {
	f := c.calledRule(call.Func.Text)
	for i, arg := range call.Args {
		if name := c.referenced(arg); f != nil && i < len(f.Params) && name != nil && !isQualified(name.Text) && c.assigns(f, f.Params[i].Text) {
			names = append(names, *name)
		}
	}
	return names
}

// A survey is what a routine assigns, as far as its text tells.
type survey struct {
	names []syntax.Name
	times map[string]int
	// buffers is set if it or a rule that it calls assigns a buffer of the spec by that buffer's own name.
	buffers, knowsBuffers bool
}

func (c *checker) survey(f *function) *survey {
	if f.survey == nil {
		defer c.enter(&frame{module: f.module})()
		f.survey = &survey{times: map[string]int{}}
		f.survey.names = c.assignedNames(f.Stmts)
		for _, name := range f.survey.names {
			f.survey.times[name.Text]++
		}
	}
	return f.survey
}

func (c *checker) assigns(f *function, name string) bool { return c.survey(f).times[name] > 0 }

func (c *checker) assignsBuffers(f *function) bool {
	s := c.survey(f)
	if !s.knowsBuffers {
		s.knowsBuffers = true
		s.buffers = slices.ContainsFunc(s.names, func(name syntax.Name) bool { return f.writesSpec(name.Text) }) ||
			slices.ContainsFunc(f.Stmts, func(stmt *syntax.Stmt) bool {
				if stmt.Call == nil {
					return false
				}
				callee := f.module.calledRule(stmt.Call.Func.Text)
				return callee != nil && c.assignsBuffers(callee)
			})
	}
	return s.buffers
}

// writesSpec reports whether, as a target in f, name is the spec's buffer and not an argument or a local.
func (f *function) writesSpec(name string) bool {
	sym := f.module.symbols[name]
	return f.kind == calledRule && sym != nil && sym.kind == kindBuffer && (sym.buffer == nil || sym.buffer.Role != plan.In) && !f.hasParam(name)
}

func (f *function) hasParam(name string) bool {
	return slices.ContainsFunc(f.Params, func(param syntax.Name) bool { return param.Text == name })
}

// runRoutine adds the statements of f to the block, and returns its results. call is the user's outermost.
func (c *checker) runRoutine(f *function, call *syntax.Name, params []*symbol) []value {
	lost := slices.ContainsFunc(params, func(p *symbol) bool { return p.kind == kindArgument && !p.value.valid() })
	c.depth++
	defer func() { c.depth-- }()
	if lost && f.checked || !c.spend(c.latest, 16+4*len(params)+2*len(c.survey(f).names)) {
		for _, param := range params {
			param.assigned, param.read = param.assigned || param.kind == kindTemp, true
		}
		c.skipCall()
		return nil
	}
	defer c.enter(&frame{module: f.module, function: f, call: call, locals: map[string]*symbol{}})()
	for i, param := range f.Params {
		c.frame.locals[param.Text] = params[i]
	}
	var temps []*symbol
	for _, name := range slices.Concat(f.Results, c.survey(f).names) {
		if c.frame.locals[name.Text] == nil && !f.writesSpec(name.Text) {
			sym := &symbol{name: name, kind: kindTemp, label: c.label(name.Text), read: len(temps) < len(f.Results)}
			c.frame.locals[name.Text], temps = sym, append(temps, sym)
		}
	}
	f.active, f.checked = true, true
	before := c.faults
	for _, stmt := range f.Stmts {
		c.statement(stmt)
	}
	f.active = false
	if c.faults == before && !lost && !c.partial {
		c.unusedLocals(f, temps)
	}
	var results []value
	for _, sym := range temps[:len(f.Results)] {
		if !c.assigns(f, sym.name.Text) {
			c.errorf(sym.name.At, "func %s never assigns its result %s", f.Name.Text, sym.name.Text)
		}
		results = append(results, sym.value)
	}
	return results
}

// unusedLocals reports the temps of a call that nothing reads, as unusedBuffers does the spec's.
func (c *checker) unusedLocals(f *function, temps []*symbol) {
	for _, sym := range temps {
		if sym.read {
			continue
		}
		var known []string
		for _, name := range slices.Concat(f.Results, f.Params) {
			known = append(known, name.Text)
		}
		hint := diag.DidYouMean(sym.name.Text, known)
		if outer := c.symbols[sym.name.Text]; outer != nil && hint == "" {
			hint = "; to assign the spec's own " + sym.name.Text + ", pass it to a rule as an argument"
		}
		c.errorf(sym.name.At, "%s is a temp of %s %s that nothing reads, so it is unused: read it or remove it%s", sym.name.Text, f.kind, f.Name.Text, hint)
	}
}

func (c *checker) unknownCalledRule(name *syntax.Name) {
	switch text := name.Text; {
	case c.stopped:
	case isQualified(text):
		c.unknownImported(name, "rule")
	case c.module == c.root && c.rules[text] != nil:
		c.errorf(name.At, "rule %s has no arguments, so it can only be a step, written without brackets", text)
	case c.funcs[text] != nil || isBuiltin(text):
		c.errorf(name.At, "%s is a function and not a rule, so assign its result, as in y = %[1]s(...)", text)
	default:
		hint := c.importHint(text)
		if hint == "" {
			hint = diag.Suggest(text, slices.Sorted(maps.Keys(c.calledRules)))
		}
		c.errorf(name.At, "unknown rule %s%s", text, hint)
	}
}
