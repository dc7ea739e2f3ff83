package team

// copyGrain is the least number of bytes that pay for another goroutine.
const copyGrain = 256 << 10

// A Copier copies with a whole team, since one core cannot fill the memory bus. It is not for concurrent use.
type Copier struct {
	Team     *Team
	dst, src []byte
}

// Copy is the built-in copy, for slices of one length that do not overlap.
func (c *Copier) Copy(dst, src []byte) {
	c.dst, c.src = dst, src
	c.Team.Run(c, len(src), copyGrain)
	c.dst, c.src = nil, nil
}

// Do implements Job.
func (c *Copier) Do(_, lo, hi int) { copy(c.dst[lo:hi], c.src[lo:hi]) }
