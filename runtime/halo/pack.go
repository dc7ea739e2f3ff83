package halo

const (
	defaultMinRun = 4
	// breakEvenBytes is the length from which a block copy repays the branches mispredicted in interrupting a gather.
	breakEvenBytes = 256
)

// A schedule packs the rows for one neighbour.
type schedule []segment

// A segment is local rows that are packed together: by one copy if they are a run, and else one by one.
type segment struct {
	rows []int32
	run  bool
}

// newSchedule cuts ascending rows into runs of at least minRun, and the stretches between those.
func newSchedule(rows []int32, minRun int) (s schedule) {
	loose := 0 // the first row that is in no segment yet
	for lo, hi := 0, 0; lo < len(rows); lo = hi {
		for hi = lo + 1; hi < len(rows) && rows[hi] == rows[hi-1]+1; hi++ {
		}
		if hi-lo < minRun {
			continue
		}
		if loose < lo {
			s = append(s, segment{rows: rows[loose:lo]})
		}
		s, loose = append(s, segment{rows[lo:hi], true}), hi
	}
	if loose < len(rows) {
		s = append(s, segment{rows: rows[loose:]})
	}
	return s
}

// smoothed returns s with each run of under minRun rows that follows loose rows joined to them. It shares s's rows.
func (s schedule) smoothed(minRun int) (joined schedule) {
	for _, seg := range s {
		if last := len(joined) - 1; last >= 0 && !joined[last].run && (!seg.run || len(seg.rows) < minRun) {
			joined[last].rows = joined[last].rows[:len(joined[last].rows)+len(seg.rows)]
		} else {
			joined = append(joined, seg)
		}
	}
	return joined
}

// pack returns the scheduled rows of owned, each of width elements. It puts them in room unless they lie together already.
func pack[T Number](s schedule, owned, room []T, width int) []T {
	if len(s) == 1 && s[0].run {
		return owned[int(s[0].rows[0])*width:][:len(room)]
	}
	rest := room
	for _, seg := range s {
		to := rest[:len(seg.rows)*width]
		rest = rest[len(to):]
		switch {
		case seg.run:
			copy(to, owned[int(seg.rows[0])*width:])
		case width == 1:
			gather(to, owned, seg.rows)
		default:
			for i, row := range seg.rows {
				copy(to[i*width:][:width], owned[int(row)*width:])
			}
		}
	}
	return room
}

// gather is unrolled, which makes it about twice as fast as the plain loop.
func gather[T Number](to, from []T, rows []int32) {
	i := 0
	for ; i+8 <= len(rows); i += 8 {
		t, r := (*[8]T)(to[i:i+8:i+8]), (*[8]int32)(rows[i:i+8:i+8])
		t[0] = from[r[0]]
		t[1] = from[r[1]]
		t[2] = from[r[2]]
		t[3] = from[r[3]]
		t[4] = from[r[4]]
		t[5] = from[r[5]]
		t[6] = from[r[6]]
		t[7] = from[r[7]]
	}
	for ; i < len(rows); i++ {
		to[i] = from[rows[i]]
	}
}
