// Package generated is what kiln generates from the specs in ../spec: a place to read its output, and to see in a diff
// what a change to the compiler does. It is not a stable API; generate your own specs into your own package.
package generated

//go:generate go tool kiln generate ../spec/norm.yaml ../spec/cg.yaml ../spec/colsum.yaml ../spec/decode.yaml ../spec/gelu.yaml ../spec/heat.yaml ../spec/histogram.yaml ../spec/layernorm.yaml ../spec/matmul.yaml ../spec/rules14.yaml ../spec/softmax.yaml ../spec/stats.yaml ../spec/transpose.yaml
