package loops

import "math"

// Exp and Tanh are small enough to inline, which matters more than their length: a call spills every register.

const (
	expSteps  = 1024
	tanhSteps = 32
)

// powers has the bits of 2^(i/expSteps), less what adding i<<42 will put there. tanhs has tanh(i/tanhSteps), for a signed i.
var powers, tanhs = func() (powers [expSteps]uint64, tanhs [1024]float32) {
	for i := range powers {
		powers[i] = math.Float64bits(math.Exp2(float64(i)/expSteps)) - uint64(i)<<42
	}
	for i := range len(tanhs) / 2 {
		tanhs[i] = float32(math.Tanh(float64(i) / tanhSteps))
		// This makes tanhs[0] the negative zero, which keeps the sign of whatever is added to it.
		tanhs[-i&(len(tanhs)-1)] = -tanhs[i]
	}
	return powers, tanhs
}()

// Exp returns e to the power x, within 2 ULP.
func Exp(x float32) float32 {
	if x*x > 200*200 {
		x = min(max(x, -200), 200)
	}
	// The sum rounds to a multiple of 1/expSteps, and has that number of steps in its low bits.
	const rounder = 0x3p51 / expSteps
	z := float64(x)
	sum := z*math.Log2E + rounder
	n := math.Float64bits(sum)
	return float32(math.Float64frombits(powers[n%expSteps]+n<<42) * (z + 1 - (sum-rounder)*math.Ln2))
}

// Tanh returns the hyperbolic tangent of x, within 3 ULP.
func Tanh(x float32) float32 {
	if x > 10 {
		return 1
	}
	if x < -10 {
		return -1
	}
	// With a the nearest step, tanh(a + b) is (tanh a + tanh b) / (1 + tanh a * tanh b).
	const rounder = 0x3p22 / tanhSteps
	sum := x + rounder
	a := tanhs[math.Float32bits(sum)%1024]
	x -= sum - rounder
	x *= 1 - x*x*(1.0/3)
	return (a + x) / (1 + a*x)
}

// Log10 is math.Log10, but whole at powers of ten, where that gives 2.9999999999999996 for 1000.
func Log10(x float64) float64 {
	y := math.Log10(x)
	if n := math.Round(y); math.Abs(y-n) < 1e-12 && x == math.Pow10(int(n)) {
		return n
	}
	return y
}
