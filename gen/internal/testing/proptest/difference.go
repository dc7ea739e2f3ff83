package proptest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// slopeTolerance is how far a gradient may be from a difference, relative to 1 + |loss| + |slope|.
	// At the smallest step, one rounding of the loss is a hundredth of that.
	slopeTolerance = 2e-8
	// directions is how many are tried for each argument. Each moves all its elements, so it sees any one that is wrong.
	directions = 2
)

// differenceSteps are tried in turn, until one has no kink within reach.
var differenceSteps = []float64{0x1p-15, 0x1p-18, 0x1p-20}

// A Tally counts directions: those along which a gradient was compared, those of them with a slope other than 0, and those with a kink.
type Tally struct{ Compared, Sloping, Kinked int }

// Add adds the counts of other.
func (t *Tally) Add(other Tally) {
	*t = Tally{t.Compared + other.Compared, t.Sloping + other.Sloping, t.Kinked + other.Kinked}
}

// A SlopeError is a gradient that differs from central differences.
type SlopeError struct {
	specgen.Slope
	Got, Want float64
}

func (e *SlopeError) Error() string {
	return fmt.Sprintf("%s gives the slope %v along a direction of %s, and central differences give %v", e.Gradient, e.Got, e.Input, e.Want)
}

// CheckGradients holds the results of a case in f64 to central differences of its probes, which the reference runs.
func CheckGradients(ctx context.Context, random *specgen.Case, results tensor.Outputs) (tally Tally, err error) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, probe := range random.Probes() {
		spec, err := Unjudged(probe.Case).Spec()
		if err != nil {
			return tally, fmt.Errorf("%w\nin the forward program\n%s", err, probe.Source)
		}
		for _, slope := range probe.Slopes {
			gradient := results.Get(slope.Gradient)
			for range min(directions, gradient.Len()) {
				along := line{spec, probe, slope.Input, randomDirection(r, gradient.Len())}
				var got float64
				for i, step := range along.direction {
					got += step * tensor.Float(plan.F64, gradient.At(i))
				}
				want, margin, err := along.slope(ctx)
				agrees := math.Abs(got-want) <= margin
				if err == nil && margin > 0 && !agrees {
					var linear bool
					if linear, err = along.adds(ctx, want, randomDirection(r, gradient.Len())); !linear {
						margin = 0
					}
				}
				switch {
				case err != nil:
					return tally, fmt.Errorf("%w\nin the forward program\n%s", err, probe.Source)
				case margin == 0 && !math.IsNaN(got):
					tally.Kinked++
				case !agrees:
					return tally, &SlopeError{slope, got, want}
				case math.Abs(want) > margin:
					tally.Add(Tally{Compared: 1, Sloping: 1})
				default:
					tally.Compared++
				}
			}
		}
	}
	return tally, nil
}

func randomDirection(r *rand.Rand, elements int) []float64 {
	direction := make([]float64, elements)
	for i := range direction {
		direction[i] = math.Copysign(0.5+r.Float64()/2, r.Float64()-0.5)
	}
	return direction
}

// A line is a probe's loss as one of its inputs moves in a direction.
type line struct {
	spec      *ir.Spec
	probe     specgen.Probe
	input     string
	direction []float64
}

// slope returns the derivative at 0 and how far a gradient may be from it, or a margin of 0 if the loss is not smooth there.
// That is decided from five values of the loss alone, so a wrong gradient cannot excuse itself.
func (l line) slope(ctx context.Context) (slope, margin float64, err error) {
	at := func(distance float64) (loss float64) {
		if err == nil {
			loss, err = l.loss(ctx, distance)
		}
		return loss
	}
	centre := at(0)
	for _, h := range differenceSteps {
		left, right, farLeft, farRight := at(-h), at(h), at(-2*h), at(2*h)
		near, far := (right-left)/(2*h), (farRight-farLeft)/(4*h)
		// The gap between the one-sided differences grows with the step where the loss is curved, and stays where it has a kink.
		nearGap, farGap := (right+left-2*centre)/h, (farRight+farLeft-2*centre)/(2*h)
		margin = slopeTolerance * (1 + math.Abs(centre) + math.Abs(near))
		if math.Abs(near-far) <= margin/4 && math.Abs(2*nearGap-farGap) <= margin/4 {
			return (4*near - far) / 3, margin, err
		}
	}
	return 0, 0, err
}

// adds reports whether the slope of l adds to that in another direction, as it does wherever the loss has a gradient.
// Where three values tie, their median is smooth along each line, and yet has none.
func (l line) adds(ctx context.Context, slope float64, direction []float64) (bool, error) {
	other, both := l, l
	other.direction, both.direction = direction, slices.Clone(direction)
	for i, step := range l.direction {
		both.direction[i] += step
	}
	otherSlope, otherMargin, otherErr := other.slope(ctx)
	sum, margin, err := both.slope(ctx)
	// A kink that only the other lines meet excuses nothing.
	return margin == 0 || otherMargin == 0 || math.Abs(sum-otherSlope-slope) <= margin+otherMargin, cmp.Or(otherErr, err)
}

func (l line) loss(ctx context.Context, distance float64) (float64, error) {
	in := l.probe.Inputs
	moved := func(value uint64, i int) uint64 {
		return tensor.FromFloat(plan.F64, tensor.Float(plan.F64, value)+distance*l.direction[i])
	}
	if from := in.Buffers[l.input]; from != nil {
		to := tensor.New(plan.F64, from.Shape...)
		for i := range to.Len() {
			to.Set(i, moved(from.At(i), i))
		}
		in.Buffers = maps.Clone(in.Buffers)
		in.Buffers[l.input] = to
	} else if at := slices.IndexFunc(l.spec.Params, func(p *ir.Param) bool { return p.Name == l.input }); at >= 0 {
		in.Params = slices.Clone(in.Params)
		in.Params[at] = moved(in.Params[at], 0)
	} else {
		return 0, fmt.Errorf("there is no input %s", l.input)
	}
	outputs, err := interp.Run(ctx, l.spec, l.probe.Programs[0], in)
	if err != nil {
		return 0, err
	}
	loss := tensor.Float(plan.F64, outputs.Get(l.probe.Loss).At(0))
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return 0, fmt.Errorf("the loss is %v", loss)
	}
	return loss, nil
}
