package main

import (
	"math/cmplx"
	"math/rand/v2"
)

// strokes has the path of a pen for each digit, as keys of a numeric keypad: 7 is the top left and 3 the bottom right.
var strokes = [NetworkClasses]string{"79317", "782", "796413", "795631", "74693", "974631", "971364", "792", "79137", "647931"}

// scribbles draws n digits, each turned, shifted and bent in its own way, on a grainy ground.
func scribbles(source *rand.Rand, n int) set {
	jitter := func(by float64) complex128 { return complex(by*source.NormFloat64(), by*source.NormFloat64()) }
	s := make(set, n)
	for i := range s {
		s[i] = example{new([area]uint8), uint8(source.IntN(NetworkClasses))}
		turn, centre, pen := 1+jitter(0.12), complex(side/2, side/2)+jitter(1.2), 1.2+source.Float64()
		var path []complex128
		for _, key := range strokes[s[i].label] {
			column, row := float64((key-'1')%3-1), float64(1-(key-'1')/3)
			path = append(path, centre+turn*complex(5*column, 8*row)+jitter(0.8))
		}
		for at := range area {
			ink := pen - distance(complex(float64(at%side), float64(at/side)), path)
			s[i].pixels[at] = uint8(255 * min(max(ink, 0.15*source.Float64()), 1))
		}
	}
	return s
}

// distance returns that from a point to the nearest segment of a path.
func distance(p complex128, path []complex128) float64 {
	nearest := float64(side)
	for i, to := range path[1:] {
		from := path[i]
		along := min(max(real((p-from)/(to-from)), 0), 1)
		nearest = min(nearest, cmplx.Abs(p-from-complex(along, 0)*(to-from)))
	}
	return nearest
}
