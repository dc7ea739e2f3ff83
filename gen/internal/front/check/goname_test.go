package check_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
)

func TestGoName(t *testing.T) {
	for name, want := range map[string]string{
		"x": "X", "max_iter": "MaxIter", "maxIter": "MaxIter", "a__b_": "AB", "_1": "X1", "__": "X", "α": "Α", "名": "X名",
	} {
		if got := check.GoName(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
