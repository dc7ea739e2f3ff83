package main

import (
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/kiln/kiln/runtime/compute"
)

// A duel sets the Go loops against each way in which a library does the same work.
type duel struct {
	library string
	rivals  []contender
	kiln    func(*compute.Device) contender
	// share is the error that compare allows.
	share float64
}

var duels = []entry[duel]{{"sort", sorting}, {"fft", batchFFT}, {"fft/long", longFFT}}

// sorting favours slices.Sort: the spec also gives the order of the keys.
func sorting() duel {
	x, sorted := floats(points, 1), make([]float32, points)
	return duel{library: "slices.Sort", rivals: []contender{plain(func() {
		copy(sorted, x)
		slices.Sort(sorted)
	}, sorted)}, kiln: func(dev *compute.Device) contender {
		m := must(NewSort(dev))
		check(m.X.Write(x))
		return compiled(m.Run, m.Sorted)
	}}
}

func batchFFT() duel {
	re, im := floats(rows*cols, 1), floats(rows*cols, 1)
	return spectra(re, im, cols, func(dev *compute.Device) contender {
		m := must(NewFft(dev))
		check(m.Xr.Write(re), m.Xi.Write(im))
		return compiled(m.Run, m.Power)
	})
}

func longFFT() duel {
	re, im := floats(points, 1), floats(points, 1)
	return spectra(re, im, points, func(dev *compute.Device) contender {
		m := must(NewFftLong(dev))
		check(m.Xr.Write(re), m.Xi.Write(im))
		return compiled(m.Run, m.Power)
	})
}

// spectra has each of gonum's transforms, which are all in complex128, give the power of rows of n. The rows are shared among the cores.
func spectra(re, im []float32, n int, kiln func(*compute.Device) contender) duel {
	d, power := duel{library: "gonum", kiln: kiln, share: rounding}, make([]float32, len(re))
	count := len(re) / n
	workers := min(runtime.GOMAXPROCS(0), count)
	plans, scratch := make([]*fourier.CmplxFFT, workers), make([]complex128, workers*n)
	for w := range plans {
		plans[w] = fourier.NewCmplxFFT(n)
	}
	for _, transform := range []func(worker int, z []complex128) []complex128{
		func(w int, z []complex128) []complex128 { return plans[w].Coefficients(z, z) },
		func(_ int, z []complex128) []complex128 { return fourier.CoefficientsRadix2(z) },
		func(_ int, z []complex128) []complex128 { return fourier.CoefficientsRadix4(z) },
	} {
		work := func(w int) {
			z := scratch[w*n:][:n]
			for i := w; i < count; i += workers {
				for k := range z {
					z[k] = complex(float64(re[i*n+k]), float64(im[i*n+k]))
				}
				for k, c := range transform(w, z) {
					power[i*n+k] = float32(real(c)*real(c) + imag(c)*imag(c))
				}
			}
		}
		d.rivals = append(d.rivals, plain(func() {
			var group sync.WaitGroup
			for w := range workers {
				group.Go(func() { work(w) })
			}
			group.Wait()
		}, power))
	}
	return d
}
