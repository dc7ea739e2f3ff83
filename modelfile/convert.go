package modelfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// checkType reports why the elements of t cannot become those of typ.
func (t Tensor) checkType(typ plan.Type) error {
	switch {
	case t.Type == 0:
		return fmt.Errorf("kiln does not read its type, %.20s", t.TypeName)
	case t.Type == typ || t.Type.Value().IsFloat() && typ.IsFloat():
		return nil
	case t.Type.Value().IsFloat() && typ.IsQuantised():
		return fmt.Errorf("found type %s, want %v; kiln does not quantise, so give the buffer the type %v", t.TypeName, typ, t.Type)
	}
	return fmt.Errorf("found type %s, want %v", t.TypeName, typ)
}

// convert fills dst from src, with types that checkType allows. Errors count elements from first.
func convert(dst []byte, to plan.Type, src []byte, from plan.Type, first int) error {
	if from == to {
		copy(dst, src)
		return checkBools(dst, from, first)
	}
	scratch := make([]float64, 1024) // whole blocks of any type
	for done, count := 0, len(dst)/to.Size(); done < count; done += len(scratch) {
		values := scratch[:min(len(scratch), count-done)]
		decode(values, src[sizeOf(from, done):], from)
		if at := encode(dst[done*to.Size():], to, values); at >= 0 {
			return fmt.Errorf("element %d is %g, which is too large for %v", first+done+at, values[at], to)
		}
	}
	return nil
}

// checkBools reports a stored bool that neither Go nor a kernel could trust.
func checkBools(data []byte, typ plan.Type, first int) error {
	if typ == plan.Bool {
		if at := slices.IndexFunc(data, func(b byte) bool { return b > 1 }); at >= 0 {
			return fmt.Errorf("element %d is %d, want 0 or 1", first+at, data[at])
		}
	}
	return nil
}

func decode(values []float64, src []byte, typ plan.Type) {
	switch typ {
	case plan.F16:
		for i := range values {
			values[i] = float64(f16(src[2*i:]))
		}
	case plan.BF16:
		for i := range values {
			values[i] = float64(half.BF16(binary.LittleEndian.Uint16(src[2*i:])).Float32())
		}
	case plan.F32:
		for i := range values {
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(src[4*i:])))
		}
	case plan.F64:
		for i := range values {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(src[8*i:]))
		}
	default:
		for decodeBlock := blockDecoders[typ]; len(values) > 0; values, src = values[typ.Block():], src[typ.Size():] {
			decodeBlock(values, src)
		}
	}
}

// encode rounds to nearest even. It returns the index of the first finite value that would become an infinity, or -1.
func encode(dst []byte, typ plan.Type, values []float64) int {
	const f16Infinity, bf16Infinity, f32Infinity = 0x7c00, 0x7f80, 0x7f800000
	for i, v := range values {
		var infinite bool
		switch typ {
		case plan.F16:
			bits := uint16(half.NewF16(v))
			binary.LittleEndian.PutUint16(dst[2*i:], bits)
			infinite = bits&math.MaxInt16 == f16Infinity
		case plan.BF16:
			bits := uint16(half.NewBF16(v))
			binary.LittleEndian.PutUint16(dst[2*i:], bits)
			infinite = bits&math.MaxInt16 == bf16Infinity
		case plan.F32:
			bits := math.Float32bits(float32(v))
			binary.LittleEndian.PutUint32(dst[4*i:], bits)
			infinite = bits&math.MaxInt32 == f32Infinity
		case plan.F64:
			binary.LittleEndian.PutUint64(dst[8*i:], math.Float64bits(v))
		}
		if infinite && !math.IsInf(v, 0) {
			return i
		}
	}
	return -1
}
