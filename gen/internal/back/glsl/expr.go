package glsl

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// code is a printed expression, with how tightly its outermost operator binds.
type code struct {
	text string
	rank rank
}

// A rank is coarser than GLSL's precedence, so that brackets stand where readers expect them.
type rank uint8

const (
	rankSelect rank = iota
	rankLogic
	rankCompare // and the bitwise operators
	rankSum
	rankProduct
	rankUnary
	rankAtom
)

func atom(text string) code { return code{text, rankAtom} }

// above returns c as an operand that binds more tightly than r.
func (c code) above(r rank) string {
	if c.rank > r {
		return c.text
	}
	return "(" + c.text + ")"
}

func infix(a code, operator string, b code) code {
	switch operator {
	case "+", "-":
		return code{a.above(rankSum-1) + " " + operator + " " + b.above(rankSum), rankSum}
	case "*", "/", "%":
		return code{a.above(rankProduct-1) + " " + operator + " " + b.above(rankProduct), rankProduct}
	case "&&", "||":
		left := a.above(rankLogic)
		if a.rank == rankLogic && !strings.Contains(a.text, map[string]string{"&&": "||", "||": "&&"}[operator]) {
			left = a.text
		}
		return code{left + " " + operator + " " + b.above(rankLogic), rankLogic}
	case "<<", ">>", "&", "|", "^":
		return code{a.above(rankSum) + " " + operator + " " + b.above(rankSum), rankCompare}
	}
	return code{a.above(rankCompare) + " " + operator + " " + b.above(rankCompare), rankCompare}
}

func prefix(operator string, a code) code { return code{operator + a.above(rankUnary), rankUnary} }

func choose(cond, a, b code) code {
	return code{cond.above(rankSelect) + " ? " + a.above(rankSelect) + " : " + b.above(rankSelect), rankSelect}
}

func number(n int64) code { return atom(strconv.FormatInt(n, 10)) }

// call calls a function of GLSL or a helper.
func (p *printer) call(name string, args ...code) code {
	if strings.HasPrefix(name, "k_") {
		p.include(name)
	}
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.text
	}
	return atom(name + "(" + strings.Join(texts, ", ") + ")")
}

// typeName spells a value type, and records the feature that it needs.
func (p *printer) typeName(t ir.Type) string {
	switch t {
	case plan.I64, plan.U64:
		p.needs |= plan.Int64
	case plan.F64:
		p.needs |= plan.Float64
	}
	return scalar{t}.T()
}

// rounds reports whether e is float arithmetic that a driver could rewrite unless it is precise.
func rounds(e *ir.Expr) bool { return e.Type.IsFloat() && e.Op.Class() == ir.Arithmetic }

func hasRounding(e *ir.Expr) (found bool) {
	ir.Walk(func(e *ir.Expr) bool {
		found = found || rounds(e)
		return !found
	}, e)
	return found
}

// preciseExpr prints e for assignment to a variable that is declared precise.
func (p *printer) preciseExpr(e *ir.Expr) string {
	p.precise = true
	defer func() { p.precise = false }()
	return p.expr(e).text
}

