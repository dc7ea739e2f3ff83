package interp

import (
	"math"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
)

// fourierRow transforms in float64 and rounds once. The rows are the real and the imaginary part.
func fourierRow(typ ir.Type, inverse bool) rowFunc {
	var roots, signal, spectrum []complex128
	return func(operands, results [][]uint64) {
		n, divisor := len(operands[0]), 1.0
		if n == 0 {
			return
		}
		if roots == nil {
			roots, signal, spectrum = rootsOfUnity(n, inverse), make([]complex128, n), make([]complex128, n)
		}
		if inverse {
			divisor = float64(n)
		}
		for k := range signal {
			signal[k] = complex(tensor.Float(typ, operands[0][k]), tensor.Float(typ, operands[1][k]))
		}
		transform(spectrum, signal, roots, 1)
		for k, z := range spectrum {
			results[0][k], results[1][k] = round(typ, real(z)/divisor), round(typ, imag(z)/divisor)
		}
	}
}

// rootsOfUnity returns exp(-2πik/n) for each k below n, or the conjugates. Whole quarter turns are exact.
func rootsOfUnity(n int, conjugate bool) []complex128 {
	quarterTurns := [4]complex128{1, 1i, -1, -1i}
	roots := make([]complex128, n)
	for k := range roots {
		sin, cos := math.Sincos(math.Pi / 2 * float64(4*k%n) / float64(n))
		z := complex(cos, sin) * quarterTurns[4*k/n]
		if !conjugate {
			z = complex(real(z), -imag(z))
		}
		roots[k] = z
	}
	return roots
}

// transform sets out to the discrete Fourier transform of every stride'th element of in, by Cooley and Tukey's decimation in time.
// There are len(out) * stride roots.
func transform(out, in, roots []complex128, stride int) {
	n := len(out)
	if n == 1 {
		out[0] = in[0]
		return
	}
	radix := 2
	for n%radix != 0 {
		radix++
	}
	part := n / radix
	for r := range radix {
		transform(out[r*part:][:part], in[r*stride:], roots, stride*radix)
	}
	terms := make([]complex128, 0, 7)
	for k := range part {
		terms = terms[:0]
		for r := range radix {
			terms = append(terms, out[r*part+k])
		}
		for at := k; at < n; at += part {
			sum := terms[0]
			for r := 1; r < radix; r++ {
				sum += terms[r] * roots[r*at%n*stride]
			}
			out[at] = sum
		}
	}
}
