package interp

import (
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A value evaluates an expression at the current values of its variables.
type value func() uint64

func constant(bits uint64) value { return func() uint64 { return bits } }

// A compiler turns the expressions of one statement into values.
type compiler struct {
	*machine
	rule, target string
	backward     bool
	users        map[*ir.Expr]int
	values       map[*ir.Expr]value
	// results has the final values of each func loop, as of its last evaluation.
	results map[*ir.Expr][]uint64
	// nest has the variables around the expression being compiled, outermost first.
	nest []*ir.Var
	// stored has the range of each index that runs over stored entries.
	stored map[*ir.Var]ir.Range
}

func newCompiler(m *machine, rule, target string, roots ...*ir.Expr) *compiler {
	c := &compiler{
		machine:  m,
		backward: m.inBackward,
		rule:     rule,
		target:   target,
		users:    map[*ir.Expr]int{},
		values:   map[*ir.Expr]value{},
		stored:   map[*ir.Var]ir.Range{},
		results:  map[*ir.Expr][]uint64{},
	}
	ir.Walk(func(e *ir.Expr) bool {
		for _, arg := range e.Args {
			c.users[arg]++
		}
		return true
	}, roots...)
	return c
}

func (c *compiler) fault(kind plan.Fault, buffer string) {
	if c.err == nil && (!c.backward || kind == plan.BadWrite || kind == plan.Collision) {
		c.fail(&compute.FaultError{Fault: kind, Rule: c.rule, Buffer: buffer})
	}
}

// compile returns the value of e. What is shared or costly is remembered, but never computed ahead of need: guards still guard.
func (c *compiler) compile(e *ir.Expr) value {
	if v := c.values[e]; v != nil {
		return v
	}
	v := c.operation(e)
	if e.Op == ir.OpReduce && c.recurs(e.Free) {
		v = c.rememberAll(e.Free, v)
	}
	if e.Op == ir.OpReduce || e.Op == ir.OpLoop || len(e.Args) > 0 && c.users[e] > 1 {
		v = c.rememberLast(e.Free, v)
	}
	c.values[e] = v
	return v
}

func (c *compiler) compileAll(exprs []*ir.Expr) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = c.compile(e)
	}
	return values
}

func (c *compiler) operation(e *ir.Expr) value {
	if v := c.ofEntry(e); v != nil {
		return v
	}
	switch e.Op {
	case ir.OpConst:
		return constant(e.Bits)
	case ir.OpDim:
		return constant(uint64(c.dims[e.Dim]))
	case ir.OpParam:
		return constant(c.params[e.Param])
	case ir.OpVar:
		return read(cell(c.vars, e.Var))
	case ir.OpPass:
		return read(cell(c.passes, e.Pass))
	case ir.OpLoad:
		return c.load(e)
	case ir.OpReduce:
		return c.reduce(e)
	case ir.OpLoop:
		return c.funcLoop(e)
	case ir.OpCollides:
		collides := c.compile(e.Args[0])
		return func() uint64 {
			if collides() != 0 {
				c.fault(plan.Collision, e.Buffer.Name)
			}
			return 0
		}
	case ir.OpResult:
		run := c.compile(e.Args[0])
		result := &c.results[e.Args[0]][e.Bits]
		return func() uint64 {
			run()
			return *result
		}
	}
	args := c.compileAll(e.Args)
	switch len(args) {
	case 1:
		return applyUnary(e, args[0])
	case 2:
		return c.applyBinary(e, args[0], args[1])
	}
	x, y, z := args[0], args[1], args[2]
	if e.Op == ir.OpFma {
		return func() uint64 { return fma(e.Type, x(), y(), z()) }
	}
	return choose(x, y, z)
}

func read(cell *uint64) value { return func() uint64 { return *cell } }

func choose(cond, yes, no value) value {
	return func() uint64 {
		if cond() != 0 {
			return yes()
		}
		return no()
	}
}

func applyUnary(e *ir.Expr, x value) value {
	var f unaryFunc
	switch e.Op {
	case ir.OpBitcast:
		return x
	case ir.OpConvert:
		f = conversion(e.Args[0].Type, e.Stored)
	default:
		f = unaryOp(e.Op, e.Args[0].Type)
	}
	return func() uint64 { return f(x()) }
}

func (c *compiler) applyBinary(e *ir.Expr, x, y value) value {
	switch e.Op {
	case ir.OpLogicalAnd:
		return choose(x, y, constant(0))
	case ir.OpLogicalOr:
		return choose(x, constant(1), y)
	}
	f := binaryOp(e.Op, e.Args[0].Type)
	switch {
	case e.Op == ir.OpShl || e.Op == ir.OpShr || e.Op == ir.OpRotl:
		countType := e.Args[1].Type
		return func() uint64 { return f(x(), uint64(tensor.Int(countType, y()))) }
	case e.Type.IsInteger() && (e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod):
		return func() uint64 {
			a, b := x(), y()
			if b == 0 {
				c.fault(plan.DivideByZero, c.target)
				return 0
			}
			return f(a, b)
		}
	}
	return func() uint64 { return f(x(), y()) }
}

// funcLoop returns a value that runs the loop e for its effect on c.results.
func (c *compiler) funcLoop(e *ir.Expr) value {
	loop := e.FuncLoop()
	span, init := c.span(loop.Range), c.compileAll(loop.Init)
	defer c.enter(e.Bound...)()
	while, next := c.compile(loop.While), c.compileAll(loop.Next)
	carried, results := c.cells(loop.Carried), make([]uint64, len(loop.Carried))
	c.results[e] = results
	return func() uint64 {
		for i, v := range init {
			results[i] = v()
		}
		lo, hi := span.bounds()
		for k := lo; k < hi && c.running(); k++ {
			span.set(k)
			for i, v := range results {
				*carried[i] = v
			}
			if while() == 0 {
				break
			}
			for i, v := range next {
				results[i] = v()
			}
		}
		return 0
	}
}

// enter adds vars to the nest until leave is called.
func (c *compiler) enter(vars ...*ir.Var) (leave func()) {
	depth := len(c.nest)
	c.nest = append(c.nest, vars...)
	return func() { c.nest = c.nest[:depth] }
}

func (c *compiler) cells(vars []*ir.Var) []*uint64 {
	cells := make([]*uint64, len(vars))
	for i, v := range vars {
		cells[i] = cell(c.vars, v)
	}
	return cells
}