// expr prints e. Drivers fold NaN * 0 and (a + b) - a unless the result is precise, which only
// a variable can be, so float arithmetic elsewhere gets a statement of its own first.
func (p *printer) expr(e *ir.Expr) code {
	typeName := p.typeName(e.Type)
	switch {
	case e.Op == ir.OpConst:
		text := scalar{e.Type}.constant(e.Bits)
		if text[0] == '-' {
			return code{text, rankUnary}
		}
		return atom(text)
	case e.Op == ir.OpVar:
		name, ok := p.vars[e.Var]
		if !ok {
			p.failf("%s is used before it is defined", e.Var.Name)
		}
		return atom(name)
	case len(e.Args) == 0 || !e.Op.Takes(e.Args[0].Type):
		p.failf("a shader has no %s of type %s", e.Op, e.Type)
		return atom("?")
	case rounds(e) && !p.precise:
		value, name := p.preciseExpr(e), p.name("t")
		p.line("precise %s %s = %s;", typeName, name, value)
		return atom(name)
	}
	if fused, ok := p.contract(e); ok {
		return fused
	}
	if x := e.Args[0]; e.Op == ir.OpConvert && e.Stored.IsInteger() && e.Stored.Size() < 4 && x.Op == ir.OpRound && x.Type == plan.F32 {
		return p.call(fmt.Sprintf("k_nearest_%s_%s", e.Stored, x.Type), p.expr(x.Args[0]))
	}
	args := make([]code, len(e.Args))
	for i, arg := range e.Args {
		if rounds(e) {
			args[i] = p.operand(arg)
		} else {
			args[i] = p.expr(arg)
		}
	}
	if len(e.Free) == 0 && (e.Type.IsFloat() || e.Args[0].Type.IsFloat()) {
		// glslang folds f32 constants in double, and leaves a variable to the driver.
		args[0] = p.variable(e.Args[0], args[0])
	}
	return p.apply(e, args)
}

// variable returns a new variable that holds the printed value of e.
func (p *printer) variable(e *ir.Expr, value code) code {
	name := p.name("t")
	p.line("%s %s = %s;", p.qualified(e.Type, e), name, value.text)
	return atom(name)
}

// operand prints an operand of float arithmetic.
func (p *printer) operand(e *ir.Expr) code {
	if e.Op == ir.OpConst && e.Bits == 0 {
		return p.function("zero", e.Type)
	}
	if v, _ := e.Float(); math.IsInf(v, 0) {
		return infix(p.expr(e), "+", p.function("zero", e.Type))
	}
	return p.expr(e)
}

// contract prints a sum with a product as fma, which being precise keeps the driver from doing.
func (p *printer) contract(e *ir.Expr) (code, bool) {
	if p.kernel.Uncontracted || !e.Type.IsFloat() || e.Op != ir.OpAdd && e.Op != ir.OpSub {
		return code{}, false
	}
	for _, side := range []int{1, 0} {
		if product := e.Args[side]; product.Op == ir.OpMul {
			a, b, c := p.operand(product.Args[0]), p.operand(product.Args[1]), p.operand(e.Args[1-side])
			if e.Op == ir.OpSub && side == 1 {
				a = prefix("-", a)
			} else if e.Op == ir.OpSub {
				c = prefix("-", c)
			}
			return p.function("madd", e.Type, a, b, c), true
		}
	}
	return code{}, false
}

func (p *printer) apply(e *ir.Expr, args []code) code {
	t := e.Args[0].Type
	switch e.Op {
	case ir.OpConvert:
		return p.convert(e.Stored, t, args[0])
	case ir.OpBitcast:
		return atom(scalar{e.Type}.FromBits(scalar{t}.ToBits(args[0].above(rankUnary))))
	case ir.OpHalf:
		return atom(scalar{plan.F16}.widen(args[0].text))
	case ir.OpSelect:
		return choose(args[0], args[1], args[2])
	case ir.OpNot, ir.OpNeg:
		return prefix(e.Op.String(), args[0])
	case ir.OpComplement:
		return prefix("~", args[0])
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		if t == plan.Bool {
			return infix(args[0], map[ir.Op]string{ir.OpAnd: "&&", ir.OpOr: "||", ir.OpXor: "!="}[e.Op], args[1])
		}
		fallthrough
	case ir.OpLogicalAnd, ir.OpLogicalOr, ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpAdd, ir.OpSub, ir.OpMul:
		return infix(args[0], e.Op.String(), args[1])
	case ir.OpDiv, ir.OpRem, ir.OpMod, ir.OpQuo, ir.OpRest:
		return p.divide(e, args[0], args[1])
	case ir.OpShl, ir.OpShr, ir.OpRotl:
		return p.shift(e, args[0], args[1])
	case ir.OpMin, ir.OpMax:
		if p.specialized && e.Op == ir.OpMin {
			return choose(infix(args[0], "<", args[1]), args[0], args[1])
		} else if p.specialized {
			return choose(infix(args[0], ">", args[1]), args[0], args[1])
		}
	case ir.OpAbs:
		if t.IsUnsigned() {
			return args[0]
		}
	case ir.OpSign:
		if t.IsUnsigned() {
			return p.call("min", args[0], atom(scalar{t}.constant(1)))
		}
	case ir.OpRound:
		if t == plan.F32 {
			return p.call("roundEven", args...)
		}
	case ir.OpRsqrt:
		if t == plan.F32 {
			return p.call("inversesqrt", args...)
		}
	}
	return p.function(e.Op.String(), t, args...)
}

