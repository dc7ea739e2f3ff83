package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/plan"
)

// SampleRanks is the number of ranks that is assumed. The middle one then has a neighbour on each side.
const SampleRanks = 4

// rankSizes returns the sizes of p.Distributed on one rank, from those of the whole.
func rankSizes(p *plan.Plan, all work.Sizes, in tensor.Inputs, rank, ranks int) work.Sizes {
	own, partition := all, p.Distributed.Partition
	own.Dims = make([]int64, len(p.Distributed.Dims))
	copy(own.Dims, all.Dims)
	rows := int(all.Dims[partition.Dim])
	lo, hi := halo.Even(rows, ranks).Block(rank)
	dims := own.Dims
	dims[partition.Start], dims[partition.Length], dims[partition.Rank], dims[partition.Ranks] = int64(lo), int64(hi-lo), int64(rank), int64(ranks)

	entries := map[string]*int64{}
	for _, m := range p.Distributed.Sparse {
		entries[m.Name] = &dims[m.Entries]
		if t := in.Buffers[m.Name]; t != nil && slices.Contains(partition.Split, m.Name) {
			dims[m.Entries] = int64(t.Ptr[hi] - t.Ptr[lo])
		} else if slices.Contains(partition.Split, m.Name) {
			dims[m.Entries] = dims[m.Entries] / int64(max(rows, 1)) * int64(hi-lo)
		}
	}
	for _, h := range partition.Halos {
		// A rank is taken to send as many rows as it receives.
		dims[h.Sends] = int64(h.Before + h.After)
		if h.Matrix != "" {
			outer, ghosts := outside(in.Buffers[h.Matrix], rows, lo, hi)
			dims[h.Ghosts], dims[h.Sends], *entries[h.Outer] = ghosts, ghosts, outer
			*entries[h.Matrix] = max(*entries[h.Matrix]-outer, 0)
		}
	}
	return own
}

// outside counts the entries of the rows from lo to hi whose columns lie outside those rows, and their distinct columns.
// A matrix that is nil is a band, as in seeded data.
func outside(matrix *tensor.Tensor, rows, lo, hi int) (entries, columns int64) {
	if matrix == nil {
		// Only the rows near the ends of the block matter, so a small band stands for any.
		const near = 8
		before, length := min(lo, near), min(hi-lo, near)
		rows, lo, hi = before+length+min(rows-hi, near), before, before+length
		matrix = new(tensor.Tensor)
		matrix.Ptr, matrix.Col, _ = sample.Band(plan.F32, rows, rows)
	}
	ghosts := map[int32]bool{}
	for _, col := range matrix.Col[matrix.Ptr[lo]:matrix.Ptr[hi]] {
		if int(col) < lo || int(col) >= hi {
			entries, ghosts[col] = entries+1, true
		}
	}
	return entries, int64(len(ghosts))
}

// noteReplicated lists the user's buffers of which every rank holds all, largest first.
func (r *Report) noteReplicated(result *compile.Result) {
	single, stored := result.Single.Spec, map[string]bool{}
	for _, program := range r.Programs {
		for _, temp := range program.Temps {
			stored[temp.Name] = true
		}
	}
	bytes := map[string]int64{}
	for _, home := range r.spec.Homes {
		bytes[home.Name] = r.bytes(home)
	}
	for _, m := range r.spec.Sparse {
		bytes[m.Source.Name] += r.bytes(m.Ptr) + r.bytes(m.Col) + r.bytes(m.Values)
	}
	var total int64
	for _, b := range single.Source.Buffers {
		split := len(b.Shape) > 0 && b.Shape[0].Dim == single.Source.Distribute
		if !split && b.Role != plan.Table && (b.Role != plan.Temp || stored[b.Name]) {
			r.Replicated, total = append(r.Replicated, Buffer{b.Name, bytes[b.Name]}), total+bytes[b.Name]
		}
	}
	if r.Replicated == nil {
		return
	}
	slices.SortStableFunc(r.Replicated, func(a, b Buffer) int { return cmp.Compare(b.Bytes, a.Bytes) })
	const mostNamed = 8
	var items []string
	for _, b := range r.Replicated[:min(len(r.Replicated), mostNamed)] {
		items = append(items, fmt.Sprintf("%s (%s)", b.Name, size(b.Bytes)))
	}
	if more := len(r.Replicated) - mostNamed; more > 0 {
		items = append(items, fmt.Sprintf("and %d more, %s in all", more, size(total)))
	}
	r.Notes = append(r.Notes, Note{Replicated, "replicated on every rank: " + strings.Join(items, ", ")})
}
