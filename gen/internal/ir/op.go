package ir

// An Op is the operation at the root of an expression. Unless a comment says otherwise, operands and result
// have one type, and the meaning is that of the spec's operator or function.
type Op uint8

const (
	OpInvalid Op = iota

	OpConst
	OpVar
	OpDim
	OpParam
	OpPass

	// OpLoad reads Buffer at Args, which have any integer types. A csr buffer is read only as the language
	// allows: as a factor of a sum (see Expr.SparseSum), at the index of a stored range, or on its diagonal.
	OpLoad
	// OpStored is no value. As the Hi of a reduction's range, it has the index visit the column of each entry
	// that the csr Buffer stores in the row Args[0], or with Bits 1 the row of each in that column. Package flow leaves none.
	OpStored
	// OpReduce combines a body over ranges: see Table.Reduce.
	OpReduce
	// OpLoop is a loop in a func: see Table.Loop. It occurs only under OpResult.
	OpLoop
	// OpResult is the final value of the carried variable with index Bits of the loop Args[0].
	OpResult
	// OpFits is Args[0], the total of a reduction that Counts, and faults unless that is the true total.
	// Args[1] is the same total as an f32, which does not wrap. Package distribute makes it, for a total over all ranks.
	OpFits
	// OpGrad is the derivative of the scalar load Args[0] by Args[1], a load or a param. It is all of a statement's value.
	// OpStopGrad is Args[0] with slope 0. Package gradient leaves neither, and sets Bits in those that it makes itself.
	OpGrad
	OpStopGrad
	// OpCollides is the bool Args[0], and faults if that holds. Package gradient makes it, for an = to Buffer.
	OpCollides

	// OpConvert converts Args[0], of any value type, to the type Stored, and reads it back as Stored.Value().
	// A number converts to bool by comparing with zero.
	OpConvert
	// OpBitcast keeps the bits and changes the type to another of the same size.
	OpBitcast

	// OpSelect, OpLogicalAnd and OpLogicalOr do not fault in an operand that they skip.
	OpSelect
	OpLogicalAnd
	OpLogicalOr
	OpNot

	// Comparisons give bool. a > b is written b < a.
	OpEq
	OpNe
	OpLt
	OpLe

	OpAdd
	OpSub
	OpMul
	OpDiv
	OpRem
	// OpAnd, OpOr and OpXor also take bools, and evaluate both.
	OpAnd
	OpOr
	OpXor
	// The count of OpShl, OpShr and OpRotl has any integer type. A negative shift counts as past the width;
	// a negative rotation goes right.
	OpShl
	OpShr
	OpRotl
	OpNeg
	OpComplement

	OpAbs
	OpMin
	OpMax
	OpSign
	OpMod
	OpFloor
	OpCeil
	OpTrunc
	OpRound
	OpFma

	OpSqrt
	OpRsqrt
	OpHypot
	OpExp
	OpExp2
	OpExpm1
	OpLog
	OpLog2
	OpLog10
	OpLog1p
	OpPow
	OpSin
	OpCos
	OpTan
	OpAsin
	OpAcos
	OpAtan
	OpAtan2
	OpSinh
	OpCosh
	OpTanh
	OpErf
	OpErfc
	OpSigmoid

	// OpIsNaN and OpIsInf give bool.
	OpIsNaN
	OpIsInf
	// OpPopcount, OpClz and OpCtz give their operand's type.
	OpPopcount
	OpClz
	OpCtz
	OpMulhi

	// The rest are made by the optimiser, never by check.

	// OpQuo divides an i32 that is not negative by a positive one. Other operands give any value, and no trap.
	OpQuo
	// OpRest is the remainder of OpQuo.
	OpRest
	// OpFault is 0 and reports the site with index Bits.
	OpFault
	// OpClamp, OpWrap and OpMirror bring the index Args[0] inside the extent Args[1], or to 0 if that is empty.
	OpClamp
	OpWrap
	OpMirror
	// OpTuple groups the values that a Combiner takes at once. It has its first one's type, and is only ever
	// the body of a reduction or the value of a node that combines.
	OpTuple
	// OpHost applies the plan.Op in Bits to host expressions.
	OpHost
	// OpHalf is the f32 that equals the f16 in the low half of a u32.
	OpHalf
)
