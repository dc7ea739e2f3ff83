// Package halo exchanges the ghosts of an array whose rows are split over MPI ranks: the rows that a rank reads but does not own.
//
// A Plan says once who needs which rows. An Exchanger then moves values of any numeric type by it, as often as needed.
// Rows are numbered globally when a plan is made, and from the start of a rank's block afterwards.
package halo

import "sort"

// A Partition gives each rank a contiguous block of rows: rank r owns those from p[r] up to p[r+1]. A block may be empty.
type Partition []int

// Even returns the partition whose blocks differ by at most one row, the longer ones first. Distributed specs use it.
func Even(rows, ranks int) Partition {
	p := make(Partition, ranks+1)
	for rank := range p {
		p[rank] = rank*(rows/ranks) + min(rank, rows%ranks)
	}
	return p
}

// Block returns the rows that a rank owns, from lo up to hi.
func (p Partition) Block(rank int) (lo, hi int) { return p[rank], p[rank+1] }

// Owner returns the rank that owns a row, or -1 if none does.
func (p Partition) Owner(row int) int {
	if next := sort.SearchInts(p, row+1); next < len(p) {
		return next - 1
	}
	return -1
}