// function calls the helper with a name if the type has one, and otherwise GLSL's own function.
func (p *printer) function(name string, t ir.Type, args ...code) code {
	if find(name, t) != "" {
		name = "k_" + name + "_" + t.String()
	}
	return p.call(name, args...)
}

func (p *printer) divide(e *ir.Expr, a, b code) code {
	t, name, operator := e.Type, "rem", "%"
	switch {
	case e.Op == ir.OpDiv || e.Op == ir.OpQuo:
		name, operator = "div", "/"
	case e.Op == ir.OpMod && !t.IsUnsigned():
		name = "mod"
	}
	if t.IsFloat() {
		divisor, _ := e.Args[1].Float()
		if fraction, _ := math.Frexp(divisor); name == "div" && fraction == 0.5 && divisor <= 0x1p126 {
			return infix(a, "/", b)
		}
		return p.function(name, t, a, b)
	}
	divisor, _ := e.Args[1].Int()
	switch {
	case p.specialized:
		return infix(a, operator, b)
	case e.Op == ir.OpQuo || e.Op == ir.OpRest:
		return p.call("int", infix(p.call("uint", a), operator, p.call("uint", b)))
	case t.IsUnsigned() && divisor != 0, name == "div" && divisor > 0:
		return infix(a, operator, b)
	}
	return p.function(name, t, a, b)
}

func (p *printer) shift(e *ir.Expr, a, count code) code {
	n, constant := e.Args[1].Int()
	if e.Op != ir.OpRotl && (p.specialized || constant && 0 <= n && n < int64(scalar{e.Type}.Bits())) {
		return infix(a, e.Op.String(), count)
	}
	if e.Op != ir.OpRotl && e.Args[1].Type.Size() == 8 {
		count = p.call("min", p.call("uint64_t", count), atom("64ul"))
	}
	return p.function(map[ir.Op]string{ir.OpShl: "shl", ir.OpShr: "shr", ir.OpRotl: "rotl"}[e.Op], e.Type, a, p.call("uint", count))
}

func (p *printer) convert(to, from ir.Type, x code) code {
	target := scalar{to}
	switch {
	case to == from:
		return x
	case to == plan.Bool:
		return infix(x, "!=", atom(scalar{from}.constant(0)))
	case to == plan.F16 || to == plan.BF16:
		if from != plan.F32 && from != plan.Bool {
			x = p.function("odd", from, x)
		} else {
			x = p.convert(plan.F32, from, x)
		}
		// NVIDIA's driver 580 drops the device's own conversion where its result is widened again.
		return atom(target.widen(p.function("pack", to, x).text))
	case from.IsFloat() && to.IsInteger():
		return p.call(fmt.Sprintf("k_saturate_%s_%s", to, from), x)
	case from == plan.Bool:
	case to.Size() < 4:
		return atom(target.unpack(p.call("uint", x).text, "0"))
	case from.Size() == 4 && to.Size() == 8 && to.IsInteger():
		// The source's sign decides how it extends.
		x = p.function("extend", from, x)
	}
	return p.call(target.T(), x)
}
