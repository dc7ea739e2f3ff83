package main

import (
	"strings"
	"testing"
)

func (d draft) vocabulary(t *testing.T) *vocabulary {
	v, err := readVocabulary(open(t, d.write(t)))
	check(t, err)
	return v
}

func (v *vocabulary) spell(text string) string {
	var pieces []string
	for _, t := range v.encode(text) {
		pieces = append(pieces, v.pieces[t])
	}
	return strings.Join(pieces, " ")
}

func TestEncode(t *testing.T) {
	d := vocabularyOnly()
	v := d.vocabulary(t)
	for text, want := range map[string]string{
		"":           "<s>",
		"the cat":    "<s> ▁the ▁ c at",
		"hello":      "<s> ▁he llo",
		"caaat":      "<s> ▁ c aa at", // of equal pairs, the first is merged
		"     a":     "<s> ▁▁▁▁ ▁ ▁a",
		"éü\n\xff":   "<s> ▁ é <0xC3> <0xBC> <0x0A> <0xFF>",
		"a</s><s>t":  "<s> ▁a </s> <s> ▁t",
		"<a><b> <a>": "<s> ▁ <0x3C> a><b> ▁▁ <a>", // the longer token is matched first
	} {
		if got := v.spell(text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	d.metadata["tokenizer.ggml.add_bos_token"], d.metadata["tokenizer.ggml.add_space_prefix"] = false, false
	d.metadata["tokenizer.ggml.tokens"].([]string)[3+0xC3] = "gone"
	if got, want := d.vocabulary(t).spell("the ü"), "t he ▁ <unk>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
