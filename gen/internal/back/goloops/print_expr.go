package goloops

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// code is a printed expression.
type code struct {
	text jen.Code
	rank rank
	// untyped is the type that a literal stands for, and 0 for anything else. No other code is a Go constant.
	untyped ir.Type
}

// A rank is a precedence of Go's.
type rank uint8

const (
	rankOr rank = iota + 1
	rankAnd
	rankCompare
	rankSum
	rankProduct
	rankUnary
	rankAtom
)

var ranks = map[string]rank{
	"||": rankOr, "&&": rankAnd, "==": rankCompare, "!=": rankCompare, "<": rankCompare, "<=": rankCompare,
	"+": rankSum, "-": rankSum, "|": rankSum, "^": rankSum,
	"*": rankProduct, "/": rankProduct, "%": rankProduct, "<<": rankProduct, ">>": rankProduct, "&": rankProduct,
}

func atom(text jen.Code) code { return code{text: text, rank: rankAtom} }

// bare returns c for a place that gives a literal its type.
func (c code) bare() jen.Code { return c.text }

func (c code) typed() jen.Code {
	if c.untyped == 0 || c.untyped == plan.Bool {
		return c.text
	}
	return typeName(c.untyped).Call(c.text)
}

// variable returns c as something that is not a constant, on which Go would do exact arithmetic.
func (c code) variable() code {
	if c.untyped == 0 {
		return c
	}
	return c.opaque()
}

// opaque also hides c from vet and staticcheck, which take for mistakes such things as x - x that a spec may well say.
func (c code) opaque() code { return atom(jen.Qual(loopsPath, "Value").Call(c.typed())) }

// above returns c as an operand that binds more tightly than r.
func (c code) above(r rank) jen.Code {
	if c.rank > r {
		return c.text
	}
	return jen.Parens(c.text)
}

func infix(a code, operator string, b code) code {
	if b.untyped != 0 {
		a = a.variable()
	}
	r := ranks[operator]
	return code{text: jen.Add(a.above(r - 1)).Op(operator).Add(b.above(r)), rank: r}
}

func prefix(operator string, a code) code {
	if a.rank == rankUnary {
		a = a.opaque()
	}
	return code{text: jen.Op(operator).Add(a.variable().above(rankUnary)), rank: rankUnary}
}

// call calls a function whose parameters have fixed types, or take them from an argument that is not a literal.
func call(function *jen.Statement, args ...code) code {
	texts := make([]jen.Code, len(args))
	for i, arg := range args {
		texts[i] = arg.bare()
	}
	return atom(function.Call(texts...))
}

// generic calls a function that infers its type from args, which all have it.
func generic(function *jen.Statement, args ...code) code {
	if !slices.ContainsFunc(args, func(c code) bool { return c.untyped == 0 }) {
		args[0] = args[0].variable()
	}
	return call(function, args...)
}

func helper(name string) *jen.Statement { return jen.Qual(loopsPath, name) }

// cast converts between numeric types as Go does.
func cast(to, from ir.Type, x code) code {
	if to == from {
		return x
	}
	return call(typeName(to), x.variable())
}

func typeName(t ir.Type) *jen.Statement {
	switch name := t.String(); {
	case t == plan.F16 || t == plan.BF16:
		return jen.Qual(halfPath, strings.ToUpper(name))
	case t == plan.Bool:
		return jen.Bool()
	default:
		return jen.Id(map[byte]string{'i': "int", 'u': "uint", 'f': "float"}[name[0]] + name[1:])
	}
}

func literal(t ir.Type, text string) code {
	if text[0] == '-' {
		return code{jen.Id(text), rankUnary, t}
	}
	return code{jen.Id(text), rankAtom, t}
}

func constant(e *ir.Expr) code {
	n, _ := e.Int()
	x, isFloat := e.Float()
	switch {
	case e.Type == plan.Bool:
		return literal(e.Type, strconv.FormatBool(e.Bits != 0))
	case e.Type.IsSigned():
		return literal(e.Type, strconv.FormatInt(n, 10))
	case !isFloat:
		return literal(e.Type, strconv.FormatUint(e.Bits, 10))
	case math.IsNaN(x) || math.IsInf(x, 0) || x == 0 && e.Bits != 0:
		// Go has no such constants.
		return atom(jen.Qual("math", "Float"+e.Type.String()[1:]+"frombits").Call(jen.Id("0x" + strconv.FormatUint(e.Bits, 16))))
	}
	return literal(e.Type, strconv.FormatFloat(x, 'g', -1, 8*e.Type.Size()))
}

