package main

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// llamaCpp returns a function that runs one of llama.cpp's programs, and gives its standard output.
func llamaCpp(t *testing.T, program string) func(t *testing.T, args ...string) []byte {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("llama.cpp's %s is not on PATH.", program)
	}
	return func(t *testing.T, args ...string) []byte {
		t.Helper()
		var messages strings.Builder
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Stderr = &messages
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, &messages)
		}
		return output
	}
}

func TestModelsThatLlamaCppQuantised(t *testing.T) {
	quantize := llamaCpp(t, "llama-quantize")
	m := mixed
	m.layers, m.types = 3, []plan.Type{plan.F32}
	original := m.draft().write(t)
	for recipe, types := range map[string][]plan.Type{"Q8_0": {plan.Q8_0}, "Q4_0": {plan.Q4_0}, "Q4_K_M": {plan.Q4_K, plan.Q6_K}} {
		t.Run(recipe, func(t *testing.T) {
			quantised, restored := filepath.Join(t.TempDir(), "quantised.gguf"), filepath.Join(t.TempDir(), "restored.gguf")
			quantize(t, original, quantised, recipe, "1")
			// llama.cpp also dequantises, so that the expected logits owe nothing to kiln's reading of blocks.
			quantize(t, "--allow-requantize", quantised, restored, "F32", "1")
			if got, floats := typesOf(open(t, quantised), "ffn_down"), typesOf(open(t, restored), ""); !slices.Equal(got, types) || len(floats) != 1 {
				t.Fatalf("the files have the types %v and %v, want %v and f32", got, floats, types)
			}
			want := plainLogits(t, m, open(t, restored), someTokens, usualTurn)
			onDevices(t, func(t *testing.T, dev *compute.Device) {
				expectClose(t, logitsOf(t, dev, quantised, someTokens, 7), want)
			})
		})
	}
}

// typesOf returns the types of the tensors that have some text in their names.
func typesOf(file *modelfile.File, text string) []plan.Type {
	types := map[plan.Type]bool{}
	for _, tensor := range file.Tensors() {
		if strings.Contains(tensor.Name, text) {
			types[tensor.Type] = true
		}
	}
	return slices.Sorted(maps.Keys(types))
}

// This checks what the keys of the metadata mean, which the plain model of the other tests takes for granted.
func TestLogitsAreThoseOfLlamaCpp(t *testing.T) {
	debug := llamaCpp(t, "llama-debug")
	const prompt = "the cat ate all the hello"
	for name, change := range map[string]func(m *design){
		"plain":  func(m *design) {},
		"biased": func(m *design) { m.tied, m.biased = true, true },
		"divisors": func(m *design) {
			m.rope, m.divisors = map[string]any{"freq_base": 50.0}, []float32{1, 2, 3, 4, 5, 6, 7, 8}
		},
		"linear": func(m *design) { m.rope = map[string]any{"scale_linear": 4.0} },
		"none":   func(m *design) { m.rope = map[string]any{"scaling.type": "none", "scaling.factor": 4.0} },
		"yarn": func(m *design) {
			m.rope = map[string]any{"scaling.type": "yarn", "scaling.factor": 4.0, "scaling.original_context_length": 512, "scaling.attn_factor": 1.25}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := design{layers: 2, width: 32, hidden: 48, heads: 4, groups: 2, head: 16, types: []plan.Type{plan.F32}}
			change(&m)
			d, folder := m.draft(), t.TempDir()
			path := d.write(t)
			debug(t, "-m", path, "-p", prompt, "-t", "1", "-ctk", "f32", "-ctv", "f32", "-fa", "off", "--save-logits", "--logits-output-dir", folder)
			data, err := os.ReadFile(filepath.Join(folder, "llamacpp-model.bin"))
			check(t, err)
			want := make([]float32, len(data)/4)
			_, err = binary.Decode(data, binary.LittleEndian, want)
			check(t, err)
			expectClose(t, logitsOf(t, device, path, d.vocabulary(t).encode(prompt), 7), widen(want))
		})
	}
}

func TestTokensAreThoseOfLlamaCpp(t *testing.T) {
	tokenize := llamaCpp(t, "llama-tokenize")
	source, err := os.ReadFile("vocabulary.go")
	check(t, err)
	parts, random := append(words, "<s>", "</s>", "<unk>", "<a>", "<b>", " ", "\n", "\t", "ü", "日本", "🙂", "Lily", "<0x41>"), rand.New(rand.NewPCG(3, 4))
	var jumble strings.Builder
	for range 3000 {
		jumble.WriteString(parts[random.IntN(len(parts))])
	}
	models := []string{mixed.draft().write(t)}
	if _, err := os.Stat(stories); err == nil {
		models = append(models, stories)
	}
	for _, model := range models {
		v, err := readVocabulary(open(t, model))
		check(t, err)
		for _, text := range []string{" ", "  Once upon a time,\r\n\"Don't!\" said Zoë. ", string(source), jumble.String()} {
			path := filepath.Join(t.TempDir(), "prompt")
			check(t, os.WriteFile(path, []byte(text), 0o666))
			var want []token
			check(t, json.Unmarshal(tokenize(t, "-m", model, "-f", path, "--ids", "--no-escape", "--log-disable"), &want))
			if got := v.encode(text); !slices.Equal(got, want) {
				t.Errorf("%.50q is %d tokens, want %d", text, len(got), len(want))
			}
		}
	}
}
