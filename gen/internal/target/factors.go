package target

// Factors writes n as a product of the fewest factors up to limit that taking the largest first gives, as evenly as it can.
// No prime factor of n is over 7, and a limit under that counts as 7.
func Factors(n, limit int) []int {
	const largestPrime = 7
	best := largestFirst(n, max(limit, largestPrime))
	for len(best) > 1 && best[0] > largestPrime {
		other := largestFirst(n, best[0]-1)
		if len(other) > len(best) {
			break
		}
		best = other
	}
	return best
}

func largestFirst(n, limit int) (factors []int) {
	for factor := min(n, limit); n > 1; {
		if n%factor == 0 {
			factors, n = append(factors, factor), n/factor
		} else {
			factor--
		}
	}
	return factors
}
