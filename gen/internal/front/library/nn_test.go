package library_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/philox"
	"github.com/kiln/kiln/runtime/plan"
)

var floatTypes = []plan.Type{plan.F32, plan.F64, plan.F16, plan.BF16}

func logSoftmax(row []float64, k int) float64 {
	top := slices.Max(row)
	return row[k] - top - math.Log(total(len(row), func(j int) float64 { return math.Exp(row[j] - top) }))
}

func softmax(row []float64, k int) float64 { return math.Exp(logSoftmax(row, k)) }

// standardized returns an element of a row, less centre, over the root of the mean square of those and eps.
func standardized(row []float64, k int, centre, eps float64) float64 {
	return (row[k] - centre) / math.Sqrt(total(len(row), func(j int) float64 { return (row[j] - centre) * (row[j] - centre) })/float64(len(row))+eps)
}

func TestActivationsAndNorms(t *testing.T) {
	x, gain, bias := noise(2, 3, 5), noise(5), noise(5)
	extreme := vector(1024, 1016, -1024, math.Inf(-1))
	centred := func(row []float64, k int) float64 {
		return standardized(row, k, total(5, func(j int) float64 { return row[j] })/5, 0.25)
	}
	check(t, map[string]example{
		"activations": {"a = nn.relu(x); b = nn.gelu(x); c[i, j, k] = nn.silu(x[i, j, k])", arrays{"x": x}, arrays{
			"a": x.each(func(v float64) float64 { return max(v, 0) }),
			"b": x.each(func(v float64) float64 { return v * math.Erfc(-v/math.Sqrt2) / 2 }),
			"c": x.each(func(v float64) float64 { return v / (1 + math.Exp(-v)) }),
		}},
		"softmax": {"a = nn.softmax(x); b = nn.log_softmax(x); c = nn.softmax(far); d = nn.log_softmax(far)", arrays{"x": x, "far": extreme},
			arrays{"a": x.rows(softmax), "b": x.rows(logSoftmax), "c": extreme.rows(softmax), "d": extreme.rows(logSoftmax)}},
		"norms": {"a = nn.layer_norm(x, gain, bias, 0.25); b = nn.layer_norm(x, 1, 0, eps); c = nn.rms_norm(x, gain, 1e-3)",
			arrays{"x": x, "gain": gain, "bias": bias, "eps": scalar(0.25).as(plan.F32)}, arrays{
				"a": x.rows(func(row []float64, k int) float64 { return centred(row, k)*gain.at(k) + bias.at(k) }),
				"b": x.rows(centred),
				"c": x.rows(func(row []float64, k int) float64 { return standardized(row, k, 0, 1e-3) * gain.at(k) }),
			}},
	}, floatTypes...)
}

func TestLinearAndAttention(t *testing.T) {
	x, w, bias := noise(2, 3, 5), noise(4, 5), noise(4)
	product := func(b, i, j int) float64 { return total(5, func(k int) float64 { return x.at(b, i, k) * w.at(j, k) }) }
	// Two heads of three queries share four keys and values.
	key, value := noise(1, 4, 5), noise(4, 6)
	attention := func(seen func(query int) int) array {
		return tabulate(func(at []int) float64 {
			scores := tabulate(func(j []int) float64 {
				return total(5, func(d int) float64 { return x.at(at[0], at[1], d) * key.at(0, j[0], d) }) / math.Sqrt(5)
			}, seen(at[1])).data
			return total(len(scores), func(j int) float64 { return softmax(scores, j) * value.at(j, at[2]) })
		}, 2, 3, 6)
	}
	qkv := arrays{"q": x, "k": key, "v": value}
	check(t, map[string]example{
		"linear": {"y = nn.linear(x, w, bias); z = nn.linear(x[1, 2], w, 0)", arrays{"x": x, "w": w, "bias": bias}, arrays{
			"y": tabulate(func(at []int) float64 { return product(at[0], at[1], at[2]) + bias.at(at[2]) }, 2, 3, 4),
			"z": tabulate(func(at []int) float64 { return product(1, 2, at[0]) }, 4),
		}},
		"attention":        {"y = nn.attention(q, k, v)", qkv, arrays{"y": attention(func(int) int { return 4 })}},
		"causal_attention": {"y = nn.causal_attention(q, k, v)", qkv, arrays{"y": attention(func(query int) int { return query + 1 })}},
	}, floatTypes...)
}

