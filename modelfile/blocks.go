package modelfile

import (
	"encoding/binary"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// blockDecoders has, for each quantised type, what fills the values of one block. They are computed in f32, as a kernel reads them.
var blockDecoders = map[plan.Type]func(values []float64, block []byte){
	plan.Q8_0: decodeQ8_0, plan.Q4_0: decodeQ4_0, plan.Q4_K: decodeQ4_K, plan.Q6_K: decodeQ6_K,
}

func f16(data []byte) float32 { return half.F16(binary.LittleEndian.Uint16(data)).Float32() }

func decodeQ8_0(values []float64, block []byte) {
	scale := f16(block)
	for i, q := range block[2:34] {
		values[i] = float64(scale * float32(int8(q)))
	}
}

func decodeQ4_0(values []float64, block []byte) {
	scale := f16(block)
	for i, q := range block[2:18] {
		values[i], values[16+i] = float64(scale*float32(int(q&15)-8)), float64(scale*float32(int(q>>4)-8))
	}
}

// Each run of 32 values has a scale and an offset of six bits. Those of the last four runs keep their top bits in the bytes of the first four.
func decodeQ4_K(values []float64, block []byte) {
	scaleUnit, offsetUnit, packed, nibbles := f16(block), f16(block[2:]), block[4:16], block[16:144]
	var scales, offsets [8]byte
	for i := range 4 {
		scales[i], scales[4+i] = packed[i]&63, packed[i]>>6<<4|packed[8+i]&15
		offsets[i], offsets[4+i] = packed[4+i]&63, packed[4+i]>>6<<4|packed[8+i]>>4
	}
	for run := range 8 {
		scale, offset, shift := scaleUnit*float32(scales[run]), offsetUnit*float32(offsets[run]), run%2*4
		for i, q := range nibbles[run/2*32:][:32] {
			values[32*run+i] = float64(scale*float32(q>>shift&15) - offset)
		}
	}
}

// Each half of the block has four runs of 32 values, whose low four bits and high two bits lie apart.
func decodeQ6_K(values []float64, block []byte) {
	scales, unit := block[192:208], f16(block[208:])
	for run := range 8 {
		side, quarter := run/4, run%4
		low, high := block[64*side+quarter%2*32:][:32], block[128+32*side:][:32]
		for i := range 32 {
			q := low[i]>>(quarter/2*4)&15 | high[i]>>(2*quarter)&3<<4
			values[32*run+i] = float64(unit * float32(int8(scales[2*run+i/16])) * float32(int(q)-32))
		}
	}
}
