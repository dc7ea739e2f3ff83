package main

import (
	"fmt"

	"github.com/kiln/kiln/modelfile"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

//go:generate go tool kiln generate -stem matrix_f32 -set weight=f32 matrix.yaml
//go:generate go tool kiln generate -stem matrix_f16 -set weight=f16 matrix.yaml
//go:generate go tool kiln generate -stem matrix_bf16 -set weight=bf16 matrix.yaml
//go:generate go tool kiln generate -stem matrix_q80 -set weight=q8_0 matrix.yaml
//go:generate go tool kiln generate -stem matrix_q40 -set weight=q4_0 matrix.yaml
//go:generate go tool kiln generate -stem matrix_q4k -set weight=q4_k matrix.yaml
//go:generate go tool kiln generate -stem matrix_q6k -set weight=q6_k matrix.yaml

// A matrix is matrix.yaml in any of its types.
type matrix interface {
	compute.Generated
	StartApply() error
	StartUnpack() error
}

type (
	floats     = compute.Buffer[float32]
	blocks     = compute.Buffer[byte]
	matrixDims = struct{ Out, In, Unpacked int }
)

// A variant makes a matrix of one type, and fills it from the tensors NAME.weight and, if there is one, NAME.bias.
type variant func(l *loader, name string, dims matrixDims, shares []compute.Option) (matrix, error)

var variants = map[plan.Type]variant{
	plan.F32:  variantOf(NewMatrixF32, func(m *MatrixF32) (*floats, *floats) { return m.W, m.Bias }),
	plan.F16:  variantOf(NewMatrixF16, func(m *MatrixF16) (*compute.Buffer[half.F16], *floats) { return m.W, m.Bias }),
	plan.BF16: variantOf(NewMatrixBf16, func(m *MatrixBf16) (*compute.Buffer[half.BF16], *floats) { return m.W, m.Bias }),
	plan.Q8_0: variantOf(NewMatrixQ80, func(m *MatrixQ80) (*blocks, *floats) { return m.W, m.Bias }),
	plan.Q4_0: variantOf(NewMatrixQ40, func(m *MatrixQ40) (*blocks, *floats) { return m.W, m.Bias }),
	plan.Q4_K: variantOf(NewMatrixQ4k, func(m *MatrixQ4k) (*blocks, *floats) { return m.W, m.Bias }),
	plan.Q6_K: variantOf(NewMatrixQ6k, func(m *MatrixQ6k) (*blocks, *floats) { return m.W, m.Bias }),
}

func variantOf[M matrix, Dims ~matrixDims, T compute.Element](
	create func(*compute.Device, Dims, ...compute.Option) (M, error),
	buffers func(M) (w *compute.Buffer[T], bias *floats),
) variant {
	return func(l *loader, name string, dims matrixDims, shares []compute.Option) (matrix, error) {
		m, err := create(l.dev, Dims(dims), shares...)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name+".weight", err)
		}
		w, bias := buffers(m)
		err = modelfile.Write(w, l.file, l.use(name+".weight"))
		if err == nil && l.has(name+".bias") {
			err = modelfile.Write(bias, l.file, l.use(name+".bias"))
		}
		return m, err
	}
}
