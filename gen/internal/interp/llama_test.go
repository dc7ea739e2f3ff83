package interp_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/plan"
)

type (
	buffers = map[string]*tensor.Tensor
	sizes   = map[string]int
)

// A storyteller does with the specs of examples/llama what that program does with their generated code.
type storyteller struct {
	*testing.T
	file                   *modelfile.File
	llama, matrix, product *ir.Spec
	dims                   sizes
	params                 map[string]uint64
	// held has the buffers of llama.yaml.
	held buffers
}

// valueOf is for steps that fail only if the test's own files are damaged.
func valueOf[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *storyteller) run(spec *ir.Spec, program string, dims sizes, given buffers) tensor.Outputs {
	in := tensor.Inputs{Buffers: given}
	for _, d := range spec.Dims {
		in.Dims = append(in.Dims, dims[d.Name])
	}
	for _, p := range spec.Params {
		in.Params = append(in.Params, s.params[p.Name])
	}
	outputs, err := interp.Run(s.Context(), spec, program, in)
	if err != nil {
		s.Fatalf("%s: %v", program, err)
	}
	return outputs
}

func (s *storyteller) step(program string) {
	for _, output := range s.run(s.llama, program, s.dims, s.held) {
		s.held[output.Name] = output.Tensor
	}
}

func (s *storyteller) weight(name string) *tensor.Tensor {
	name += ".weight"
	return &tensor.Tensor{Type: plan.F32, Shape: valueOf(s.file.Tensor(name)).Shape, Data: valueOf(s.file.Bytes(name, plan.F32))}
}

func (s *storyteller) project(name, from, to string) {
	w, x := s.weight(name), s.held[from]
	dims := sizes{"T": x.Shape[0], "Out": w.Shape[0], "In": w.Shape[1]}
	if dims["T"] == 1 {
		s.held[to] = s.run(s.matrix, "apply", dims, buffers{"w": w, "x": x}).Get("y")
		return
	}
	dims["Unpacked"] = dims["Out"]
	halves := s.run(s.matrix, "unpack", dims, buffers{"w": w}).Get("halves")
	s.held[to] = s.run(s.product, "apply", dims, buffers{"w": halves, "x": x}).Get("y")
}

func (s *storyteller) forward(pos int, tokens ...int) {
	s.held = buffers{"gain": s.held["gain"], "freq": s.held["freq"], "scale": s.held["scale"], "keys": s.held["keys"], "values": s.held["values"]}
	s.dims["T"], s.params["pos"] = len(tokens), uint64(pos)
	table, size := s.weight("token_embd").Data, 4*s.dims["D"]
	s.held["delta"] = &tensor.Tensor{Type: plan.F32, Shape: []int{len(tokens), s.dims["D"]}}
	for _, token := range tokens {
		s.held["delta"].Data = append(s.held["delta"].Data, table[token*size:][:size]...)
	}
	normalize := func(norm int) {
		s.params["norm"] = uint64(norm)
		s.step("normalize")
	}
	for layer := range s.dims["Layers"] {
		block := fmt.Sprintf("blk.%d.", layer)
		s.params["layer"] = uint64(layer)
		normalize(2 * layer)
		for _, name := range []string{"q", "k", "v"} {
			s.project(block+"attn_"+name, "normed", name)
		}
		s.step("attend")
		s.project(block+"attn_output", "mixed", "delta")
		normalize(2*layer + 1)
		s.project(block+"ffn_gate", "normed", "gate")
		s.project(block+"ffn_up", "normed", "up")
		s.step("activate")
		s.project(block+"ffn_down", "hidden", "delta")
	}
	normalize(2 * s.dims["Layers"])
}

func TestLlamaExampleGivesTheTextOfLlamaCpp(t *testing.T) {
	const (
		model  = "../../../../shared/data/models/stories260K.gguf"
		prompt = "<s> ▁Once ▁upon ▁a ▁time"
		want   = ", there was a little girl named Lily. She loved to play outside in the park. " +
			"One day, she saw a big, red ball. She wanted to play with it, but it was too high."
	)
	if _, err := os.Stat(model); err != nil {
		t.Skip("There is no ../shared beside the repository.")
	}
	load := func(name string) *ir.Spec {
		path := "../../../examples/llama/" + name
		return valueOf(check.Load(path, valueOf(os.ReadFile(path))))
	}
	floats := func(values ...float64) *tensor.Tensor {
		vector := tensor.New(plan.F32, len(values))
		for i, v := range values {
			vector.Set(i, tensor.FromFloat(plan.F32, v))
		}
		return vector
	}
	s := &storyteller{
		T: t, file: valueOf(modelfile.Open(model)), llama: load("llama.yaml"), matrix: load("matrix.yaml"), product: load("product.yaml"),
		dims:   sizes{"Context": 64, "Layers": 5, "D": 64, "Hidden": 172, "Vocab": 512, "Groups": 4, "Share": 2, "Pairs": 4},
		params: map[string]uint64{"eps": uint64(math.Float32bits(1e-5))},
		held:   buffers{"gain": {Type: plan.F32, Shape: []int{11, 64}}, "freq": floats(1, 0.1, 0.01, 0.001), "scale": floats(1, 1, 1, 1)},
	}
	defer s.file.Close()
	gain := s.held["gain"]
	for layer := range s.dims["Layers"] {
		gain.Data = slices.Concat(gain.Data, s.weight(fmt.Sprintf("blk.%d.attn_norm", layer)).Data, s.weight(fmt.Sprintf("blk.%d.ffn_norm", layer)).Data)
	}
	gain.Data = append(gain.Data, s.weight("output_norm").Data...)

	pieces := valueOf(modelfile.Metadata[[]string](s.file, "tokenizer.ggml.tokens"))
	var tokens []int
	for piece := range strings.FieldsSeq(prompt) {
		tokens = append(tokens, slices.Index(pieces, piece))
	}
	s.forward(0, tokens[:len(tokens)-1]...)
	for text := ""; text != want; {
		s.forward(len(tokens)-1, tokens[len(tokens)-1])
		s.project("output", "normed", "logits")
		s.step("sample")
		tokens = append(tokens, int(s.held["next"].At(0)))
		if text += strings.ReplaceAll(pieces[tokens[len(tokens)-1]], "▁", " "); !strings.HasPrefix(want, text) {
			t.Fatalf("got %q", text)
		}
	}
}
