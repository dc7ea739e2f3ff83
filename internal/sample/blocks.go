package sample

import (
	"encoding/binary"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// A scale is the place of an f16 in a block, and the largest magnitude that it multiplies.
type scale struct {
	offset int
	most   float64
}

var scales = map[plan.Type][]scale{
	plan.Q8_0: {{0, 128}},
	plan.Q4_0: {{0, 8}},
	plan.Q4_K: {{0, 63 * 15}, {2, 63}},
	plan.Q6_K: {{208, 128 * 32}},
}

// blocks returns n quantised elements from -1 to 1: random bytes, but for the scales.
func (s *Source) blocks(typ plan.Type, n int) []byte {
	data := make([]byte, 0, typ.Bytes(int64(n))+8)
	for range min(n, period) / typ.Block() {
		start := len(data)
		for len(data) < start+typ.Size() {
			data = binary.LittleEndian.AppendUint64(data, s.random.Uint64())
		}
		data = data[:start+typ.Size()]
		for _, scale := range scales[typ] {
			binary.LittleEndian.PutUint16(data[start+scale.offset:], uint16(half.NewF16((0.25+s.random.Float64()/2)/scale.most)))
		}
	}
	return repeated(data, int(typ.Bytes(int64(n))))
}
