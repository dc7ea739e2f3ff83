package library_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

const layers = `imports: [nn]
dims: {B: dynamic, D: 512}
buffers:
  x: {type: f32, shape: [B, D], role: in}
  w: {type: f32, shape: [D, D], role: in}
  g: {type: f32, shape: [D], role: in}
  y: {type: f32, shape: [B, D], role: out}
rules:
  main: %q
`

// anonymous removes the comments from GLSL, and numbers its words in the order in which they come.
func anonymous(glsl string) string {
	numbers := map[string]int{}
	return regexp.MustCompile(`\s*//.*|\b[A-Za-z_]\w*\(?`).ReplaceAllStringFunc(glsl, func(word string) string {
		switch {
		case regexp.MustCompile(`^\s*//`).MatchString(word):
			return ""
		case word[len(word)-1] == '(':
			return word
		case numbers[word] == 0:
			numbers[word] = len(numbers) + 1
		}
		return fmt.Sprint("w", numbers[word])
	})
}

func TestCallsGiveTheSameKernelsAsStatements(t *testing.T) {
	shaders := func(rule string) []compile.Shader {
		result, err := (&proptest.Case{Source: fmt.Sprintf(layers, rule), Programs: []string{"run"}}).Compile(compile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return result.Shaders
	}
	for call, statements := range map[string]string{
		"y = nn.softmax(x)": "e[i, j] = exp(x[i, j] - max(x[i, k] for k)); y[i, j] = e[i, j] / sum(e[i, k] for k)",
		"y = nn.layer_norm(x, g, g, 1e-5)": "d[i, j] = x[i, j] - mean(x[i, k] for k); " +
			"y[i, j] = d[i, j] * rsqrt(mean(d[i, k] * d[i, k] for k) + 1e-5) * g[j] + g[j]",
		"y = nn.relu(nn.linear(x, w, g))": "y[i, j] = max(sum(x[i, k] * w[j, k] for k) + g[j], 0)",
	} {
		got, want := shaders(call), shaders(statements)
		if len(got) != len(want) {
			t.Fatalf("%s has %d shaders, want %d", call, len(got), len(want))
		}
		for i := range got {
			if anonymous(got[i].GLSL) != anonymous(want[i].GLSL) {
				t.Fatalf("%s gives\n%s\nwant\n%s", call, got[i].GLSL, want[i].GLSL)
			}
		}
	}
}
