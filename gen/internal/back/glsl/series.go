package glsl

import (
	"fmt"
	"math"
	"strings"
)

// series gives the nth coefficient of each polynomial p that the templates use.
var series = map[string]func(n int) float64{
	// exp(x) = 1 + x + x² p(x)
	"exp": func(n int) float64 { return 1 / factorial(n+2) },
	// sin(x) = x + x³ p(x²)
	"sin": func(n int) float64 { return alternate(n+1) / factorial(2*n+3) },
	// cos(x) = 1 + x² p(x²)
	"cos": func(n int) float64 { return alternate(n+1) / factorial(2*n+2) },
	// atanh(x) = x + x³ p(x²)
	"atanh": func(n int) float64 { return 1 / float64(2*n+3) },
	// tanh(x) = x + x³ p(x²)
	"tanh": func(n int) float64 { return [...]float64{-1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835}[n] },
	// erf(x) = 2x/√π + x³ p(x²)
	"erf": func(n int) float64 { return 2 / math.SqrtPi * alternate(n+1) / factorial(n+1) / float64(2*n+3) },
}

// erfcx has, by length, the polynomials in t = (x-3)/(x+3) that equal erfc(x) exp(x²) at the Chebyshev nodes
// of t's range: x from 1 to 4 for the short one, and from 1 to 6 for the long one.
var erfcx = map[int][]float64{
	6: {0.179001055, -0.32623271, 0.245629538, -0.150114416, 0.070681298, -0.0280583152},
	15: {
		0.17900115118138996, -0.32623356004303716, 0.24560380171233195, -0.15011593650078744, 0.07166583719774874,
		-0.024392499318273194, 0.004269136347508256, 0.0007077464443901538, -0.0005970623517093284, 4.525472635483354e-05,
		6.406182073530546e-05, -1.284889451252353e-05, -8.008021319412685e-06, 2.023603179641757e-06, 1.2801900862962662e-06,
	},
}

// erfcTail is the same for erfc(x) exp(x²) (1 + 2x), which stays near 1 and so keeps its relative accuracy:
// x from 0.5 to 10.5, and from 0.5 to 27.5.
var erfcTail = map[int][]float64{
	10: {
		1.25300806, -0.135621049, -0.0475621724, 0.129642757, -0.119276066, 0.0683357498, -0.0237508495, 0.00240415227,
		0.00181445951, -0.000552905936,
	},
	21: {
		1.2530080582697296, -0.13562110612458078, -0.047562294353434856, 0.12964515870271406, -0.11927366341631657,
		0.06830802734573008, -0.023770514893807177, 0.0025293917847977613, 0.0018886900466138896, -0.0007798319554266182,
		-0.00010515752027672682, 0.00012509737050957654, 4.939229801405623e-06, -2.009261188758094e-05, -7.023509039180702e-07,
		3.4518449843583143e-06, 3.04791548139816e-07, -5.834090478140439e-07, -8.57441390818395e-08, 7.096737973270052e-08,
		9.188186559785611e-09,
	},
}

// interpolants has the polynomials whose coefficients depend on their length.
var interpolants = map[string]map[int][]float64{"erfcx": erfcx, "erfc": erfcTail}

func factorial(n int) float64 {
	product := 1.0
	for i := 2; i <= n; i++ {
		product *= float64(i)
	}
	return product
}

func alternate(n int) float64 { return float64(1 - n%2*2) }

// Series is a statement that defines p as a polynomial in x, with the given number of terms in f32 and in f64.
func (s scalar) Series(name, x string, narrow, wide int) string {
	terms := narrow
	if s.Wide() {
		terms = wide
	}
	coefficient := series[name]
	if byLength := interpolants[name]; byLength != nil {
		coefficient = func(n int) float64 { return byLength[terms][n] }
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s p = %s%s", s.T(), strings.Repeat("fma(", terms-1), s.Literal(coefficient(terms-1)))
	for n := terms - 2; n >= 0; n-- {
		separator := " "
		if (terms-n)%4 == 0 {
			separator = "\n            "
		}
		fmt.Fprintf(&text, ",%s%s, %s)", separator, x, s.Literal(coefficient(n)))
	}
	return text.String() + ";"
}
