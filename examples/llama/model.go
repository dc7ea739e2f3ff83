package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kiln/kiln/modelfile"
)

// The steps of a layer that multiply by a matrix.
const (
	toQuery = iota
	toKey
	toValue
	fromMixed
	toGate
	toUp
	fromHidden
	projections
)

// A layer has a matrix for each projection.
type layer [projections]matrix

// A model reads a text from its start. Its instances share their buffers, and closing their device frees them.
type model struct {
	file   *modelfile.File
	layers []layer
	output matrix
	// single takes one token, and batch several. They share the cache of keys and values.
	single, batch *Llama
	// products multiply a batch by the matrix that was last unpacked for them.
	products [projections]*Product
	// pos is how many tokens have been read.
	pos int
	// embedded is room for the embeddings of a batch.
	embedded []float32
}

// prefill reads tokens in batches.
func (m *model) prefill(ctx context.Context, tokens []token) error {
	for batch := range slices.Chunk(tokens, max(m.batch.Dims().T, 1)) {
		if err := m.resizeBatch(len(batch)); err != nil {
			return err
		}
		err := m.forward(m.batch, batch, func(l *layer, projection int) error {
			return cmp.Or(l[projection].StartUnpack(), m.products[projection].StartApply())
		})
		if err := cmp.Or(err, m.batch.Wait(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (m *model) resizeBatch(tokens int) error {
	dims := m.batch.Dims()
	dims.T = tokens
	err := m.batch.Resize(dims)
	for _, p := range m.products {
		dims := p.Dims()
		dims.T = tokens
		err = cmp.Or(err, p.Resize(dims))
	}
	return err
}

// next reads one token, and draws the one after it.
func (m *model) next(ctx context.Context, t token, temperature float32, seed uint32) (token, error) {
	if err := m.makeRoom(); err != nil {
		return 0, err
	}
	err := m.forward(m.single, []token{t}, func(l *layer, projection int) error { return l[projection].StartApply() })
	if err != nil {
		return 0, err
	}
	m.single.Params.Temperature, m.single.Params.Seed = temperature, seed
	if err := cmp.Or(m.output.StartApply(), m.single.Sample(ctx)); err != nil {
		return 0, err
	}
	drawn, err := m.single.Next.Get()
	if err == nil && drawn < 0 {
		err = errors.New("the model's logits are not numbers; is its file damaged?")
	}
	return token(drawn), err
}

// makeRoom grows the cache if it is full. After that it no longer has the shape that batch needs.
func (m *model) makeRoom() error {
	dims := m.single.Dims()
	if m.pos < dims.Context {
		return nil
	}
	dims.Context += dims.Context/2 + 1
	return m.single.Resize(dims)
}

// forward starts all layers on some tokens, and leaves their result in s.Normed. It waits for nothing.
func (m *model) forward(s *Llama, tokens []token, project func(l *layer, projection int) error) error {
	if err := m.embed(s, tokens); err != nil {
		return err
	}
	normalize := func(norm int) error {
		s.Params.Norm = int32(norm)
		return s.StartNormalize()
	}
	s.Params.Pos = int32(m.pos)
	m.pos += len(tokens)
	for i := range m.layers {
		l := &m.layers[i]
		s.Params.Layer = int32(i)
		// The steps start in this order, and the first error counts.
		err := cmp.Or(
			normalize(2*i), project(l, toQuery), project(l, toKey), project(l, toValue), s.StartAttend(), project(l, fromMixed),
			normalize(2*i+1), project(l, toGate), project(l, toUp), s.StartActivate(), project(l, fromHidden),
		)
		if err != nil {
			return err
		}
	}
	return normalize(2 * len(m.layers))
}

// embed looks tokens up in the file: a table of which a step reads one row need not take the device's memory.
func (m *model) embed(s *Llama, tokens []token) error {
	width := s.Dims().D
	m.embedded = slices.Grow(m.embedded[:0], len(tokens)*width)[:len(tokens)*width]
	for i, t := range tokens {
		if err := modelfile.ReadRow(m.embedded[i*width:][:width], int(t), m.file, embeddings+".weight"); err != nil {
			return err
		}
	}
	return s.Delta.Write(m.embedded)
}
