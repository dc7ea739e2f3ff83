package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// device is the one that KILN_DEVICE names. All tests share it, and so its pipelines.
var device *compute.Device

func TestMain(m *testing.M) {
	var err error
	if device, err = compute.Open(); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := device.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// onDevices runs a test on the device, and on the Go loops if that is another.
func onDevices(t *testing.T, test func(t *testing.T, dev *compute.Device)) {
	t.Run(device.Info().Name, func(t *testing.T) { test(t, device) })
	loops, err := compute.OpenNamed("go+poison")
	check(t, err)
	defer loops.Close()
	if loops.Info().Kind != device.Info().Kind {
		t.Run("go", func(t *testing.T) { test(t, loops) })
	}
}

func open(t testing.TB, path string) *modelfile.File {
	t.Helper()
	file, err := modelfile.Open(path)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// logitsOf prefills some of the tokens in batches of 4, takes the rest one by one, and returns the logits after the last.
func logitsOf(t *testing.T, dev *compute.Device, path string, tokens []token, prefilled int) []float64 {
	t.Helper()
	file := open(t, path)
	c, err := readConfig(file)
	check(t, err)
	v, err := readVocabulary(file)
	check(t, err)
	// Without a prefill the cache has to grow, and with one it has room to spare.
	c.dims.Vocab, c.dims.Context = len(v.pieces), prefilled+4
	m, err := load(t.Context(), dev, file, c, 4)
	check(t, err)
	check(t, m.prefill(t.Context(), tokens[:prefilled]))
	var next token
	for _, tok := range tokens[prefilled:] {
		next, err = m.next(t.Context(), tok, 0, 1)
		check(t, err)
	}
	logits := make([]float32, c.dims.Vocab)
	check(t, m.single.Logits.Read(logits))
	if logits[next] != slices.Max(logits) {
		t.Errorf("token %d was drawn at temperature 0, but is not the likeliest", next)
	}
	return widen(logits)
}

func widen(values []float32) (wide []float64) {
	for _, v := range values {
		wide = append(wide, float64(v))
	}
	return wide
}

// expectClose allows for the cache and the factors of a prefill, which are rounded to f16: by 2^-11 each, in a few dozen places.
func expectClose(t *testing.T, got, want []float64) {
	t.Helper()
	var errs, squares float64
	for i := range want {
		errs, squares = errs+(got[i]-want[i])*(got[i]-want[i]), squares+want[i]*want[i]
	}
	relative := math.Sqrt(errs / squares)
	if t.Logf("The logits differ by %.2g of their size.", relative); len(got) != len(want) || !(relative < 0x1p-8) {
		t.Errorf("the logits start %.4f, want %.4f", got[:4], want[:4])
	}
}

// plainLogits is the model in float64. turn gives the angle of a pair at position 1, and the factor of its length.
func plainLogits(t *testing.T, m design, file *modelfile.File, tokens []token, turn func(pair int) (angle, scale float64)) []float64 {
	read := func(name string) []float64 {
		values, err := modelfile.Read[float64](file, name)
		check(t, err)
		return values
	}
	dot := func(a, b []float64) (sum float64) {
		for i := range a {
			sum += a[i] * b[i]
		}
		return sum
	}
	// These take and give a row for each token.
	project := func(name string, rows [][]float64) (out [][]float64) {
		w := read(name + ".weight")
		bias, _ := modelfile.Read[float64](file, name+".bias")
		for _, x := range rows {
			y := make([]float64, len(w)/len(x))
			copy(y, bias)
			for i := range y {
				y[i] += dot(x, w[i*len(x):])
			}
			out = append(out, y)
		}
		return out
	}
	each := func(rows [][]float64, f func(pos, i int) float64) (out [][]float64) {
		for pos := range rows {
			out = append(out, make([]float64, len(rows[pos])))
			for i := range out[pos] {
				out[pos][i] = f(pos, i)
			}
		}
		return out
	}
	normalize := func(name string, x [][]float64) [][]float64 {
		gain := read(name + ".weight")
		return each(x, func(pos, i int) float64 {
			return x[pos][i] * gain[i] / math.Sqrt(dot(x[pos], x[pos])/float64(m.width)+1e-5)
		})
	}
	rotate := func(x [][]float64) [][]float64 {
		return each(x, func(pos, i int) float64 {
			angle, scale := turn(i % m.head / 2)
			sin, cos := math.Sincos(float64(pos) * angle)
			z := complex(x[pos][i&^1], x[pos][i|1]) * complex(scale*cos, scale*sin)
			return []float64{real(z), imag(z)}[i%2]
		})
	}
	add := func(a, b [][]float64) [][]float64 {
		return each(a, func(pos, i int) float64 { return a[pos][i] + b[pos][i] })
	}

	var x [][]float64
	table := read("token_embd.weight")
	for _, tok := range tokens {
		x = append(x, table[int(tok)*m.width:][:m.width])
	}
	for layer := range m.layers {
		block := fmt.Sprintf("blk.%d.", layer)
		n := normalize(block+"attn_norm", x)
		q, k, v := rotate(project(block+"attn_q", n)), rotate(project(block+"attn_k", n)), project(block+"attn_v", n)
		x = add(x, project(block+"attn_output", each(q, func(pos, i int) float64 {
			head := i / m.head
			group := head * m.groups / m.heads
			var sum, total float64
			for j := range pos + 1 {
				weight := math.Exp(dot(q[pos][head*m.head:][:m.head], k[j][group*m.head:]) / math.Sqrt(float64(m.head)))
				sum, total = sum+weight*v[j][group*m.head+i%m.head], total+weight
			}
			return sum / total
		})))
		n = normalize(block+"ffn_norm", x)
		gate, up := project(block+"ffn_gate", n), project(block+"ffn_up", n)
		x = add(x, project(block+"ffn_down", each(gate, func(pos, i int) float64 { return gate[pos][i] / (1 + math.Exp(-gate[pos][i])) * up[pos][i] })))
	}
	output := "output"
	if m.tied {
		output = "token_embd"
	}
	return project(output, normalize("output_norm", x[len(x)-1:]))[0]
}

var someTokens = []token{1, 270, 7, 263, 263, 100, 281, 42, 0}

var (
	// mixed has every type, and another one for the same matrix of the next layer.
	mixed = design{
		layers: 2, width: 256, hidden: 512, heads: 4, groups: 2, head: 64,
		types: []plan.Type{plan.Q4_K, plan.Q6_K, plan.F16, plan.Q8_0, plan.BF16, plan.Q4_0, plan.F32, plan.Q6_K},
	}
	// odd has sizes that nothing divides, and all that a file may add or leave out.
	odd = design{
		layers: 3, width: 21, hidden: 37, heads: 3, groups: 1, head: 10, types: []plan.Type{plan.F32}, tied: true, biased: true,
		rope: map[string]any{"dimension_count": 6, "freq_base": 8.0, "scaling.type": "linear", "scaling.factor": 2.0}, divisors: []float32{1, 2, 0.5},
	}
)

// usualTurn is that of a head of 64 in a file that says nothing of it.
func usualTurn(pair int) (angle, scale float64) { return math.Pow(1e4, -float64(pair)/32), 1 }

func TestLogits(t *testing.T) {
	for name, test := range map[string]struct {
		design
		turn func(pair int) (angle, scale float64)
	}{
		"mixed": {mixed, usualTurn},
		"odd":   {odd, func(pair int) (float64, float64) { return []float64{0.5, 0.125, 0.25, 0, 0}[pair], 1 }},
	} {
		t.Run(name, func(t *testing.T) {
			path := test.draft().write(t)
			want := plainLogits(t, test.design, open(t, path), someTokens, test.turn)
			onDevices(t, func(t *testing.T, dev *compute.Device) {
				for _, prefilled := range []int{0, 7} {
					expectClose(t, logitsOf(t, dev, path, someTokens, prefilled), want)
				}
			})
		})
	}
}

func TestSampling(t *testing.T) {
	const draws, temperature = 600, 0.5
	s, err := NewLlama(device, LlamaDims{Vocab: 4})
	check(t, err)
	defer s.Close()
	chances := []float64{0.6, 0, 0.3, 0.1}
	var logits []float32
	for _, chance := range chances {
		logits = append(logits, float32(temperature*math.Log(chance)+5))
	}
	check(t, s.Logits.Write(logits))
	counts := make([]float64, len(chances))
	for i := range draws {
		s.Params = LlamaParams{Temperature: temperature, Seed: uint32(i % 20), Pos: int32(i / 20)}
		check(t, s.Sample(t.Context()))
		next, err := s.Next.Get()
		check(t, err)
		counts[next]++
	}
	for i, chance := range chances {
		if math.Abs(counts[i]-draws*chance) > 3*math.Sqrt(draws*chance*(1-chance)) {
			t.Errorf("the tokens were drawn %v times, with the chances %v", counts, chances)
		}
	}
}
