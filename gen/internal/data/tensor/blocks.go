package tensor

import (
	"encoding/binary"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// dequantise returns element i of the block with which data starts. All its products are exact in an f32.
// It goes by bytes and shares nothing with the compiler's decoding, so that each checks the other.
func dequantise(typ plan.Type, data []byte, i int) float32 {
	f16 := func(offset int) float32 { return half.F16(binary.LittleEndian.Uint16(data[offset:])).Float32() }
	switch typ {
	case plan.Q8_0:
		return f16(0) * float32(int8(data[2+i]))
	case plan.Q4_0:
		return f16(0) * float32(int(data[2+i%16]>>(i/16*4)&15)-8)
	case plan.Q4_K:
		packed, part := data[4:16], i/32
		scale, least := packed[part%4]&63, packed[4+part%4]&63
		if part >= 4 {
			scale, least = packed[part+4]&15|packed[part-4]>>6<<4, packed[part+4]>>4|packed[part]>>6<<4
		}
		return f16(0)*float32(scale)*float32(data[16+part/2*32+i%32]>>(part%2*4)&15) - f16(2)*float32(least)
	}
	side, quarter := i/128, i%128/32
	low := data[64*side+i%64] >> (quarter / 2 * 4) & 15
	high := data[128+32*side+i%32] >> (quarter * 2) & 3
	return f16(208) * float32(int8(data[192+i/16])) * float32(int(low|high<<4)-32)
}
