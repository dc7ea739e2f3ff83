package check_test

import (
	"regexp"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
)

// docExamples returns the specs in the language reference.
func docExamples(t *testing.T) (specs [][]byte) {
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(read(t, "../../../../docs/language.md"), -1) {
		specs = append(specs, block[1])
	}
	if len(specs) == 0 {
		t.Fatal("the language reference has no examples")
	}
	return specs
}

func TestDocExamplesLoad(t *testing.T) {
	for _, text := range docExamples(t) {
		spec, err := check.Load("language.md", text)
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		verify(t, spec)
	}
}
