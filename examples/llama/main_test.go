package main

import (
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kiln/kiln/runtime/compute"
)

const stories = "../../../shared/data/models/stories260K.gguf"

func TestStoriesGivesTheTextOfLlamaCpp(t *testing.T) {
	if _, err := os.Stat(stories); err != nil {
		t.Skip("There is no ../shared beside the repository.")
	}
	const want = "Once upon a time, there was a little girl named Lily. She loved to play outside in the park. " +
		"One day, she saw a big, red ball. She wanted to play with it, but it was too high.\n"
	onDevices(t, func(t *testing.T, dev *compute.Device) {
		var text strings.Builder
		check(t, run(t.Context(), dev, options{model: stories, prompt: "Once upon a time", tokens: 57, batch: 256}, &text, io.Discard))
		if text.String() != want {
			t.Errorf("got %q", &text)
		}
	})
}

func TestRun(t *testing.T) {
	o := options{model: odd.draft().write(t), prompt: "the cat ate", tokens: 8, batch: 4, temperature: 1}
	textFor := func(seed uint) string {
		var text, report strings.Builder
		o.seed = seed
		check(t, run(t.Context(), device, o, &text, &report))
		if !regexp.MustCompile(`: prefill 7 tokens at [\d.]+ tokens/s, decode 8 tokens at [\d.]+ tokens/s\n$`).MatchString(report.String()) {
			t.Errorf("the report is %q", &report)
		}
		return text.String()
	}
	if first, again, other := textFor(1), textFor(1), textFor(2); !strings.HasPrefix(first, o.prompt) || again != first || other == first {
		t.Errorf("the seeds 1, 1 and 2 give %q, %q and %q", first, again, other)
	}
}

// writes has what each call of Write was given.
type writes []string

func (w *writes) Write(data []byte) (int, error) {
	*w = append(*w, string(data))
	return len(data), nil
}

func TestTextIsStreamedInWholeCharacters(t *testing.T) {
	v := vocabularyOnly().vocabulary(t)
	for pieces, want := range map[string]string{
		"▁the <0xE2> <0x82> <0xAC> <s> ▁a </s> c": "the|€| a|\n",
		"<0xE2> ▁a <a> <0xF0> <0x9F> </s>":        "\uFFFD a|<a>|\uFFFD\n",
		"a a a a a a a c c":                       "a|a|a|a|a|a|a|c|\n",
	} {
		var got writes
		left := strings.Fields(pieces)
		_, err := generate(v, options{tokens: 8}, &got, func() (next token, _ error) {
			next, left = v.tokens[left[0]], left[1:]
			return next, nil
		})
		check(t, err)
		got = slices.DeleteFunc(got, func(text string) bool { return text == "" })
		if text := strings.Join(got, "|"); text != want || !utf8.ValidString(text) {
			t.Errorf("%s gave %q, want %q", pieces, text, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	set := func(key string, value any) func(draft) { return func(d draft) { d.metadata[key] = value } }
	for want, spoil := range map[string]func(draft){
		`its architecture is "gemma"`:                 set("general.architecture", "gemma"),
		`its vocabulary is of the kind "gpt2"`:        set("tokenizer.ggml.model", "gpt2"),
		"but 1 scores":                                set("tokenizer.ggml.scores", []float32{0}),
		"mixture of experts":                          set("llama.expert_count", 8),
		"llama.attention.head_count is 0":             set("llama.attention.head_count", 0),
		"its 3 heads cannot share 2":                  set("llama.attention.head_count_kv", 2),
		"it rotates 12 of a head's 10":                set("llama.rope.dimension_count", 12),
		`its rope scaling is "longrope"`:              set("llama.rope.scaling.type", "longrope"),
		`"rope_freqs.weight" has 3 elements, want 2`:  set("llama.rope.dimension_count", 4),
		`"llama.block_count": found string, want int`: set("llama.block_count", "3"),
		`"blk.999999.attn_q.weight": not found`:       set("llama.block_count", 1000000),
		`"blk.2.attn_k.bias" is no part of a Llama`:   set("llama.block_count", 2),
		"but the metadata makes it [9999999 21]":      set("llama.feed_forward_length", 9999999),

		`"llama.context_length": not found`: func(d draft) { delete(d.metadata, "llama.context_length") },
		`"blk.1.attn_v.weight": not found`:  func(d draft) { delete(d.tensors, "blk.1.attn_v.weight") },
		`"blk.0.ffn_down.weight": found shape [37 21], want [21 37]`: func(d draft) {
			d.tensors["blk.0.ffn_down.weight"] = d.tensors["blk.0.ffn_up.weight"]
		},
		`"blk.0.attn_k.weight" has the type Q5_K`: func(d draft) { d.tensors["blk.0.attn_k.weight"] = draftTensor{13, []int{1, 256}, make([]byte, 176)} },
		"logits are not numbers": func(d draft) {
			d.setFloats("output_norm.weight", slices.Repeat([]float32{float32(math.NaN())}, odd.width), odd.width)
		},
	} {
		d := odd.draft()
		spoil(d)
		err := run(t.Context(), device, options{model: d.write(t), tokens: 1, batch: 1}, io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for want, o := range map[string]options{"-n is -1": {tokens: -1}, "-batch is 0": {}, "-temperature is NaN": {batch: 1, temperature: math.NaN()}} {
		if err := run(t.Context(), device, o, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
