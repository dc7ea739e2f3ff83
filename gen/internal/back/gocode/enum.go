package gocode

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/runtime/plan"
)

// enumNames has the constants of package plan's integer types, in order from 0. Those of Features are its bits.
// A constant that is missing here is printed as a number.
var enumNames = map[reflect.Type][]string{
	reflect.TypeFor[plan.Type]():     strings.Fields("_ Bool I8 U8 I16 U16 F16 BF16 I32 U32 I64 U64 F32 F64"),
	reflect.TypeFor[plan.Role]():     strings.Fields("Temp In Out State Table Params Status Hidden"),
	reflect.TypeFor[plan.Fault]():    strings.Fields("BadRead BadWrite DivideByZero LoopCut Overflow TooManyPoints"),
	reflect.TypeFor[plan.Edge]():     strings.Fields("Open Clamp Wrap Mirror"),
	reflect.TypeFor[plan.CommOp]():   strings.Fields("Post Complete AllReduce"),
	reflect.TypeFor[plan.Features](): strings.Fields("Int64 Float64 Subgroups AtomicFloat32 AtomicInt64 SharedAtomicFloat32"),
	reflect.TypeFor[plan.Combine]():  strings.Fields("CombineAdd CombineMul CombineMin CombineMax CombineAnd CombineOr CombineXor CombineWinner"),
	reflect.TypeFor[plan.Op](): strings.Fields(`OpConst OpDim OpParam OpPass OpSubgroupSize OpMaxInvocations OpAdd OpSub OpMul OpDiv OpRem
		OpMin OpMax OpLess OpEqual OpSelect OpShl OpShr OpAnd OpOr OpXor OpCeilPow2 OpMagic OpCeilLog2`),
}

// enum returns a value of a named integer type.
func enum(v reflect.Value) jen.Code {
	names := enumNames[v.Type()]
	if features, ok := v.Interface().(plan.Features); ok && features != 0 && features < 1<<len(names) {
		var set []jen.Code
		for bit, name := range names {
			if features>>bit&1 != 0 {
				set = append(set, jen.Qual(planPath, name))
			}
		}
		return joined("|", set)
	} else if !ok && v.CanUint() && v.Uint() < uint64(len(names)) && names[v.Uint()] != "_" {
		return jen.Qual(planPath, names[v.Uint()])
	}
	return typeOf(v.Type()).Call(jen.Id(fmt.Sprintf("%d", v.Interface())))
}
