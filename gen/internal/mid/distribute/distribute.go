// Package distribute turns a spec with "distribute: N" into an ordinary spec for one rank.
//
//	v[i] = u[i-1] + u[i+1]    pack u; post; v[l] = u[l-1] + u[l+1] inside the block; complete; v[l] at its ends
//	s = sum(v[i] for i)       part = sum(v[l] for l in N.length); all-reduce part into total; s = total
//
// One rule places all work: a point of a statement or reduction is evaluated by the rank that owns its anchor row,
// and may read split buffers only a bounded distance from that row, or through the columns of a csr buffer.
// Work without an anchor row is repeated on every rank. The optimiser needs to know none of this.
//
// What the pass adds is named after what it serves, then a dot and a word: "u.ghost".
package distribute

import (
	"slices"
	"strconv"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Result is the spec that each rank runs, and what the runtime must know to run it.
type Result struct {
	Spec      *ir.Spec
	Partition *plan.Partition
}

// Split returns spec, whose Distribute must be set, as one rank sees it. The two share
// their table of expressions and their replicated buffers. The error is a diag.List.
func Split(spec *ir.Spec) (*Result, error) {
	s := newSplitter(spec)
	for _, program := range spec.Programs {
		s.out.Programs = append(s.out.Programs, &ir.Program{Name: program.Name, Pos: program.Pos, Steps: s.newBlock(program.Steps, nil).finish()})
	}
	if err := s.errs.Err(); err != nil {
		return nil, err
	}
	return &Result{s.out, s.partition}, nil
}

// A splitter holds what all programs of a spec share.
type splitter struct {
	builder
	out       *ir.Spec
	partition *plan.Partition
	errs      diag.List

	// The split dim, and the hidden dims that place this rank in it.
	n, start, length, rank, ranks *ir.Expr

	blocks   map[*ir.Buffer]*ir.Buffer // this rank's part of each split buffer
	matrices map[*ir.Buffer]*matrix
	bands    map[band]*halo
	ranges   map[*ir.Var]ir.Range // of every index met so far
	names    map[string]int
	// unstrided has the results of overRows.
	unstrided map[*ir.Expr]*ir.Expr
}

func newSplitter(spec *ir.Spec) *splitter {
	out := *spec
	out.Dims, out.Buffers = slices.Clone(spec.Dims), slices.Clone(spec.Buffers)
	out.Rules, out.Programs, out.Distribute = nil, nil, nil
	s := &splitter{
		builder:   builder{spec.Exprs},
		out:       &out,
		n:         spec.Exprs.Dim(spec.Distribute),
		blocks:    map[*ir.Buffer]*ir.Buffer{},
		matrices:  map[*ir.Buffer]*matrix{},
		bands:     map[band]*halo{},
		ranges:    map[*ir.Var]ir.Range{},
		names:     map[string]int{},
		unstrided: map[*ir.Expr]*ir.Expr{},
	}
	name := spec.Distribute.Name
	s.start, s.length = s.hiddenDim(name+".start"), s.hiddenDim(name+".length")
	s.rank, s.ranks = s.hiddenDim(name+".rank"), s.hiddenDim(name+".ranks")
	s.partition = &plan.Partition{
		Dim:   s.dimIndex(s.n),
		Start: s.dimIndex(s.start), Length: s.dimIndex(s.length),
		Rank: s.dimIndex(s.rank), Ranks: s.dimIndex(s.ranks),
	}
	for i, b := range spec.Buffers {
		if len(b.Shape) > 0 && b.Shape[0] == s.n {
			s.splitBuffer(b)
			s.out.Buffers[i] = s.blocks[b]
		}
	}
	return s
}

func (s *splitter) splitBuffer(b *ir.Buffer) {
	if b.Type.IsQuantised() && len(b.Shape) == 1 {
		s.errs.Addf(b.Pos, "distribute would cut the blocks of the %s buffer %s, whose only axis is %s; give it a second axis", b.Type, b.Name, s.n)
	}
	block := *b
	block.Shape, block.Named = withRows(s.length, b.Shape), nil
	block.Declared = true // it may now be assigned in parts
	s.blocks[b] = &block
	if b.Role != plan.Temp {
		s.partition.Split = append(s.partition.Split, b.Name)
	}
	if b.Entries != nil && b.Shape[1] == s.n {
		s.matrices[b] = s.newMatrix(&block)
	}
}

// withRows returns a shape or a list of subscripts with another first element.
func withRows(rows *ir.Expr, list []*ir.Expr) []*ir.Expr {
	return append([]*ir.Expr{rows}, list[1:]...)
}

func (s *splitter) hiddenDim(name string) *ir.Expr {
	dim := &ir.Dim{Name: s.unique(name), Pos: s.n.Dim.Pos, Hidden: true}
	s.out.Dims = append(s.out.Dims, dim)
	return s.Dim(dim)
}

func (s *splitter) dimIndex(dim *ir.Expr) int { return slices.Index(s.out.Dims, dim.Dim) }

func (s *splitter) newBuffer(name string, role plan.Role, typ ir.Type, shape ...*ir.Expr) *ir.Buffer {
	b := &ir.Buffer{Name: s.unique(name), Pos: s.n.Dim.Pos, Type: typ, Shape: shape, Role: role, Declared: true}
	s.out.Buffers = append(s.out.Buffers, b)
	return b
}

func (s *splitter) unique(name string) string {
	if s.names[name]++; s.names[name] > 1 {
		return name + strconv.Itoa(s.names[name])
	}
	return name
}

// splitReads returns the loads of split buffers at or under roots.
func (s *splitter) splitReads(roots ...*ir.Expr) []*ir.Expr {
	return slices.DeleteFunc(loads(roots...), func(e *ir.Expr) bool { return s.blocks[e.Buffer] == nil })
}
