package gocode

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

func goType(t plan.Type) *jen.Statement {
	switch {
	case t == plan.Bool:
		return jen.Bool()
	case t.IsQuantised():
		return jen.Byte()
	case t == plan.F16:
		return jen.Qual(halfPath, "F16")
	case t == plan.BF16:
		return jen.Qual(halfPath, "BF16")
	case t.IsFloat():
		return jen.Id(fmt.Sprint("float", 8*t.Size()))
	case t.IsSigned():
		return jen.Id(fmt.Sprint("int", 8*t.Size()))
	}
	return jen.Id(fmt.Sprint("uint", 8*t.Size()))
}

// integer returns an untyped constant.
func integer[T int64 | uint64](n T) *jen.Statement { return jen.Id(fmt.Sprint(n)) }

// toBits returns the zero-extended bits of a value of type t, as a plan takes params.
func toBits(t plan.Type, value jen.Code) jen.Code {
	switch t {
	case plan.Bool:
		return jen.Qual(loopsPath, "Select").Types(jen.Uint64()).Call(value, jen.Lit(1), jen.Lit(0))
	case plan.I32:
		return jen.Uint64().Call(jen.Uint32().Call(value))
	case plan.F32:
		return jen.Uint64().Call(jen.Qual("math", "Float32bits").Call(value))
	case plan.F64:
		return jen.Qual("math", "Float64bits").Call(value)
	case plan.U64:
		return value
	}
	return jen.Uint64().Call(value)
}

// fromBits returns the value of type t that has these bits.
func fromBits(t plan.Type, bits uint64) jen.Code {
	switch t {
	case plan.Bool:
		return jen.Lit(bits != 0)
	case plan.I32:
		return integer(int64(int32(bits)))
	case plan.I64:
		return integer(int64(bits))
	case plan.F32:
		return float(float64(math.Float32frombits(uint32(bits))), 32, bits)
	case plan.F64:
		return float(math.Float64frombits(bits), 64, bits)
	}
	return integer(bits)
}

func float(x float64, size int, bits uint64) jen.Code {
	// Go has no constants for these.
	if math.IsNaN(x) || math.IsInf(x, 0) || x == 0 && bits != 0 {
		return jen.Qual("math", fmt.Sprintf("Float%dfrombits", size)).Call(jen.Id(fmt.Sprintf("%#x", bits)))
	}
	return jen.Id(strconv.FormatFloat(x, 'g', -1, size))
}
