package interp

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// maxRemembered bounds the entries of one memo. A full one starts again.
const maxRemembered = 1 << 22

// rememberLast returns v, evaluated again only when one of vars or the epoch has changed.
func (c *compiler) rememberLast(vars []*ir.Var, v value) value {
	m, cells, seen := c.machine, c.cells(vars), make([]uint64, len(vars))
	var epoch, result uint64
	return func() uint64 {
		fresh := epoch == m.epoch
		for i, cell := range cells {
			if seen[i] != *cell {
				seen[i], fresh = *cell, false
			}
		}
		if !fresh {
			epoch, result = m.epoch, v()
		}
		return result
	}
}

// recurs reports whether vars return to earlier values as the nest runs, as j does in a nest of i and j.
func (c *compiler) recurs(vars []*ir.Var) bool {
	outermost := c.nest[:min(len(vars), len(c.nest))]
	return slices.ContainsFunc(outermost, func(v *ir.Var) bool { return !slices.Contains(vars, v) })
}

// rememberAll returns v, evaluated once in an epoch for each combination of vars.
func (c *compiler) rememberAll(vars []*ir.Var, v value) value {
	memo := memo[uint64]{machine: c.machine, cells: c.cells(vars)}
	return func() uint64 { return memo.get(v) }
}

// A memo holds one T for each combination of values in its cells, during one epoch.
type memo[T any] struct {
	machine *machine
	cells   []*uint64
	epoch   uint64
	key     []byte
	entries map[string]T
}

func (m *memo[T]) get(create func() T) T {
	if m.epoch != m.machine.epoch || len(m.entries) > maxRemembered {
		m.epoch, m.entries = m.machine.epoch, map[string]T{}
	}
	m.key = m.key[:0]
	for _, cell := range m.cells {
		m.key = binary.LittleEndian.AppendUint64(m.key, *cell)
	}
	entry, ok := m.entries[string(m.key)]
	if !ok {
		entry = create()
		m.entries[string(m.key)] = entry
	}
	return entry
}
