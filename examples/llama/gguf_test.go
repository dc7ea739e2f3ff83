package main

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/plan"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A draft is a GGUF file that is yet to be written.
type draft struct {
	metadata map[string]any
	tensors  map[string]draftTensor
}

type draftTensor struct {
	ggmlType uint32
	shape    []int
	data     []byte
}

var ggmlTypes = map[plan.Type]uint32{plan.F32: 0, plan.F16: 1, plan.Q4_0: 2, plan.Q8_0: 8, plan.Q4_K: 12, plan.Q6_K: 14, plan.BF16: 30}

func (d draft) setFloats(name string, values []float32, shape ...int) {
	d.tensors[name] = draftTensor{ggmlTypes[plan.F32], shape, appendFields(nil, values)}
}

func appendFields(data []byte, fields ...any) []byte {
	for _, field := range fields {
		switch field := field.(type) {
		case string:
			data = append(appendFields(data, uint64(len(field))), field...)
		case []string:
			for _, text := range field {
				data = appendFields(data, text)
			}
		default:
			var err error
			if data, err = binary.Append(data, binary.LittleEndian, field); err != nil {
				panic(err)
			}
		}
	}
	return data
}

func appendValue(data []byte, value any) []byte {
	const array = uint32(9)
	switch v := value.(type) {
	case int:
		return appendFields(data, uint32(4), uint32(v))
	case float64:
		return appendFields(data, uint32(6), float32(v))
	case bool:
		return appendFields(data, uint32(7), v)
	case []int32:
		return appendFields(data, array, uint32(5), uint64(len(v)), v)
	case []float32:
		return appendFields(data, array, uint32(6), uint64(len(v)), v)
	case []string:
		return appendFields(data, array, uint32(8), uint64(len(v)), v)
	}
	return appendFields(data, uint32(8), value.(string))
}

// write returns the path of the file.
func (d draft) write(t testing.TB) string {
	pad := func(data []byte) []byte { return append(data, make([]byte, -len(data)&31)...) }
	header := appendFields([]byte("GGUF"), uint32(3), uint64(len(d.tensors)), uint64(len(d.metadata)))
	for _, key := range slices.Sorted(maps.Keys(d.metadata)) {
		header = appendValue(appendFields(header, key), d.metadata[key])
	}
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(d.tensors)) {
		tensor := d.tensors[name]
		header = appendFields(header, name, uint32(len(tensor.shape)))
		for _, extent := range slices.Backward(tensor.shape) {
			header = appendFields(header, uint64(extent))
		}
		header = appendFields(header, tensor.ggmlType, uint64(len(data)))
		data = pad(append(data, tensor.data...))
	}
	path := filepath.Join(t.TempDir(), "model.gguf")
	check(t, os.WriteFile(path, append(pad(header), data...), 0o666))
	return path
}

// words are merged in this order.
var words = strings.Fields("he ▁t ▁the ll ▁a aa ▁▁ at lo llo ▁he ▁▁▁▁ é ▁ a c e h l o t")

// vocabularyOnly has three control tokens, the bytes, two tokens of the user's and the words.
func vocabularyOnly() draft {
	pieces, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknownPiece, controlPiece, controlPiece}
	for b := range 256 {
		pieces, kinds = append(pieces, fmt.Sprintf("<0x%02X>", b)), append(kinds, bytePiece)
	}
	pieces, kinds = append(pieces, "<a>", "a><b>"), append(kinds, userPiece, userPiece)
	scores := make([]float32, len(pieces))
	for rank, word := range words {
		pieces, kinds, scores = append(pieces, word), append(kinds, normalPiece), append(scores, float32(-rank))
	}
	return draft{map[string]any{
		"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": pieces, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.scores": scores,
	}, map[string]draftTensor{}}
}

// A design describes a random model.
type design struct {
	layers, width, hidden, heads, groups, head int
	// types are given to the matrices in turn.
	types        []plan.Type
	tied, biased bool
	// rope has keys that follow "llama.rope.".
	rope     map[string]any
	divisors []float32
}

func (m design) draft() draft {
	d := vocabularyOnly()
	maps.Copy(d.metadata, map[string]any{
		"general.architecture": "llama", "llama.context_length": 64, "llama.block_count": m.layers,
		"llama.embedding_length": m.width, "llama.feed_forward_length": m.hidden, "llama.attention.layer_norm_rms_epsilon": 1e-5,
		"llama.attention.head_count": m.heads, "llama.attention.head_count_kv": m.groups,
		"llama.attention.key_length": m.head, "llama.attention.value_length": m.head,
	})
	for key, value := range m.rope {
		d.metadata["llama.rope."+key] = value
	}
	if m.divisors != nil {
		d.setFloats(ropeFactors, m.divisors, len(m.divisors))
	}
	random, source, made := rand.New(rand.NewPCG(1, 2)), sample.NewSource(sample.Distinct), 0
	source.Signed = true
	vector := func(name string, n int, least, most float64) {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(least + (most-least)*random.Float64())
		}
		d.setFloats(name, values, n)
	}
	// The weights go up to 1, so small gains keep their products near 1.
	gain := func(name string) {
		vector(name+".weight", m.width, 1/math.Sqrt(float64(m.width)), 3/math.Sqrt(float64(m.width)))
	}
	matrix := func(name string, out, in int) {
		typ := m.types[made%len(m.types)]
		made++
		d.tensors[name+".weight"] = draftTensor{ggmlTypes[typ], []int{out, in}, source.Array(typ, out*in)}
		if m.biased && strings.HasPrefix(name, "blk.") {
			vector(name+".bias", out, -1, 1)
		}
	}
	for layer := range m.layers {
		block := fmt.Sprintf("blk.%d.", layer)
		gain(block + "attn_norm")
		matrix(block+"attn_q", m.heads*m.head, m.width)
		matrix(block+"attn_k", m.groups*m.head, m.width)
		matrix(block+"attn_v", m.groups*m.head, m.width)
		matrix(block+"attn_output", m.width, m.heads*m.head)
		gain(block + "ffn_norm")
		matrix(block+"ffn_gate", m.hidden, m.width)
		matrix(block+"ffn_up", m.hidden, m.width)
		matrix(block+"ffn_down", m.width, m.hidden)
	}
	gain("output_norm")
	vocab := len(d.metadata["tokenizer.ggml.tokens"].([]string))
	if !m.tied {
		matrix("output", vocab, m.width)
	}
	matrix("token_embd", vocab, m.width)
	return d
}
