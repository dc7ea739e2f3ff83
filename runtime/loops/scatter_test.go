package loops_test

import (
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/loops"
)

func TestAddKeepsWhatRoundsAway(t *testing.T) {
	const elements, terms, term = 64, 200_000, 0.1
	hot := []int32{0, 8, 9, 63}
	for form, words := range map[string]int{"dense": elements, "hashed": 12} {
		for _, goroutines := range []int{1, 4} {
			t.Run(fmt.Sprint(form, goroutines), func(t *testing.T) {
				target, residual := make([]float32, elements), make([]float32, words)
				var group sync.WaitGroup
				for range goroutines {
					group.Go(func() {
						for range terms / goroutines {
							for _, at := range hot {
								if contended := goroutines > 1; contended || !loops.TryAdd(&target[at], term) {
									loops.Add(target, residual, at, term, contended)
								}
							}
						}
					})
				}
				group.Wait()
				// Plain additions are off by 2e-3.
				for _, at := range hot {
					if off := math.Abs(float64(target[at])/(terms*term) - 1); off > 4e-5 {
						t.Errorf("element %d is %v, off by %.2g", at, target[at], off)
					}
				}
			})
		}
	}
}

func TestAddPassesSpecialValuesOn(t *testing.T) {
	inf := float32(math.Inf(1))
	for _, terms := range [][]float32{{1, inf, 1}, {inf, -inf}, {3e38, 3e38, 1}, {float32(math.NaN()), 1}} {
		target, residual := make([]float32, 2), make([]float32, 2)
		var want float32
		for _, term := range terms {
			loops.Add(target, residual, 0, term, false)
			if !loops.TryAdd(&target[1], term) {
				loops.Add(target, residual, 1, term, false)
			}
			want += term
		}
		if fmt.Sprint(target) != fmt.Sprint([]float32{want, want}) {
			t.Errorf("%v: got %v, want %v", terms, target, want)
		}
	}
}
