package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/modelfile"
)

// A config is what a file says of its model, but for the weights.
type config struct {
	// dims leaves T, Context and Vocab at 0.
	dims LlamaDims
	eps  float32
	// trainedContext is the most tokens that the model has learnt to look back on.
	trainedContext int
	// freq has the angle by which each pair of a head turns from one position to the next, and scale how it is stretched.
	freq, scale []float32
}

func readConfig(file *modelfile.File) (config, error) {
	architecture, err := modelfile.Metadata[string](file, "general.architecture")
	if err != nil {
		return config{}, err
	} else if architecture != "llama" {
		return config{}, fmt.Errorf("its architecture is %q, want \"llama\"", architecture)
	}
	s := &settings{file: file, prefix: "llama."}
	size := func(key string, value int) int {
		if value <= 0 || value > 1<<24 {
			s.fail(fmt.Errorf("%s%s is %d, want 1 to 2^24", s.prefix, key, value))
			return 1
		}
		return value
	}
	requiredSize := func(key string) int { return size(key, required[int](s, key)) }
	optionalSize := func(key string, usual int) int { return size(key, optional(s, key, usual)) }

	width, heads := requiredSize("embedding_length"), requiredSize("attention.head_count")
	groups, head := optionalSize("attention.head_count_kv", heads), optionalSize("attention.key_length", width/heads)
	c := config{
		dims: LlamaDims{
			Layers: requiredSize("block_count"), D: width, Hidden: requiredSize("feed_forward_length"),
			Groups: groups, Share: heads / groups, Pairs: head / 2,
		},
		eps:            float32(required[float64](s, "attention.layer_norm_rms_epsilon")),
		trainedContext: required[int](s, "context_length"),
	}
	turned := optionalSize("rope.dimension_count", head)
	switch {
	case optional(s, "expert_count", 0) > 0:
		s.fail(errors.New("it is a mixture of experts, which is not supported"))
	case heads%groups != 0:
		s.fail(fmt.Errorf("its %d heads cannot share %d heads of keys", heads, groups))
	case optional(s, "attention.value_length", head) != head:
		s.fail(errors.New("its keys and values differ in length, which is not supported"))
	case head%2 != 0 || turned%2 != 0 || turned > head:
		s.fail(fmt.Errorf("it rotates %d of a head's %d elements, want even numbers and the first no larger", turned, head))
	}
	if s.err == nil {
		c.readRotation(s, turned/2)
	}
	return c, s.err
}

const ropeFactors = "rope_freqs.weight"

// readRotation sets freq and scale. Only the first pairs of a head turn.
func (c *config) readRotation(s *settings, pairs int) {
	base := optional(s, "rope.freq_base", 10000.0)
	factor := cmp.Or(optional(s, "rope.scaling.factor", optional(s, "rope.scale_linear", 0.0)), 1)
	scale := optional(s, "rope.scaling.attn_factor", 1.0)
	// slowed says how much of the factor applies to a pair, from 0 to 1.
	slowed := func(pair float64) float64 { return 1 }
	switch scaling := optional(s, "rope.scaling.type", "linear"); scaling {
	case "linear":
	case "none":
		factor = 1
	case "yarn":
		// Pairs that turn 32 times or more in the original context keep their speed, and those that turn less than once get all of it.
		context := float64(optional(s, "rope.scaling.original_context_length", c.trainedContext))
		turning := func(times float64) float64 {
			return float64(pairs) * math.Log(context/(2*math.Pi*times)) / math.Log(base)
		}
		fast, slow := max(math.Floor(turning(32)), 0), min(math.Ceil(turning(1)), float64(2*pairs-1))
		slowed = func(pair float64) float64 { return min(max((pair-fast)/max(slow-fast, 0.001), 0), 1) }
		scale *= 1 + 0.1*math.Log(max(factor, 1))
	default:
		s.fail(fmt.Errorf("its rope scaling is %q; only none, linear and yarn are supported", scaling))
	}

	divisors, err := modelfile.Read[float32](s.file, ropeFactors)
	if errors.Is(err, modelfile.ErrNotFound) {
		divisors, err = slices.Repeat([]float32{1}, pairs), nil
	} else if err == nil && len(divisors) != pairs {
		err = fmt.Errorf("tensor %q has %d elements, want %d", ropeFactors, len(divisors), pairs)
	}
	if s.fail(err); err != nil {
		return
	}
	c.freq, c.scale = make([]float32, c.dims.Pairs), slices.Repeat([]float32{1}, c.dims.Pairs)
	for i, divisor := range divisors {
		share := slowed(float64(i))
		c.freq[i] = float32(math.Pow(base, -float64(i)/float64(pairs)) / float64(divisor) * (1 - share + share/factor))
		c.scale[i] = float32(scale)
	}
}
