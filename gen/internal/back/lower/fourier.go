package lower

import (
	"math"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Complex is two floats of one type.
type Complex struct{ Re, Im *ir.Expr }

// ComplexOf returns the number that a pair stands for.
func ComplexOf(pair *ir.Expr) Complex { return Complex{pair.Args[0], pair.Args[1]} }

func (b *Builder) plus(x, y Complex) Complex  { return Complex{b.Add(x.Re, y.Re), b.Add(x.Im, y.Im)} }
func (b *Builder) minus(x, y Complex) Complex { return Complex{b.Sub(x.Re, y.Re), b.Sub(x.Im, y.Im)} }

func (b *Builder) scaled(x Complex, by float64) Complex {
	factor := b.Float(x.Re.Type, by)
	return Complex{b.Mul(x.Re, factor), b.Mul(x.Im, factor)}
}

// Rotate returns x times w.
func (b *Builder) Rotate(x, w Complex) Complex {
	return Complex{b.Sub(b.Mul(x.Re, w.Re), b.Mul(x.Im, w.Im)), b.Add(b.Mul(x.Re, w.Im), b.Mul(x.Im, w.Re))}
}

// turned returns x times exp(-2 pi i k/n), for constants.
func (b *Builder) turned(x Complex, k, n int) Complex {
	if 4*k%n == 0 {
		for range 4 * k / n % 4 {
			x = Complex{x.Im, b.Apply(ir.OpNeg, x.Re)}
		}
		return x
	}
	sin, cos := sinCos(k, n)
	return b.Rotate(x, Complex{b.Float(x.Re.Type, cos), b.Float(x.Re.Type, -sin)})
}

func sinCos(k, n int) (sin, cos float64) { return math.Sincos(2 * math.Pi * float64(k%n) / float64(n)) }

// DFT returns the discrete Fourier transform of a few values, as straight-line arithmetic.
func (b *Builder) DFT(x []Complex) []Complex {
	n, radix := len(x), 2
	for n%radix != 0 {
		radix++
	}
	switch {
	case n == 2:
		return []Complex{b.plus(x[0], x[1]), b.minus(x[0], x[1])}
	case n == radix:
		return b.oddDFT(x)
	case n > 4 && n%4 == 0:
		radix = 4
	}
	rest, parts, y := n/radix, make([][]Complex, radix), make([]Complex, n)
	for i, value := range x {
		parts[i%radix] = append(parts[i%radix], value)
	}
	for j := range parts {
		parts[j] = b.DFT(parts[j])
	}
	for k := range rest {
		column := make([]Complex, radix)
		for j := range column {
			column[j] = b.turned(parts[j][k], j*k, n)
		}
		for j, value := range b.DFT(column) {
			y[k+j*rest] = value
		}
	}
	return y
}

// oddDFT pairs each value with the one as far from the other end, which halves the products.
func (b *Builder) oddDFT(x []Complex) []Complex {
	n, y := len(x), make([]Complex, len(x))
	y[0] = x[0]
	for k := 1; k <= n/2; k++ {
		y[0] = b.plus(y[0], b.plus(x[k], x[n-k]))
		even, odd := x[0], Complex{}
		for j := 1; j <= n/2; j++ {
			sin, cos := sinCos(j*k, n)
			even = b.plus(even, b.scaled(b.plus(x[j], x[n-j]), cos))
			if term := b.scaled(b.minus(x[j], x[n-j]), sin); j == 1 {
				odd = term
			} else {
				odd = b.plus(odd, term)
			}
		}
		y[k], y[n-k] = Complex{b.Add(even.Re, odd.Im), b.Sub(even.Im, odd.Re)}, Complex{b.Sub(even.Re, odd.Im), b.Add(even.Im, odd.Re)}
	}
	return y
}

// Twiddle returns exp(-2 pi i k/n) for an i32 k from 0 to n, to about an ulp. Whole quarter turns come
// off in integers, so the series see an eighth of a turn at most, and no device's own sine is trusted.
func (b *Builder) Twiddle(t ir.Type, k *ir.Expr, n int) Complex {
	quarters := b.Name("quarters", Value{X: b.Quo(b.Plus(b.Times(k, 8), n), b.Int(int64(2*n)))})
	x := b.Mul(b.Convert(t, b.Sub(b.Times(k, 4), b.Times(quarters, n))), b.Float(t, math.Pi/2/float64(n)))
	square, terms := b.Mul(x, x), 4
	if t == plan.F64 {
		terms = 8
	}
	// series returns the sum of (-1)^j x^(2j-2) / (2j+shift)! from j = 1.
	series := func(shift, terms int) (sum *ir.Expr) {
		for j := terms; j > 0; j-- {
			coefficient := b.Float(t, float64(1-j%2*2)/math.Gamma(float64(2*j+shift+1)))
			if sum == nil {
				sum = coefficient
			} else {
				sum = b.Add(b.Mul(sum, square), coefficient)
			}
		}
		return sum
	}
	sin, cos := b.Add(b.Mul(b.Mul(x, square), series(1, terms)), x), b.Add(b.Mul(square, series(0, terms+1)), b.Float(t, 1))
	has := func(e *ir.Expr, bit int64) *ir.Expr {
		return b.Apply(ir.OpNe, b.Apply(ir.OpAnd, e, b.Int(bit)), b.Int(0))
	}
	signed := func(negative, e *ir.Expr) *ir.Expr { return b.Select(negative, b.Apply(ir.OpNeg, e), e) }
	swapped := has(quarters, 1)
	return Complex{signed(has(b.Plus(quarters, 1), 2), b.Select(swapped, sin, cos)), signed(b.Not(has(quarters, 2)), b.Select(swapped, cos, sin))}
}

// Twiddles returns exp(-2 pi i j k/n) for each j from 1 below count, where (count-1) k is at most n. The first is unset.
// Two come from series and the rest are short products of those, so the error stays at a few ulps.
func (b *Builder) Twiddles(t ir.Type, k *ir.Expr, n, count int) []Complex {
	w := make([]Complex, count)
	for j := 1; j < count; j++ {
		switch {
		case j == 1 || j == 4:
			w[j] = b.Twiddle(t, b.Times(k, j), n)
		case j < 4:
			w[j] = b.Rotate(w[j-1], w[1])
		case j%4 == 0:
			w[j] = b.Rotate(w[j-4], w[4])
		default:
			w[j] = b.Rotate(w[j-j%4], w[j%4])
		}
	}
	return w
}