func (p *printer) expr(e *ir.Expr) code {
	switch e.Op {
	case ir.OpConst:
		return constant(e)
	case ir.OpVar:
		if p.vars[e.Var] == "" {
			panic("goloops: " + e.Var.Name + " is not defined")
		}
		return atom(p.use(p.vars[e.Var]))
	}
	if x, limit := rangeTest(e); x != nil {
		return infix(cast(plan.U32, plan.I32, p.expr(x)), "<", p.expr(limit))
	}
	args := make([]code, len(e.Args))
	for i, arg := range e.Args {
		args[i] = p.expr(arg)
	}
	if len(args) == 2 && looksMistaken(e) {
		args[0] = args[0].opaque()
		if e.Args[0] != e.Args[1] {
			args[1] = args[1].opaque()
		}
	}
	t := e.Args[0].Type
	if e.Op == ir.OpMul && t.IsSigned() && e.Args[1].IsInt(-1) {
		return prefix("-", args[0])
	}
	switch e.Op {
	case ir.OpConvert:
		return convert(e.Stored, t, args[0])
	case ir.OpBitcast:
		return bitcast(e.Type, t, args[0])
	case ir.OpHalf:
		return atom(widen(plan.F16, cast(plan.F16, t, args[0]).text))
	case ir.OpSelect:
		if args[1].untyped != 0 && args[2].untyped != 0 {
			return call(helper("Select").Index(typeName(e.Type)), args...)
		}
		return call(helper("Select"), args...)
	case ir.OpNot, ir.OpNeg, ir.OpComplement:
		return prefix(e.Op.String(), args[0])
	case ir.OpLogicalAnd, ir.OpLogicalOr, ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpMin, ir.OpMax:
		if operator := operatorOf(e); ranks[operator] != 0 {
			return infix(args[0], operator, args[1])
		}
		return generic(jen.Id(e.Op.String()), args...)
	case ir.OpSign:
		return generic(helper("Sign"), args...)
	}
	if t.IsFloat() {
		// To staticcheck, rounding or testing a converted integer is a mistake too.
		x, whole := p.named(e.Args[0]), e.Op.Class() == ir.Rounding || e.Type == plan.Bool
		if whole && x.Op == ir.OpConvert {
			args[0] = args[0].opaque()
		}
		return floatOp(e, args)
	}
	return integerOp(e, args)
}

// rangeTest recognises 0 <= x && x < limit with a constant limit, which one unsigned comparison decides.
func rangeTest(e *ir.Expr) (x, limit *ir.Expr) {
	if e.Op != ir.OpLogicalAnd {
		return nil, nil
	}
	low, high := e.Args[0], e.Args[1]
	if low.Op != ir.OpLe || !low.Args[0].IsInt(0) || high.Op != ir.OpLt || high.Args[0] != low.Args[1] || high.Args[0].Type != plan.I32 {
		return nil, nil
	}
	if n, _ := high.Args[1].Int(); n <= 0 {
		return nil, nil
	}
	return high.Args[0], high.Args[1]
}

// operatorOf returns Go's spelling of e's operation.
func operatorOf(e *ir.Expr) string {
	if e.Type == plan.Bool {
		switch e.Op {
		case ir.OpAnd, ir.OpMin:
			return "&&"
		case ir.OpOr, ir.OpMax:
			return "||"
		case ir.OpXor:
			return "!="
		}
	}
	return e.Op.String()
}

// looksMistaken reports whether vet or staticcheck could object to the binary operation e as it stands.
func looksMistaken(e *ir.Expr) bool {
	x, y := e.Args[0], e.Args[1]
	switch operator := operatorOf(e); {
	case operator == "&&" || operator == "||":
		right := terms(y, operator)
		return slices.ContainsFunc(terms(x, operator), func(a *ir.Expr) bool {
			return slices.ContainsFunc(right, func(b *ir.Expr) bool {
				return a == b || a.Op == b.Op && a.Op == map[string]ir.Op{"&&": ir.OpEq, "||": ir.OpNe}[operator] &&
					(slices.Contains(a.Args, b.Args[0]) || slices.Contains(a.Args, b.Args[1]))
			})
		})
	case x == y:
		return e.Op != ir.OpAdd && e.Op != ir.OpMul
	case e.Op == ir.OpLt || e.Op == ir.OpLe:
		return x.Type.IsUnsigned() && (x.IsInt(0) || y.IsInt(0))
	case e.Op == ir.OpAnd || e.Op == ir.OpOr || e.Op == ir.OpXor:
		return y.IsInt(0)
	}
	return false
}

// terms returns the operands of a chain of one logical operator.
func terms(e *ir.Expr, operator string) []*ir.Expr {
	if e.Type != plan.Bool || operatorOf(e) != operator {
		return []*ir.Expr{e}
	}
	return append(terms(e.Args[0], operator), terms(e.Args[1], operator)...)
}

