package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
)

// An equation says that the product of some extents is known.
type equation struct {
	extents []*ir.Expr
	product int
	source  string
}

func (l *Loader) userDims() []*ir.Dim {
	return slices.DeleteFunc(slices.Clone(l.spec.Dims), func(d *ir.Dim) bool { return d.Hidden })
}

// equations lists what the given buffers and derived dims say about the dynamic dims.
func (l *Loader) equations() []equation {
	var equations []equation
	for _, d := range l.spec.Fixed {
		if extent, ok := l.dims[d.Name]; ok {
			equations = append(equations, equation{[]*ir.Expr{d.Value}, extent, "dim " + d.Name})
		}
	}
	for _, b := range l.spec.Buffers {
		c, ok := l.buffers[b]
		switch {
		case !ok:
		case c.flat:
			equations = append(equations, equation{b.Shape, c.Len(), "buffer " + b.Name})
		default:
			for axis, extent := range c.Shape {
				equations = append(equations, equation{b.Shape[axis : axis+1], extent, "buffer " + b.Name})
			}
		}
	}
	return equations
}

// inferDims returns the dims that were given and those that the equations leave only one value for.
func (l *Loader) inferDims() (interp.Dims, error) {
	dims, sources := interp.Dims{}, map[*ir.Dim]string{}
	for _, d := range l.userDims() {
		if extent, ok := l.dims[d.Name]; ok {
			dims[d], sources[d] = extent, "as given"
		}
	}
	equations := l.equations()
	for known := -1; known < len(dims); {
		known = len(dims)
		for _, eq := range equations {
			if open := unknown(eq.extents, dims); len(open) == 1 && eq.solve(open[0], dims) {
				sources[open[0]] = "from " + eq.source
			}
		}
	}
	return dims, l.checkDims(dims, sources)
}

// unknown returns the dims in exprs that have no value.
func unknown(exprs []*ir.Expr, dims interp.Dims) []*ir.Dim {
	var open []*ir.Dim
	ir.Walk(func(e *ir.Expr) bool {
		if _, ok := dims[e.Dim]; e.Op == ir.OpDim && !ok {
			open = append(open, e.Dim)
		}
		return true
	}, exprs...)
	return open
}

// solve sets d if exactly one value satisfies eq. It bisects, so it finds none unless the extents only grow or only shrink with d.
func (eq equation) solve(d *ir.Dim, dims interp.Dims) bool {
	shape := make([]int, len(eq.extents))
	at := func(value int) int {
		dims[d] = value
		for axis, extent := range eq.extents {
			shape[axis] = int(min(max(dims.Eval(extent), -1), math.MaxInt))
		}
		if slices.Contains(shape, -1) {
			return -1
		}
		return tensor.Count(shape)
	}
	grows := at(0) <= at(math.MaxInt32)
	value := sort.Search(math.MaxInt32, func(value int) bool {
		product := at(value)
		return product == eq.product || (product > eq.product) == grows
	})
	if (value == math.MaxInt32 || at(value+1) != eq.product) && at(value) == eq.product {
		return true
	}
	delete(dims, d)
	return false
}

// checkDims reports all that does not fit dims, or else the dims that are still unknown.
func (l *Loader) checkDims(dims interp.Dims, sources map[*ir.Dim]string) error {
	var errs []error
	for _, d := range l.spec.Fixed {
		if extent, ok := l.dims[d.Name]; ok && len(unknown([]*ir.Expr{d.Value}, dims)) == 0 && dims.Eval(d.Value) != int64(extent) {
			errs = append(errs, fmt.Errorf("dim %s: found %d, but the spec makes it %d", d.Name, extent, dims.Eval(d.Value)))
		}
	}
	for _, b := range l.spec.Buffers {
		if c, ok := l.buffers[b]; ok && len(unknown(b.Shape, dims)) == 0 {
			errs = append(errs, c.checkShape(b, dims, sources))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return cmp.Or(l.brokenRequirement(dims), err)
	}
	for _, d := range l.userDims() {
		if _, ok := dims[d]; !ok {
			errs = append(errs, fmt.Errorf("dim %s does not follow from the inputs%s; give it as %[1]s=VALUE", d.Name, l.unsolved(d, dims)))
		}
	}
	return errors.Join(errs...)
}

// brokenRequirement returns one that dims break. It is the cause of any misfit, since an extent such as D / 0 means nothing.
func (l *Loader) brokenRequirement(dims interp.Dims) error {
	for _, r := range l.spec.Requires {
		if len(unknown([]*ir.Expr{r.Holds}, dims)) == 0 && dims.Eval(r.Holds) == 0 {
			return errors.New(r.Message)
		}
	}
	return nil
}

// unsolved describes a buffer whose shape has d in it and yet did not settle it.
func (l *Loader) unsolved(d *ir.Dim, dims interp.Dims) string {
	for _, b := range l.spec.Buffers {
		if c, ok := l.buffers[b]; ok && slices.Contains(unknown(b.Shape, dims), d) {
			return fmt.Sprintf(": buffer %s has %s for its shape %s, which no single value fits", b.Name, c.describe(), describeShape(b))
		}
	}
	return ""
}

func (c contents) checkShape(b *ir.Buffer, dims interp.Dims, sources map[*ir.Dim]string) error {
	shape := interp.Shape(b, dims)
	if c.flat && c.Len() == tensor.Count(shape) || !c.flat && slices.Equal(c.Shape, shape) {
		return nil
	}
	want := formatShape(shape)
	if c.flat {
		want = fmt.Sprintf("%d for shape %s", tensor.Count(shape), want)
	}
	for _, d := range unknown(b.Shape, nil) {
		want += fmt.Sprintf("; %s is %d %s", d.Name, dims[d], sources[d])
	}
	return fmt.Errorf("buffer %s (%v): found %s, want %s", b.Name, b.Type, c.describe(), want)
}

func (c contents) describe() string {
	if c.flat {
		return fmt.Sprintf("%d elements (%d bytes)", c.Len(), len(c.Data))
	}
	return "shape " + formatShape(c.Shape)
}

// shaped returns c with the shape of b.
func (c contents) shaped(b *ir.Buffer, dims interp.Dims) *tensor.Tensor {
	t := *c.Tensor
	t.Shape = interp.Shape(b, dims)
	return &t
}

func formatShape(shape []int) string { return "[" + joinInts(shape) + "]" }

func joinInts(values []int) string { return strings.Join(convertAll(values, strconv.Itoa), ", ") }

// describeShape writes the shape of b in the spec's names.
func describeShape(b *ir.Buffer) string {
	return "[" + strings.Join(convertAll(b.Shape, func(e *ir.Expr) string { return describeExtent(e, 0) }), ", ") + "]"
}

func describeExtent(e *ir.Expr, depth int) string {
	const maxDepth = 4
	if v, ok := e.Int(); ok {
		return strconv.FormatInt(v, 10)
	}
	if e.Op == ir.OpDim {
		return e.Dim.Name
	}
	if depth == maxDepth {
		return "..."
	}
	args := convertAll(e.Args, func(arg *ir.Expr) string { return describeExtent(arg, depth+1) })
	switch {
	case len(args) != 2 || len(e.Op.String()) > len("<<"):
		return fmt.Sprintf("%v(%s)", e.Op, strings.Join(args, ", "))
	case depth == 0:
		return fmt.Sprint(args[0], " ", e.Op, " ", args[1])
	}
	return fmt.Sprint("(", args[0], " ", e.Op, " ", args[1], ")")
}

func convertAll[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	return converted
}
