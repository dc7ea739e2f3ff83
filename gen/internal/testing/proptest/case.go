// Package proptest holds the compiler to the reference interpreter, on random specs and on fixtures.
//
// Each case runs in each Mode: optimised, with passes off, with forced schedules, and on a device with the least
// limits that Vulkan allows. Each run starts from an arena full of NaN and is made twice, and each plan must pass package hazard.
// A random case that fails is shrunk and saved under testdata/found, where the tests replay it from then on.
//
//	go test ./gen/internal/testing/proptest -run Random -timeout 0 -seed 1000 -specs 5000
//	go test ./gen/internal/testing/proptest -run Random -timeout 0 -small -mode any -specs 3000
//
// -small draws quick specs with recurrences, functions of rows, sparse reductions and reuse, -grids programs of stencils
// and short axes, -models narrow products, attention and softmaxes, and -gradients calls of grad; -mode any gives each a single mode.
// -schedule NAME runs only the specs that can take a schedule with NAME in its name, and forces it.
// KILN_DEVICE picks the device and -parallel the number of cases at once. A binary from go test -c needs only glslang.
package proptest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/datafile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A Case is a spec, its inputs and what running it must give.
type Case struct {
	Source string
	// Options gives the source its imports.
	Options check.Options
	// Programs run in this order on one instance.
	Programs []string
	Inputs   tensor.Inputs
	// Want may leave buffers out. Those that Inexact names may differ from it by Tolerance.
	Want      tensor.Outputs
	Inexact   map[string]bool
	Tolerance Tolerance
	// Tolerances has the buffers with a tolerance of their own.
	Tolerances map[string]Tolerance
	// Spectra has the buffers that may instead differ by a Fourier transform's error, each with the other part of its complex rows, or itself.
	Spectra map[string]string
	// Error has words that the error must hold, if there must be one.
	Error []string
	// Dispatches, unless 0, is the most that the last program may take.
	Dispatches int
	// Long marks a case that is too much work for the reference, and for all but the optimised mode.
	Long bool
	// Unordered marks a case whose float scatters round differently from run to run.
	Unordered bool
	// Favour, if set, is part of the names of the schedules that the mode Forced takes where it can.
	Favour string
}

// Spec checks the source. The compiler adds to a spec's expressions, so each use gets its own.
func (c *Case) Spec() (*ir.Spec, error) { return c.Options.Load("case.yaml", []byte(c.Source)) }

// A fixture is the JSON beside a case's YAML, as in the conformance suite. Before, Unordered, Spectra, Tolerances, Blocks and Favour are additions.
type fixture struct {
	Before     []string             `json:"before,omitempty"`
	Program    string               `json:"program,omitempty"`
	Dispatches int                  `json:"dispatches,omitempty"`
	Error      []string             `json:"error,omitempty"`
	Long       bool                 `json:"optimised_only,omitempty"`
	Unordered  bool                 `json:"unordered,omitempty"`
	Favour     string               `json:"favour,omitempty"`
	Spectra    map[string]string    `json:"spectra,omitempty"`
	Tolerances map[string]Tolerance `json:"tolerances,omitempty"`
	Rtol       float64              `json:"rtol"`
	Atol       float64              `json:"atol"`
	In         json.RawMessage      `json:"in"`
	// Blocks has the bytes of the quantised inputs, which numbers cannot give.
	Blocks map[string][]byte          `json:"blocks,omitempty"`
	Want   map[string]json.RawMessage `json:"want,omitempty"`
}

// ErrRefused is the error of Read for a case whose spec or inputs are refused as it wants, so that it has nothing to run.
var ErrRefused = errors.New("the case is refused before it runs")

