package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/compute"
)

const embeddings = "token_embd"

// A wiring says which tensor a projection multiplies by, and between which buffers of a Llama.
type wiring struct {
	name string
	x, y *floats
}

func wiringOf(s *Llama) [projections]wiring {
	return [...]wiring{
		toQuery:    {"attn_q", s.Normed, s.Q},
		toKey:      {"attn_k", s.Normed, s.K},
		toValue:    {"attn_v", s.Normed, s.V},
		fromMixed:  {"attn_output", s.Mixed, s.Delta},
		toGate:     {"ffn_gate", s.Normed, s.Gate},
		toUp:       {"ffn_up", s.Normed, s.Up},
		fromHidden: {"ffn_down", s.Hidden, s.Delta},
	}
}

func (w wiring) size() (out, in int) { return w.y.Shape()[1], w.x.Shape()[1] }

func (w wiring) shares() []compute.Option {
	return []compute.Option{compute.Share("x", w.x), compute.Share("y", w.y)}
}

// A loader moves the tensors of a file to a device.
type loader struct {
	*model
	dev  *compute.Device
	used map[string]bool
}

func (l *loader) has(tensor string) bool {
	_, err := l.file.Tensor(tensor)
	return err == nil
}

func (l *loader) use(tensor string) string {
	l.used[tensor] = true
	return tensor
}

// load returns a model that is ready for batches of up to so many tokens. It needs file for as long as it runs.
func load(ctx context.Context, dev *compute.Device, file *modelfile.File, c config, batch int) (*model, error) {
	l := &loader{&model{file: file}, dev, map[string]bool{ropeFactors: true}}
	if err := l.check(c); err != nil {
		return nil, err
	}
	if err := l.makeInstances(c, batch); err != nil {
		return nil, err
	}
	if err := l.loadWeights(c); err != nil {
		return nil, err
	}
	// To run without a tensor would give wrong text and no sign of it.
	for _, t := range file.Tensors() {
		if !l.used[t.Name] {
			return nil, fmt.Errorf("tensor %q is no part of a Llama that this program knows", t.Name)
		}
	}
	return l.model, l.warm(ctx)
}

// check compares the sizes in the metadata with the tensors, before they claim any memory.
func (l *loader) check(c config) error {
	d := c.dims
	last := fmt.Sprintf("blk.%d.", d.Layers-1)
	shape := func(name string, want ...int) error {
		t, err := l.file.Tensor(name + ".weight")
		if err == nil && !slices.Equal(t.Shape, want) {
			err = fmt.Errorf("tensor %q: found shape %v, but the metadata makes it %v", t.Name, t.Shape, want)
		}
		return cmp.Or(err, checkType(t))
	}
	return cmp.Or(shape(embeddings, d.Vocab, d.D), shape(last+"attn_q", d.Groups*d.Share*2*d.Pairs, d.D), shape(last+"ffn_up", d.Hidden, d.D))
}

func checkType(t modelfile.Tensor) error {
	if variants[t.Type] == nil {
		return fmt.Errorf("tensor %q has the type %s; only F32, F16, BF16, Q8_0, Q4_0, Q4_K and Q6_K are supported", t.Name, t.TypeName)
	}
	return nil
}

func (l *loader) makeInstances(c config, batch int) (err error) {
	c.dims.T = 1
	if l.single, err = NewLlama(l.dev, c.dims); err != nil {
		return err
	}
	s := l.single
	c.dims.T = batch
	l.batch, err = NewLlama(l.dev, c.dims, compute.Share("keys", s.Keys), compute.Share("values", s.Values),
		compute.Share("gain", s.Gain), compute.Share("freq", s.Freq), compute.Share("scale", s.Scale))
	if err != nil {
		return err
	}
	s.Params.Eps, l.batch.Params.Eps = c.eps, c.eps
	for i, w := range wiringOf(l.batch) {
		out, in := w.size()
		if l.products[i], err = NewProduct(l.dev, ProductDims{T: batch, Out: out, In: in}, w.shares()...); err != nil {
			return err
		}
	}
	return cmp.Or(s.Freq.Write(c.freq), s.Scale.Write(c.scale))
}

func (l *loader) loadWeights(c config) (err error) {
	gain := func(norm int, name string) error {
		return modelfile.WriteLayer(l.single.Gain, norm, l.file, l.use(name+".weight"))
	}
	l.layers = make([]layer, c.dims.Layers)
	for i := range l.layers {
		block := fmt.Sprintf("blk.%d.", i)
		if err := cmp.Or(gain(2*i, block+"attn_norm"), gain(2*i+1, block+"ffn_norm")); err != nil {
			return err
		}
		for projection, w := range wiringOf(l.single) {
			w.name = block + w.name
			if l.layers[i][projection], err = l.loadMatrix(w, l.products[projection]); err != nil {
				return err
			}
		}
	}
	l.use(embeddings + ".weight")
	output := wiring{"output", l.single.Normed, l.single.Logits}
	if tied := !l.has("output.weight"); tied {
		output.name = embeddings
	}
	l.output, err = l.loadMatrix(output, nil)
	return cmp.Or(err, gain(2*len(l.layers), "output_norm"))
}

// loadMatrix returns a matrix that unpacks into product, unless that is nil.
func (l *loader) loadMatrix(w wiring, product *Product) (matrix, error) {
	t, err := l.file.Tensor(w.name + ".weight")
	if err := cmp.Or(err, checkType(t)); err != nil {
		return nil, err
	}
	var dims matrixDims
	dims.Out, dims.In = w.size()
	shares := w.shares()
	if product != nil {
		dims.Unpacked = dims.Out
		shares = append(shares, compute.Share("halves", product.W), compute.Share("offset", product.Bias))
	}
	return variants[t.Type](l, w.name, dims, shares)
}

// warm builds the pipelines, which would otherwise count against the speed of the first tokens.
func (l *loader) warm(ctx context.Context) error {
	instances := []compute.Generated{l.single, l.batch, l.output}
	for projection, product := range l.products {
		instances = append(instances, product)
		for _, layer := range l.layers {
			instances = append(instances, layer[projection])
		}
	}
	for _, m := range instances {
		if err := compute.Warm(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
