package proptest_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
)

// checkSlopes runs source in place of a case's own, and holds its gradients to the case's central differences.
func checkSlopes(ctx context.Context, random *specgen.Case, source string) (proptest.Tally, error) {
	c := proptest.Unjudged(random)
	c.Source = source
	results, err := c.Reference(ctx)
	if err != nil {
		return proptest.Tally{}, err
	}
	return proptest.CheckGradients(ctx, random, results)
}

func isSlopeError(err error) bool {
	_, is := errors.AsType[*proptest.SlopeError](err)
	return is
}

// The reference runs what the pass makes of a grad, so it can vouch for that only against the forward program.
func TestGradientsMatchDifferences(t *testing.T) {
	var mutex sync.Mutex
	var total proptest.Tally
	t.Cleanup(func() {
		t.Logf("directions: %+v", total)
		if all := total.Compared + total.Kinked; total.Kinked > all/50 || total.Sloping < all*3/4 {
			t.Error("too many directions have a kink, or no slope")
		}
	})
	count := *specs
	if !*gradients {
		count *= 4
	}
	for _, seed := range seeds(count) {
		t.Run(fmt.Sprint("gradient", seed), func(t *testing.T) {
			t.Parallel()
			random := specgen.GenerateWideGradient(seed)
			tally, err := checkSlopes(t.Context(), random, random.Source)
			if isSlopeError(err) {
				// A try is far cheaper than on a device.
				random = random.Shrink(10**shrink, func(smaller *specgen.Case) bool {
					_, still := checkSlopes(t.Context(), smaller, smaller.Source)
					if isSlopeError(still) {
						err = still
					}
					return isSlopeError(still)
				})
			}
			if err != nil {
				t.Errorf("%v\ndims %v, params %v:\n%s", err, random.Inputs.Dims, random.Inputs.Params, random.Source)
			}
			mutex.Lock()
			defer mutex.Unlock()
			total.Add(tally)
		})
	}
}

// Each func keeps the value of a built-in one, and has a wrong slope.
func TestAWrongRuleIsCaught(t *testing.T) {
	for name, definition := range map[string]string{
		"tanh": "wrong(a): tanh(a) + 1e-5 * (a - stopgrad(a))",
		"log":  "wrong(a): 2 * log(a) - stopgrad(log(a))",
		"abs":  "wrong(a): stopgrad(abs(a) - a) + a",
	} {
		call := regexp.MustCompile(`\b` + name + `\(`)
		caught := slices.ContainsFunc(seeds(200), func(seed uint64) bool {
			random := specgen.GenerateWideGradient(seed)
			if !call.MatchString(random.Source) || strings.Contains(random.Source, "funcs:") {
				return false
			}
			_, err := checkSlopes(t.Context(), random, call.ReplaceAllString(random.Source, "wrong(")+"funcs:\n  "+definition+"\n")
			return isSlopeError(err)
		})
		if !caught {
			t.Errorf("no spec finds the fault in %s", definition)
		}
	}
}
