// Package datafile reads the inputs of a run from files and arguments, and writes its outputs.
package datafile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// ErrArgument is wrapped by the error for an argument that does not have the form NAME=VALUE.
var ErrArgument = errors.New("want NAME=VALUE")

// A Loader gathers the inputs of a spec. A later value for a name replaces an earlier one.
type Loader struct {
	spec    *ir.Spec
	dims    map[string]int
	params  map[*ir.Param]uint64
	buffers map[*ir.Buffer]contents
	paths   []string
}

// contents is what was given for a buffer.
type contents struct {
	*tensor.Tensor
	// flat says that the shape is only a count of elements, as that of a raw file is.
	flat bool
}

// NewLoader returns a loader that has been given nothing.
func NewLoader(spec *ir.Spec) *Loader {
	return &Loader{spec: spec, dims: map[string]int{}, params: map[*ir.Param]uint64{}, buffers: map[*ir.Buffer]contents{}}
}

// An input is something that can be given a value: a param, a buffer, or else a dim.
type input struct {
	name   string
	param  *ir.Param
	buffer *ir.Buffer
}

func (in input) String() string {
	switch {
	case in.param != nil:
		return fmt.Sprintf("param %s (%v)", in.name, in.param.Type)
	case in.buffer != nil:
		return fmt.Sprintf("buffer %s (%v)", in.name, in.buffer.Type)
	}
	return "dim " + in.name
}

// inputs lists what the spec takes.
func (l *Loader) inputs() []input {
	var inputs []input
	for _, b := range l.spec.Buffers {
		if b.Role == plan.In || b.Role == plan.State {
			inputs = append(inputs, input{name: b.Name, buffer: b})
		}
	}
	for _, p := range l.spec.Params {
		inputs = append(inputs, input{name: p.Name, param: p})
	}
	for _, d := range l.userDims() {
		inputs = append(inputs, input{name: d.Name})
	}
	return inputs
}

func (l *Loader) lookup(name string) (input, error) {
	var names []string
	for _, in := range l.inputs() {
		if in.name == name {
			return in, nil
		}
		names = append(names, in.name)
	}
	for _, d := range l.spec.Fixed {
		if d.Name == name {
			return input{name: name}, nil
		}
	}
	for _, b := range l.spec.Buffers {
		if b.Name == name && b.Role != plan.Table {
			return input{}, fmt.Errorf("buffer %s takes no input, since its role is neither in nor state", name)
		}
	}
	if len(names) == 0 {
		return input{}, fmt.Errorf("unknown input %s: the spec takes none", number.Quote(name))
	}
	return input{}, fmt.Errorf("unknown input %s: the spec takes %s", number.Quote(name), strings.Join(names, ", "))
}

// Argument takes NAME=VALUE, where VALUE is a number, true, false or [FORMAT:]FILE[:TENSOR].
func (l *Loader) Argument(argument string) error {
	name, value, _ := strings.Cut(argument, "=")
	if name == "" || value == "" {
		return fmt.Errorf("argument %q: %w", argument, ErrArgument)
	}
	in, err := l.lookup(name)
	if err != nil {
		return err
	}
	if in.buffer == nil || len(in.buffer.Shape) == 0 && isScalar(value) {
		err = l.setScalar(in, value)
	} else {
		err = l.setFile(in.buffer, value)
	}
	if err != nil {
		return fmt.Errorf("%v: %w", in, err)
	}
	return nil
}

func (l *Loader) setScalar(in input, text string) error {
	switch {
	case in.param != nil:
		value, err := tensor.Parse(in.param.Type, text)
		l.params[in.param] = value
		return err
	case in.buffer != nil:
		value, err := tensor.Parse(in.buffer.Type, text)
		t := tensor.New(in.buffer.Type)
		t.Set(0, value)
		l.buffers[in.buffer] = contents{Tensor: t}
		return err
	}
	extent, err := tensor.ParseExtent(text)
	l.dims[in.name] = extent
	return err
}

func (l *Loader) setFile(b *ir.Buffer, value string) error {
	if isScalar(value) && !exists(value) {
		return fmt.Errorf("it is an array, so it takes a file and not the single value %s", value)
	}
	s, err := parseSource(value, b)
	if err != nil {
		return err
	}
	l.paths = append(l.paths, s.path)
	c, err := s.read(b)
	if err == nil {
		err = l.setContents(b, c)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", value, err)
	}
	return nil
}

// Paths returns the files that have been read.
func (l *Loader) Paths() []string { return l.paths }

// setContents gives c the buffer's format, dense or csr, and keeps it.
func (l *Loader) setContents(b *ir.Buffer, c contents) (err error) {
	switch {
	case c.IsSparse() && b.Entries == nil:
		c.Tensor, err = toDense(c.Tensor, len(b.Shape))
	case !c.IsSparse() && b.Entries != nil && len(c.Shape) == 2:
		c.Tensor, err = toSparse(c.Tensor)
	}
	if err == nil && !c.flat && len(c.Shape) != len(b.Shape) {
		err = fmt.Errorf("found shape %s, want %s", formatShape(c.Shape), describeShape(b))
	}
	if err == nil {
		l.buffers[b] = c
	}
	return err
}

// Inputs returns what was given, with the dims that follow from it and the defaults of other params.
func (l *Loader) Inputs() (tensor.Inputs, error) {
	var missing []error
	for _, b := range l.spec.Buffers {
		if _, ok := l.buffers[b]; !ok && b.Role == plan.In {
			missing = append(missing, fmt.Errorf("no data for the in buffer %s (%v, shape %s)", b.Name, b.Type, describeShape(b)))
		}
	}
	if len(missing) > 0 {
		return tensor.Inputs{}, errors.Join(append(missing, l.missingParams())...)
	}
	return l.Partial()
}

// Partial is Inputs, but allows in buffers to be left out.
func (l *Loader) Partial() (tensor.Inputs, error) {
	dims, err := l.inferDims()
	if err := errors.Join(err, l.missingParams()); err != nil {
		return tensor.Inputs{}, err
	}
	in := tensor.Inputs{Buffers: map[string]*tensor.Tensor{}}
	for _, d := range l.userDims() {
		in.Dims = append(in.Dims, dims[d])
	}
	for _, p := range l.spec.Params {
		value, ok := l.params[p]
		if !ok {
			value = p.Default
		}
		in.Params = append(in.Params, value)
	}
	for b, c := range l.buffers {
		in.Buffers[b.Name] = c.shaped(b, dims)
	}
	return in, nil
}

func (l *Loader) missingParams() error {
	var missing []error
	for _, p := range l.spec.Params {
		if _, ok := l.params[p]; !ok && !p.HasDefault {
			missing = append(missing, fmt.Errorf("no value for the param %s (%v), which has no default", p.Name, p.Type))
		}
	}
	return errors.Join(missing...)
}