func integerOp(e *ir.Expr, args []code) code {
	t, a, b := e.Type, args[0], args[len(args)-1]
	width := 8 * t.Size()
	n, fixed := e.Args[len(args)-1].Int()
	unsigned := unsignedOf(t)
	bitsFunc := func(name string, rest ...code) code {
		return call(jen.Qual("math/bits", name+strconv.Itoa(width)), append([]code{cast(unsigned, t, a)}, rest...)...)
	}
	switch e.Op {
	case ir.OpQuo, ir.OpRest:
		operator := map[ir.Op]string{ir.OpQuo: "/", ir.OpRest: "%"}[e.Op]
		if n <= 1 {
			b = cast(plan.U32, t, call(jen.Id("max"), b.variable(), literal(t, "1")))
		}
		return cast(t, plan.U32, infix(cast(plan.U32, t, a), operator, b))
	case ir.OpDiv, ir.OpRem:
		if n > 1 {
			return infix(a, e.Op.String(), b)
		}
		return generic(helper(map[ir.Op]string{ir.OpDiv: "Div", ir.OpRem: "Rem"}[e.Op]), a, b)
	case ir.OpMod:
		return generic(helper("Mod"), a, b)
	case ir.OpMulhi:
		return generic(helper("Mulhi"), a, b)
	case ir.OpShl, ir.OpShr:
		if count := e.Args[1].Type; !fixed || n < 0 || n >= int64(width) {
			b = cast(unsignedOf(count), count, b.variable())
		}
		return infix(a.variable(), e.Op.String(), b)
	case ir.OpRotl:
		return cast(t, unsigned, bitsFunc("RotateLeft", call(jen.Int(), b.variable())))
	case ir.OpAbs:
		if t.IsUnsigned() {
			return a
		}
		return call(jen.Id("max"), a, prefix("-", a))
	}
	return call(typeName(t), bitsFunc(map[ir.Op]string{ir.OpPopcount: "OnesCount", ir.OpClz: "LeadingZeros", ir.OpCtz: "TrailingZeros"}[e.Op]))
}

func unsignedOf(t ir.Type) ir.Type {
	if t.Size() == 8 {
		return plan.U64
	}
	return plan.U32
}

// mathNames has the functions of package math whose names are not the spec's with a capital.
var mathNames = map[ir.Op]string{ir.OpRound: "RoundToEven", ir.OpFma: "FMA", ir.OpRem: "Mod", ir.OpIsNaN: "IsNaN", ir.OpIsInf: "IsInf"}

func floatOp(e *ir.Expr, args []code) code {
	t := e.Args[0].Type
	one := literal(t, "1")
	function := func(op ir.Op, args ...code) code {
		name := mathNames[op]
		if name == "" {
			name = strings.ToUpper(op.String()[:1]) + op.String()[1:]
		}
		if t == plan.F32 && (op == ir.OpExp || op == ir.OpTanh) {
			return call(helper(name), args...)
		}
		for i, arg := range args {
			args[i] = cast(plan.F64, t, arg).variable()
		}
		switch op {
		case ir.OpIsNaN:
			return call(jen.Qual("math", name), args...)
		case ir.OpIsInf:
			return call(jen.Qual("math", name), args[0], literal(plan.I32, "0"))
		case ir.OpMod:
			return cast(t, plan.F64, call(helper("FloatMod"), args...))
		case ir.OpLog10:
			return cast(t, plan.F64, call(helper(name), args...))
		}
		return cast(t, plan.F64, call(jen.Qual("math", name), args...))
	}
	switch e.Op {
	case ir.OpDiv:
		if divisor, fixed := e.Args[1].Float(); fixed && divisor == 0 {
			args[1] = args[1].variable()
		}
		return infix(args[0], "/", args[1])
	case ir.OpRsqrt:
		return infix(one, "/", function(ir.OpSqrt, args...))
	case ir.OpSigmoid:
		return infix(one, "/", infix(one, "+", function(ir.OpExp, prefix("-", args[0]))))
	}
	return function(e.Op, args...)
}

func convert(to, from ir.Type, x code) code {
	switch {
	case to == from:
		return x
	case to == plan.Bool:
		return infix(x, "!=", literal(from, "0"))
	case from == plan.Bool:
		return call(helper("Select").Index(typeName(to.Value())), x, literal(to, "1"), literal(to, "0"))
	case to == plan.F16 || to == plan.BF16:
		if from.Size() == 8 && from.IsInteger() {
			x = generic(helper("Odd"), x)
		} else if from.IsInteger() {
			x = cast(plan.F64, from, x)
		}
		return atom(widen(to, narrow(to, x)))
	case from.IsFloat() && to.IsInteger():
		least := literal(to, "0")
		limit := strings.Replace(strings.Replace(to.String(), "i", "Int", 1), "u", "Uint", 1)
		if to.IsSigned() {
			least = atom(jen.Qual("math", "Min"+limit))
		}
		return call(helper("Saturate").Index(typeName(to.Value())), cast(plan.F64, from, x), least, atom(jen.Qual("math", "Max"+limit)))
	}
	return cast(to.Value(), to, cast(to, from, x))
}

func bitcast(to, from ir.Type, x code) code {
	name, unsigned := "Float"+strconv.Itoa(8*to.Size()), unsignedOf(to)
	switch {
	case to == from:
		return x
	case from.IsFloat():
		return cast(to, unsigned, call(jen.Qual("math", name+"bits"), x))
	case to.IsFloat():
		return call(jen.Qual("math", name+"frombits"), cast(unsigned, from, x))
	}
	return cast(to, from, x)
}
