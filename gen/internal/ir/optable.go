package ir

import "github.com/kiln/kiln/runtime/plan"

// A Class is a family of operations that the passes treat alike.
type Class uint8

const (
	// Leaf is a constant or a variable.
	Leaf Class = iota + 1
	// HostValue is what the host computes and hands to a kernel.
	HostValue
	// Structure is what lowering turns into statements: loads, loops and faults.
	Structure
	// BoundaryIndex brings a subscript inside its extent.
	BoundaryIndex
	// Conversion changes a value's type.
	Conversion
	// Branch may skip the operands after its first.
	Branch
	// Predicate gives a bool, whatever its operands are.
	Predicate
	// Logic works on bits or bools.
	Logic
	// Arithmetic rounds a float result, so reordering it changes that.
	Arithmetic
	// Exact is other arithmetic, whose result no driver may rewrite.
	Exact
	// Rounding gives a whole float.
	Rounding
	// Root is a square root or its reciprocal, for which processors have instructions.
	Root
	// Transcendental takes a series or a table.
	Transcendental
)

// A typeSet is kinds of value type.
type typeSet uint8

const (
	bools typeSet = 1 << iota
	floats
	indexes // i32
	otherIntegers

	integers = indexes | otherIntegers
	numbers  = integers | floats
	anyType  = numbers | bools
)

type opInfo struct {
	name  string
	class Class
	// operands is empty for an operation that is not a function of scalars.
	operands typeSet
	cost     int
	infix    bool
}

