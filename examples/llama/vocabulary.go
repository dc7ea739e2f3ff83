package main

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kiln/kiln/modelfile"
)

// A token is an index into a vocabulary.
type token int32

// The kinds of piece, by their numbers in a file.
const (
	normalPiece = iota + 1
	unknownPiece
	controlPiece
	userPiece
	unusedPiece
	bytePiece
)

// space stands for a space in a piece.
const space = "▁"

// turnEnds has the pieces with which chat models end a text, whichever token their file names for that.
var turnEnds = []string{"<|im_end|>", "<|end|>", "<|endoftext|>", "<|eot_id|>", "<end_of_turn>"}

// A vocabulary is a SentencePiece model that merges pairs.
type vocabulary struct {
	pieces []string
	scores []float64
	kinds  []int
	tokens map[string]token
	// whole has the tokens that are matched before any merging, longest first.
	whole []token
	ends  []token

	first, unknown     token
	addFirst, addSpace bool
}

func readVocabulary(file *modelfile.File) (*vocabulary, error) {
	s := &settings{file: file, prefix: "tokenizer.ggml."}
	if model := required[string](s, "model"); s.err == nil && model != "llama" {
		return nil, fmt.Errorf("its vocabulary is of the kind %q; only SentencePiece (\"llama\") is supported", model)
	}
	v := &vocabulary{pieces: required[[]string](s, "tokens"), tokens: map[string]token{}}
	v.scores = optional(s, "scores", make([]float64, len(v.pieces)))
	v.kinds = optional(s, "token_type", slices.Repeat([]int{normalPiece}, len(v.pieces)))
	if len(v.scores) != len(v.pieces) || len(v.kinds) != len(v.pieces) {
		s.fail(fmt.Errorf("its vocabulary has %d tokens, but %d scores and %d types", len(v.pieces), len(v.scores), len(v.kinds)))
	}
	// As in llama.cpp, a token that the vocabulary lacks counts as not given.
	special := func(name string, usual token) token {
		if id := optional(s, name+"_token_id", -1); id >= 0 && id < len(v.pieces) {
			return token(id)
		}
		return usual
	}
	v.unknown, v.first = special("unknown", 0), special("bos", 1)
	v.ends = []token{special("eos", 2), special("eot", -1), special("eom", -1)}
	v.addFirst, v.addSpace = optional(s, "add_bos_token", true), optional(s, "add_space_prefix", true)
	if len(v.pieces) <= int(v.first) {
		s.fail(errors.New("its vocabulary has no token to start a text with"))
	}
	if s.err != nil {
		return nil, s.err
	}

	for id, piece := range v.pieces {
		v.tokens[piece] = token(id)
		if slices.Contains(turnEnds, piece) {
			v.ends, v.kinds[id] = append(v.ends, token(id)), controlPiece
		}
		if kind := v.kinds[id]; piece != "" && (kind == unknownPiece || kind == controlPiece || kind == userPiece) {
			v.whole = append(v.whole, token(id))
		}
	}
	slices.SortStableFunc(v.whole, func(a, b token) int { return len(v.pieces[b]) - len(v.pieces[a]) })
	return v, nil
}

// encode returns the tokens of a prompt, in which control tokens such as </s> may be written out.
func (v *vocabulary) encode(text string) []token {
	var tokens []token
	if v.addFirst {
		tokens = append(tokens, v.first)
	}
	return v.appendText(tokens, text, v.whole)
}

// appendText cuts text at the first of the whole tokens that it holds, and each part at the rest of them.
func (v *vocabulary) appendText(tokens []token, text string, whole []token) []token {
	if text == "" {
		return tokens
	}
	at := slices.IndexFunc(whole, func(t token) bool { return strings.Contains(text, v.pieces[t]) })
	if at < 0 {
		return v.appendPlain(tokens, text)
	}
	for i, part := range strings.Split(text, v.pieces[whole[at]]) {
		if i > 0 {
			tokens = append(tokens, whole[at])
		}
		tokens = v.appendText(tokens, part, whole[at+1:])
	}
	return tokens
}

func (v *vocabulary) appendPlain(tokens []token, text string) []token {
	if v.addSpace {
		text = " " + text
	}
	for _, piece := range v.merge(strings.ReplaceAll(text, " ", space)) {
		if t, ok := v.tokens[piece]; ok {
			tokens = append(tokens, t)
			continue
		}
		for _, b := range []byte(piece) {
			t, ok := v.tokens[fmt.Sprintf("<0x%02X>", b)]
			if !ok {
				tokens = append(tokens, v.unknown)
				break
			}
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// merge starts from the characters of text, and joins the neighbours that make the piece of highest score, while any make one.
func (v *vocabulary) merge(text string) (pieces []string) {
	// The part that starts at byte i ends at end[i], which is 0 if none starts there. The part before it starts at before[i].
	end, before := make([]int, len(text)+1), make([]int, len(text)+1)
	var queue pairQueue
	offer := func(left int) {
		if right := end[left]; right < len(text) {
			if t, ok := v.tokens[text[left:end[right]]]; ok {
				heap.Push(&queue, pair{v.scores[t], left, right, end[right]})
			}
		}
	}
	for at := 0; at < len(text); at = end[at] {
		_, size := utf8.DecodeRuneInString(text[at:])
		end[at], before[at+size] = at+size, at
		if at > 0 {
			offer(before[at])
		}
	}
	for queue.Len() > 0 {
		p := heap.Pop(&queue).(pair)
		if stale := end[p.left] != p.right || end[p.right] != p.end; stale {
			continue
		}
		end[p.left], end[p.right], before[p.end] = p.end, 0, p.left
		if p.left > 0 {
			offer(before[p.left])
		}
		offer(p.left)
	}
	for at := 0; at < len(text); at = end[at] {
		pieces = append(pieces, text[at:end[at]])
	}
	return pieces
}

// A pair is the neighbours text[left:right] and text[right:end].
type pair struct {
	score            float64
	left, right, end int
}

// A pairQueue is a heap that gives the highest score first, and of those the leftmost.
type pairQueue []pair

func (q pairQueue) Len() int      { return len(q) }
func (q pairQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q pairQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[j].score, q[i].score), q[i].left-q[j].left) < 0
}
func (q *pairQueue) Push(p any) { *q = append(*q, p.(pair)) }
func (q *pairQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// decode returns the bytes that a token stands for, which may be part of a character.
func (v *vocabulary) decode(t token) string {
	switch piece := v.pieces[t]; v.kinds[t] {
	case normalPiece:
		return strings.ReplaceAll(piece, space, " ")
	case userPiece:
		return piece
	case bytePiece:
		var b byte
		if _, err := fmt.Sscanf(piece, "<0x%X>", &b); err == nil {
			return string([]byte{b})
		}
	}
	return ""
}