// Read returns the case in stem.yaml and stem.json.
func Read(files fs.FS, stem string) (*Case, error) {
	source, sourceErr := fs.ReadFile(files, stem+".yaml")
	data, dataErr := fs.ReadFile(files, stem+".json")
	if err := errors.Join(sourceErr, dataErr); err != nil {
		return nil, err
	}
	f := fixture{Program: "run", Rtol: 1e-4, Atol: 1e-5, In: []byte("{}")}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return nil, err
	}
	c := &Case{Source: string(source), Programs: append(f.Before, f.Program), Inexact: map[string]bool{},
		Tolerance: Tolerance{f.Rtol, f.Atol}, Tolerances: f.Tolerances,
		Error: f.Error, Dispatches: f.Dispatches, Long: f.Long, Unordered: f.Unordered, Spectra: f.Spectra, Favour: f.Favour}
	c.Options.ReadFile = func(name string) ([]byte, error) {
		return fs.ReadFile(files, path.Join(path.Dir(stem), filepath.ToSlash(name)))
	}
	spec, err := c.load(f.In, f.Blocks)
	if err != nil {
		return nil, cmp.Or(c.Judge(nil, err), ErrRefused)
	}
	for _, b := range spec.Buffers {
		if object, ok := f.Want[b.Name]; ok {
			t, err := datafile.DecodeJSON(object, b.Type)
			if err != nil {
				return nil, fmt.Errorf("want %s: %w", b.Name, err)
			}
			c.Want, c.Inexact[b.Name] = append(c.Want, tensor.Named{Name: b.Name, Tensor: t}), true
		}
	}
	if len(c.Want) != len(f.Want) || len(c.Want)+len(c.Error) == 0 {
		return nil, errors.New("a fixture must want an error, or buffers that the spec has")
	}
	return c, nil
}

// load checks the source, and sets the inputs from their JSON.
func (c *Case) load(inputs []byte, blocks map[string][]byte) (*ir.Spec, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	loader := datafile.NewLoader(spec)
	if err := loader.JSON(inputs); err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		c.Inputs, err = loader.Inputs()
		return spec, err
	}
	if c.Inputs, err = loader.Partial(); err != nil {
		return nil, err
	}
	for _, b := range spec.Buffers {
		if data, ok := blocks[b.Name]; ok {
			c.Inputs.Buffers[b.Name] = &tensor.Tensor{Type: b.Type, Shape: interp.Shape(b, interp.BindDims(spec, c.Inputs.Dims)), Data: data}
		}
	}
	return spec, nil
}

// Write saves c as stem.yaml and stem.json.
func (c *Case) Write(stem string) error {
	spec, err := c.Spec()
	if err != nil {
		return err
	}
	last := len(c.Programs) - 1
	f := fixture{Before: c.Programs[:last], Program: c.Programs[last], Dispatches: c.Dispatches, Error: c.Error, Spectra: c.Spectra,
		Tolerances: c.Tolerances, Favour: c.Favour, Unordered: c.Unordered, Blocks: map[string][]byte{}, Want: map[string]json.RawMessage{}}
	if slices.ContainsFunc(c.Want, func(t tensor.Named) bool { return c.Inexact[t.Name] }) {
		f.Rtol, f.Atol = c.Tolerance.Relative, c.Tolerance.Absolute
	}
	for _, t := range c.Want {
		f.Want[t.Name] = encode(t.Tensor)
	}
	in := map[string]json.RawMessage{}
	for i, extent := range c.Inputs.Dims {
		in[spec.Dims[i].Name] = fmt.Append(nil, extent)
	}
	for i, p := range spec.Params {
		in[p.Name] = datafile.AppendScalar(nil, p.Type, c.Inputs.Params[i])
	}
	for name, t := range c.Inputs.Buffers {
		if t.Type.IsQuantised() {
			f.Blocks[name] = t.Data
		} else {
			in[name] = encode(t)
		}
	}
	if f.In, err = json.Marshal(in); err != nil {
		return err
	}
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(stem+".yaml", []byte(c.Source), 0o666), os.WriteFile(stem+".json", append(data, '\n'), 0o666))
}

func encode(t *tensor.Tensor) json.RawMessage {
	var text bytes.Buffer
	out := bufio.NewWriter(&text)
	datafile.EncodeJSON(out, t)
	out.Flush()
	return text.Bytes()
}
