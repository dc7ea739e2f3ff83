package compute

import (
	"context"
	"unsafe"

	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// A message holds all the buffers of an all-reduce, each at a multiple of 8 bytes.
type message struct {
	data   []byte
	fields []field
}

type field struct {
	offset, size int64
	typ          plan.Type
	how          plan.Combine
}

func (f *field) in(data []byte) []byte { return data[f.offset:][:f.size] }

func (in *Instance) allReduce(ctx context.Context, step plan.Communicate) error {
	g, m := in.group, &in.group.message
	in.bring(ctx, step.Reads)
	var size int64
	m.fields = m.fields[:0]
	for k, i := range step.Reads {
		f := field{size, in.binding.Buffers[i].Bytes, in.plan.Buffers[i].Type, step.Comm.Combines[k]}
		m.fields, size = append(m.fields, f), size+derive.RoundUp(f.size, 8)
	}
	m.data = sized(m.data, int(size))
	for k, i := range step.Reads {
		in.take(m.fields[k].in(m.data), i)
	}
	if err := g.reducer.AllReduce(g.comm, m.data, m.combine); err != nil {
		return err
	}
	for k, i := range step.Writes {
		in.give(i, m.fields[k].in(m.data))
	}
	return nil
}

// combine combines two ranks' messages into low.
func (m *message) combine(low, high []byte) {
	for k, f := range m.fields {
		c := combination{how: f.how, low: f.in(low), high: f.in(high)}
		if f.how == plan.CombineWinner {
			continue
		}
		if k+1 < len(m.fields) && m.fields[k+1].how == plan.CombineWinner {
			c.lowWinners, c.highWinners = elementsOf[int32](m.fields[k+1].in(low)), elementsOf[int32](m.fields[k+1].in(high))
		}
		switch {
		case f.how == plan.CombineAnd || f.how == plan.CombineOr || f.how == plan.CombineXor:
			c.bitwise()
		case f.typ == plan.F32:
			arithmetic[float32](c)
		case f.typ == plan.F64:
			arithmetic[float64](c)
		case f.typ == plan.I32:
			arithmetic[int32](c)
		case f.typ == plan.U32:
			arithmetic[uint32](c)
		case f.typ == plan.I64:
			arithmetic[int64](c)
		case f.typ == plan.U64:
			arithmetic[uint64](c)
		}
	}
}

// A combination is one field of two messages, with the indexes that go with it if it is an argmin's or argmax's.
type combination struct {
	how                     plan.Combine
	low, high               []byte
	lowWinners, highWinners []int32
}

func elementsOf[T Element](b []byte) []T {
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), int64(len(b))/sizeOf[T]())
}

func (c combination) bitwise() {
	for i, x := range c.high {
		switch c.how {
		case plan.CombineAnd:
			c.low[i] &= x
		case plan.CombineOr:
			c.low[i] |= x
		default:
			c.low[i] ^= x
		}
	}
}

func arithmetic[T int32 | uint32 | int64 | uint64 | float32 | float64](c combination) {
	low, high := elementsOf[T](c.low), elementsOf[T](c.high)
	beats := func(x, y T) bool {
		isNaN := func(v T) bool { return v != v }
		return isNaN(x) && !isNaN(y) || c.how == plan.CombineMin && x < y || c.how == plan.CombineMax && x > y
	}
	for i, winner := range c.highWinners {
		if beats(high[i], low[i]) || c.lowWinners[i] == -1 && !beats(low[i], high[i]) {
			c.lowWinners[i] = winner
		}
	}
	for i, x := range high {
		switch c.how {
		case plan.CombineAdd:
			low[i] += x
		case plan.CombineMul:
			low[i] *= x
		case plan.CombineMin:
			low[i] = min(low[i], x)
		default:
			low[i] = max(low[i], x)
		}
	}
}