var ops = [...]opInfo{
	OpInvalid:    {name: "invalid"},
	OpConst:      {name: "const", class: Leaf},
	OpVar:        {name: "var", class: Leaf},
	OpDim:        {name: "dim", class: HostValue},
	OpParam:      {name: "param", class: HostValue},
	OpPass:       {name: "pass", class: HostValue},
	OpLoad:       {name: "load", class: Structure, cost: 4},
	OpStored:     {name: "stored", class: Structure, cost: 4},
	OpReduce:     {name: "reduce", class: Structure, cost: 1},
	OpLoop:       {name: "loop", class: Structure, cost: 1},
	OpResult:     {name: "result", class: Structure, cost: 1},
	OpFits:       {name: "fits", class: Structure, cost: 1},
	OpGrad:       {name: "grad", class: Structure},
	OpStopGrad:   {name: "stopgrad", class: Structure},
	OpCollides:   {name: "collides", class: Structure, cost: 1},
	OpConvert:    {name: "convert", class: Conversion, operands: anyType, cost: 1},
	OpBitcast:    {name: "bitcast", class: Conversion, operands: numbers, cost: 1},
	OpSelect:     {name: "select", class: Branch, operands: anyType, cost: 1},
	OpLogicalAnd: {name: "&&", class: Branch, operands: bools, cost: 1, infix: true},
	OpLogicalOr:  {name: "||", class: Branch, operands: bools, cost: 1, infix: true},
	OpNot:        {name: "!", class: Logic, operands: bools, cost: 1},
	OpEq:         {name: "==", class: Predicate, operands: anyType, cost: 1, infix: true},
	OpNe:         {name: "!=", class: Predicate, operands: anyType, cost: 1, infix: true},
	OpLt:         {name: "<", class: Predicate, operands: numbers, cost: 1, infix: true},
	OpLe:         {name: "<=", class: Predicate, operands: numbers, cost: 1, infix: true},
	OpAdd:        {name: "+", class: Arithmetic, operands: numbers, cost: 1, infix: true},
	OpSub:        {name: "-", class: Arithmetic, operands: numbers, cost: 1, infix: true},
	OpMul:        {name: "*", class: Arithmetic, operands: numbers, cost: 1, infix: true},
	OpDiv:        {name: "/", class: Arithmetic, operands: numbers, cost: 4, infix: true},
	OpRem:        {name: "%", class: Exact, operands: numbers, cost: 1, infix: true},
	OpAnd:        {name: "&", class: Logic, operands: integers | bools, cost: 1, infix: true},
	OpOr:         {name: "|", class: Logic, operands: integers | bools, cost: 1, infix: true},
	OpXor:        {name: "^", class: Logic, operands: integers | bools, cost: 1, infix: true},
	OpShl:        {name: "<<", class: Logic, operands: integers, cost: 1, infix: true},
	OpShr:        {name: ">>", class: Logic, operands: integers, cost: 1, infix: true},
	OpRotl:       {name: "rotl", class: Logic, operands: integers, cost: 1},
	OpNeg:        {name: "-", class: Exact, operands: numbers, cost: 1},
	OpComplement: {name: "^", class: Logic, operands: integers, cost: 1},
	OpAbs:        {name: "abs", class: Exact, operands: numbers, cost: 1},
	OpMin:        {name: "min", class: Exact, operands: numbers, cost: 1},
	OpMax:        {name: "max", class: Exact, operands: numbers, cost: 1},
	OpSign:       {name: "sign", class: Exact, operands: numbers, cost: 1},
	OpMod:        {name: "mod", class: Exact, operands: numbers, cost: 1},
	OpFloor:      {name: "floor", class: Rounding, operands: floats, cost: 1},
	OpCeil:       {name: "ceil", class: Rounding, operands: floats, cost: 1},
	OpTrunc:      {name: "trunc", class: Rounding, operands: floats, cost: 1},
	OpRound:      {name: "round", class: Rounding, operands: floats, cost: 1},
	OpFma:        {name: "fma", class: Exact, operands: floats, cost: 1},
	OpSqrt:       {name: "sqrt", class: Root, operands: floats, cost: 8},
	OpRsqrt:      {name: "rsqrt", class: Root, operands: floats, cost: 8},
	OpExp:        {name: "exp", class: Transcendental, operands: floats, cost: 8},
	OpExp2:       {name: "exp2", class: Transcendental, operands: floats, cost: 8},
	OpExpm1:      {name: "expm1", class: Transcendental, operands: floats, cost: 8},
	OpLog:        {name: "log", class: Transcendental, operands: floats, cost: 8},
	OpLog2:       {name: "log2", class: Transcendental, operands: floats, cost: 8},
	OpLog1p:      {name: "log1p", class: Transcendental, operands: floats, cost: 8},
	OpPow:        {name: "pow", class: Transcendental, operands: floats, cost: 8},
	OpSin:        {name: "sin", class: Transcendental, operands: floats, cost: 8},
	OpCos:        {name: "cos", class: Transcendental, operands: floats, cost: 8},
	OpTan:        {name: "tan", class: Transcendental, operands: floats, cost: 8},
	OpAsin:       {name: "asin", class: Transcendental, operands: floats, cost: 8},
	OpAcos:       {name: "acos", class: Transcendental, operands: floats, cost: 8},
	OpAtan:       {name: "atan", class: Transcendental, operands: floats, cost: 8},
	OpAtan2:      {name: "atan2", class: Transcendental, operands: floats, cost: 8},
	OpSinh:       {name: "sinh", class: Transcendental, operands: floats, cost: 8},
	OpCosh:       {name: "cosh", class: Transcendental, operands: floats, cost: 8},
	OpTanh:       {name: "tanh", class: Transcendental, operands: floats, cost: 8},
	OpErf:        {name: "erf", class: Transcendental, operands: floats, cost: 8},
	OpErfc:       {name: "erfc", class: Transcendental, operands: floats, cost: 8},
	OpLog10:      {name: "log10", class: Transcendental, operands: floats, cost: 8},
	OpHypot:      {name: "hypot", class: Transcendental, operands: floats, cost: 8},
	OpSigmoid:    {name: "sigmoid", class: Transcendental, operands: floats, cost: 8},
	OpIsNaN:      {name: "isnan", class: Predicate, operands: floats, cost: 1},
	OpIsInf:      {name: "isinf", class: Predicate, operands: floats, cost: 1},
	OpPopcount:   {name: "popcount", class: Logic, operands: integers, cost: 1},
	OpClz:        {name: "clz", class: Logic, operands: integers, cost: 1},
	OpCtz:        {name: "ctz", class: Logic, operands: integers, cost: 1},
	OpMulhi:      {name: "mulhi", class: Logic, operands: integers, cost: 1},
	OpQuo:        {name: "quo", class: Exact, operands: indexes, cost: 1},
	OpRest:       {name: "rest", class: Exact, operands: indexes, cost: 1},
	OpFault:      {name: "fault", class: Structure},
	OpClamp:      {name: "clamp", class: BoundaryIndex, cost: 1},
	OpWrap:       {name: "wrap", class: BoundaryIndex, cost: 1},
	OpMirror:     {name: "mirror", class: BoundaryIndex, cost: 1},
	OpTuple:      {name: "tuple", class: Structure},
	OpHost:       {name: "host", class: HostValue, cost: 1},
	OpHalf:       {name: "half", class: Conversion, operands: otherIntegers, cost: 1},
}

func (op Op) String() string { return ops[op].name }

// Class returns the family of op.
func (op Op) Class() Class { return ops[op].class }

// Cost is roughly the time that op takes, in additions.
func (op Op) Cost() int { return ops[op].cost }

// IsLazy reports whether op may skip the operands after its first.
func (op Op) IsLazy() bool { return op.Class() == Branch }

// IsScalar reports whether op is a function of scalars alone, which kernel IR can hold.
func (op Op) IsScalar() bool { return ops[op].operands != 0 }

// Takes reports whether op is a function of scalars of the value type t.
func (op Op) Takes(t Type) bool {
	kind := otherIntegers
	switch {
	case t == plan.Bool:
		kind = bools
	case t.IsFloat():
		kind = floats
	case t == plan.I32:
		kind = indexes
	}
	return ops[op].operands&kind != 0
}
