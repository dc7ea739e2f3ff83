package vulkan

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
)

const headerWords = 5

// An opcode is the low half of an instruction's first word. The high half is its length in words.
type opcode uint16

const (
	opExtension     opcode = 10
	opEntryPoint    opcode = 15
	opExecutionMode opcode = 16
	opCapability    opcode = 17
	opTypeVoid      opcode = 19 // the first of the type declarations
	opTypeFloat     opcode = 22
	opTypePipe      opcode = 38 // the last of them
	opFunctionEnd   opcode = 56
	opDecorate      opcode = 71
	opConvertFToU   opcode = 109
	opConvertFToS   opcode = 110
	opConvertSToF   opcode = 111
	opConvertUToF   opcode = 112
	opFConvert      opcode = 115
)

func (op opcode) convertsFloat() bool {
	switch op {
	case opConvertFToU, opConvertFToS, opConvertSToF, opConvertUToF, opFConvert:
		return true
	}
	return false
}

// An instruction is all the words of one.
type instruction []uint32

func newInstruction(op opcode, operands ...uint32) instruction {
	return append(instruction{uint32(1+len(operands))<<16 | uint32(op)}, operands...)
}

func (in instruction) opcode() opcode { return opcode(in[0]) }

// instructions yields those of a module with their offsets, and stops at the first that is not whole.
func instructions(code []uint32) iter.Seq2[int, instruction] {
	return func(yield func(int, instruction) bool) {
		for at := headerWords; at < len(code); {
			end := at + int(code[at]>>16)
			if end == at || end > len(code) || !yield(at, code[at:end]) {
				return
			}
			at = end
		}
	}
}

// pack returns bytes as words, and drops those left over.
func pack(data []byte) []uint32 {
	code := make([]uint32, len(data)/4)
	for i := range code {
		code[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	return code
}

// words decodes SPIR-V. Drivers crash on a damaged module, so it checks that the instructions fill the file and end a function.
func words(spirv []byte) ([]uint32, error) {
	const magic = 0x07230203
	code, end, last := pack(spirv), 0, opcode(0)
	for at, in := range instructions(code) {
		end, last = at+len(in), in.opcode()
	}
	if last != opFunctionEnd || 4*end != len(spirv) || code[0] != magic {
		return nil, errors.New("not a whole SPIR-V module; run go generate again")
	}
	return code, nil
}

// keepFloatsExact returns a module that forbids two shortcuts which Vulkan otherwise allows, and Mesa takes: to assume
// that floats of the given widths are never NaN, infinite or -0, and to merge two conversions, and so skip a rounding.
//
// The generator cannot do this, since a module may ask for the first only on a device that offers it.
func keepFloatsExact(code []uint32, widths []uint32) []uint32 {
	const (
		preserveCapability = 4466 // SignedZeroInfNanPreserve
		preserveMode       = 4461
		noContraction      = 42
	)
	var (
		// SPIR-V fixes the order of its sections. These are the offsets at which each can be added to.
		afterCapabilities, afterEntryPoint, beforeTypes int

		entryPoint                   uint32
		preamble, modes, decorations []uint32
	)
	for at, in := range instructions(code) {
		switch op := in.opcode(); {
		case op == opCapability:
			afterCapabilities = at + len(in)
		case op == opEntryPoint && len(in) > 2:
			afterEntryPoint, entryPoint = at+len(in), in[2]
		case op.convertsFloat() && len(in) > 2:
			decorations = append(decorations, newInstruction(opDecorate, in[2], noContraction)...)
		case op == opTypeFloat && len(in) == 3 && slices.Contains(widths, in[2]): // a fourth word names another format, such as bfloat16
			modes = append(modes, newInstruction(opExecutionMode, entryPoint, preserveMode, in[2])...)
		}
		if op := in.opcode(); beforeTypes == 0 && opTypeVoid <= op && op <= opTypePipe {
			beforeTypes = at
		}
	}
	if afterCapabilities > afterEntryPoint || afterEntryPoint > beforeTypes {
		return code // not valid, which is for the driver to say
	}
	if modes != nil {
		preamble = slices.Concat(
			newInstruction(opCapability, preserveCapability),
			newInstruction(opExtension, pack([]byte("SPV_KHR_float_controls\x00\x00"))...))
	}
	return slices.Concat(code[:afterCapabilities], preamble,
		code[afterCapabilities:afterEntryPoint], modes,
		code[afterEntryPoint:beforeTypes], decorations,
		code[beforeTypes:])
}

// keepSubnormalHalves returns a module that, if it has the device round to f16, also has it keep subnormal results.
func keepSubnormalHalves(code []uint32) []uint32 {
	const (
		preserveCapability = 4464 // DenormPreserve
		preserveMode       = 4459
		roundingMode       = 4462 // RoundingModeRTE
	)
	for at, in := range instructions(code) {
		if in.opcode() == opExecutionMode && len(in) == 4 && in[2] == roundingMode && in[3] == 16 {
			return slices.Concat(code[:headerWords], newInstruction(opCapability, preserveCapability),
				code[headerWords:at], newInstruction(opExecutionMode, in[1], preserveMode, 16), code[at:])
		}
	}
	return code
}
