package work

import "math"

// A set describes the values of an integer: at most count of those from lo to hi, inclusive, that lie a multiple of stride from lo.
// A bound that data decides is infinite. A single value has the stride 0, and bools are 0 and 1.
type set struct{ lo, hi, stride, count float64 }

var (
	infinity = math.Inf(1)
	anything = set{-infinity, infinity, 1, infinity}
)

func only(v float64) set { return set{v, v, 0, 1} }

func between(lo, hi float64) set { return set{lo, hi, 1, infinity}.tight() }

// known reports whether s is a single value.
func (s set) known() bool { return s.lo == s.hi }

// tight lowers count to what the bounds have room for.
func (s set) tight() set {
	switch {
	case s.hi < s.lo:
		s.count = 0
	case s.known():
		s.stride, s.count = 0, min(s.count, 1)
	default:
		s.stride = max(s.stride, 1)
		s.count = min(s.count, math.Floor((s.hi-s.lo)/s.stride)+1)
	}
	return s
}

func (s set) atMost(count float64) set {
	s.count = min(s.count, count)
	return s
}

func (s set) plus(t set) set {
	return set{s.lo + t.lo, s.hi + t.hi, gcd(s.stride, t.stride), product(s.count, t.count)}.tight()
}

func (s set) negated() set { return set{-s.hi, -s.lo, s.stride, s.count} }

func (s set) times(t set) set {
	a, b, c, d := product(s.lo, t.lo), product(s.lo, t.hi), product(s.hi, t.lo), product(s.hi, t.hi)
	stride := 1.0
	if s.known() || t.known() {
		stride = product(s.stride, math.Abs(t.lo)) + product(t.stride, math.Abs(s.lo))
	}
	return set{min(a, b, c, d), max(a, b, c, d), stride, product(s.count, t.count)}.tight()
}

// over divides by a positive number, rounding as given.
func (s set) over(divisor float64, round func(float64) float64) set {
	stride := 1.0
	if s.lo >= 0 && math.Mod(s.stride, divisor) == 0 {
		stride = s.stride / divisor
	}
	return set{round(s.lo / divisor), round(s.hi / divisor), stride, s.count}.tight()
}

// modulo returns the remainders, from 0 on, by a positive number.
func (s set) modulo(divisor float64) set {
	if turns := math.Floor(s.lo / divisor); turns == math.Floor(s.hi/divisor) {
		return s.plus(only(-turns * divisor))
	}
	return between(0, divisor-1).atMost(s.count)
}

func (s set) least(t set) set {
	switch {
	case s.hi <= t.lo:
		return s
	case t.hi <= s.lo:
		return t
	}
	return between(min(s.lo, t.lo), min(s.hi, t.hi)).atMost(s.count + t.count)
}

func (s set) greatest(t set) set { return s.negated().least(t.negated()).negated() }

func (s set) union(t set) set {
	stride := 1.0
	if gap := math.Abs(s.lo - t.lo); gap < infinity {
		stride = gcd(gcd(s.stride, t.stride), gap)
	}
	return set{min(s.lo, t.lo), max(s.hi, t.hi), stride, s.count + t.count}.tight()
}

// below returns the values of the comparison s < t.
func (s set) below(t set) set {
	switch {
	case s.hi < t.lo:
		return only(1)
	case s.lo >= t.hi:
		return only(0)
	}
	return between(0, 1)
}

// inside returns the values that are subscripts of an axis.
func (s set) inside(extent float64) set {
	switch {
	case s.lo == -infinity:
		s.lo, s.stride = 0, 1
	case s.lo < 0:
		s.lo += math.Ceil(-s.lo/max(s.stride, 1)) * max(s.stride, 1)
	}
	s.hi = min(s.hi, extent-1)
	return s.tight()
}

// product multiplies counts or bounds. None times any number is none.
func product(a, b float64) float64 {
	if a == 0 || b == 0 {
		return 0
	}
	return a * b
}

func gcd(a, b float64) float64 {
	if !(max(a, b) < infinity) {
		return 1
	}
	for b != 0 {
		a, b = b, math.Mod(a, b)
	}
	return a
}