func TestImages(t *testing.T) {
	x, w := noise(2, 3, 7, 8), noise(4, 3, 3, 2)
	conv := func(stride, padding, height, width int) array {
		return tabulate(func(at []int) float64 {
			return total(3*3*2, func(tap int) float64 {
				c, a, b := tap/6, tap/2%3, tap%2
				if i, j := at[2]*stride+a-padding, at[3]*stride+b-padding; 0 <= i && i < 7 && 0 <= j && j < 8 {
					return x.at(at[0], c, i, j) * w.at(at[1], c, a, b)
				}
				return 0
			})
		}, 2, 4, height, width)
	}
	pool := tabulate(func(at []int) float64 {
		return slices.Max(tabulate(func(in []int) float64 { return x.at(at[0], at[1], 3*at[2]+in[0], 3*at[3]+in[1]) }, 3, 3).data)
	}, 2, 3, 2, 2)
	unbatched := conv(3, 2, 3, 4)
	unbatched.shape, unbatched.data = unbatched.shape[1:], unbatched.data[:4*3*4]
	check(t, map[string]example{
		"conv2d": {"a = nn.conv2d(x, w, 1, 0); b = nn.conv2d(x, w, 2, 1); c = nn.conv2d(x[0], w, 3, 2)", arrays{"x": x, "w": w},
			arrays{"a": conv(1, 0, 5, 7), "b": conv(2, 1, 4, 5), "c": unbatched}},
		"max_pool2d": {"y = nn.max_pool2d(x, 3)", arrays{"x": x}, arrays{"y": pool}},
	}, floatTypes...)
}

func TestTraining(t *testing.T) {
	x := noise(3, 5)
	loss := func(row, label int) float64 { return -logSoftmax(x.data[5*row:][:5], label) }
	dropped := tabulate(func(at []int) float64 {
		if n := uint32(5*at[0] + at[1]); philox.Uniform(philox.Words(7, 3, n)[n%4]) < 0.3 {
			return 0
		}
		return x.at(at...) / 0.7
	}, 3, 5)

	start, gradients := noise(6), noise(3, 6)
	w, m, v := vector(slices.Clone(start.data)...), vector(make([]float64, 6)...), vector(make([]float64, 6)...)
	for step := range 3 {
		for i := range 6 {
			g, t := gradients.at(step, i), float64(step+1)
			m.data[i], v.data[i] = 0.9*m.data[i]+0.1*g, 0.999*v.data[i]+0.001*g*g
			w.data[i] -= 0.5 * m.data[i] / (1 - math.Pow(0.9, t)) / (math.Sqrt(v.data[i]/(1-math.Pow(0.999, t))) + 1e-8)
		}
	}
	check(t, map[string]example{
		"cross_entropy": {"a = nn.cross_entropy(x, label); b = nn.cross_entropy(x, padded); c = nn.cross_entropy(x[1], 2); d = nn.cross_entropy(far, 1)",
			arrays{"x": x, "label": vector(4, 0, 2).as(plan.U8), "padded": vector(1, -100, 3).as(plan.I64), "far": vector(1024, -1024)}, arrays{
				"a": scalar((loss(0, 4) + loss(1, 0) + loss(2, 2)) / 3), "b": scalar((loss(0, 1) + loss(2, 3)) / 2), "c": scalar(loss(1, 2)), "d": scalar(2048),
			}},
		"dropout": {"a = nn.dropout(x, 0.3, 7, 3); b = nn.dropout(x, 0, 7, 3); c = nn.dropout(x, 1, 7, 3)", arrays{"x": x},
			arrays{"a": dropped, "b": x, "c": x.each(func(float64) float64 { return 0 })}},
		"adam": {"w = start; nn.adam(w, g[0], m, v, 1, 0.5); nn.adam(w, g[1], m, v, step, 0.5); nn.adam(w, g[2], m, v, step + 1, 0.5)",
			arrays{"start": start, "g": gradients, "step": scalar(2).as(plan.I32)}, arrays{"w": w, "m": m, "v": v}},
	}, floatTypes...)
}

func TestALabelThatIsNoClassIsAnError(t *testing.T) {
	c := example{"y = nn.cross_entropy(x, label)", arrays{"x": noise(2, 3), "label": vector(0, 3).as(plan.I32)}, arrays{"y": scalar(0)}}.stored(plan.F32)
	c.Error = []string{"main", "x"}
	if err := c.Judge(c.Reference(t.Context())); err != nil {
		t.Error(err)
	}
}

// With a stride of 2, the size of the result truncates to 1.
func TestAKernelLargerThanItsImageIsAnError(t *testing.T) {
	c := example{"y = sum(nn.conv2d(x, w, 2, 0))", arrays{"x": noise(1, 2, 8), "w": noise(1, 1, 3, 3)}, arrays{"y": scalar(0)}}.stored(plan.F32)
	if _, err := c.Spec(); err == nil || !strings.Contains(err.Error(), "nn.conv2d") {
		t.Errorf("got the error %v", err)
	}
}
