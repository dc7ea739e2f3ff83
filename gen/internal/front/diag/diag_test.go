package diag

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/ir"
)

func at(line, column int) ir.Pos { return ir.Pos{Filename: "s.yaml", Line: line, Column: column} }

func TestErrSortsAndDropsRepeats(t *testing.T) {
	var list List
	if list.Err() != nil {
		t.Error("an empty list is an error")
	}
	list.Addf(at(2, 1), "b")
	list.Addf(at(1, 5), "a%d", 1)
	list.Addf(at(2, 1), "b")
	if got, want := list.Err().Error(), "s.yaml:1:5: a1\ns.yaml:2:1: b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRender(t *testing.T) {
	long := strings.Repeat("a", 300)
	for _, c := range []struct {
		err       error
		src, want string
	}{
		{List{{at(2, 7), "bad"}}, "\ufeffa\r\n\té = x\r\n", "s.yaml:2:7: bad\n\t\té = x\n\t\t    ^\n"},
		{fmt.Errorf("wrapped: %w", Error{at(1, 1), "bad"}), "\x1b[m", "s.yaml:1:1: bad\n\t\ufffd[m\n\t^\n"},
		{List{{at(9, 1), "past the end"}}, "a", "s.yaml:9:1: past the end\n"},
		{List{{at(1, 151), "long"}}, long, "s.yaml:1:151: long\n\t..." + long[:200] + "...\n\t" + strings.Repeat(" ", 103) + "^\n"},
		{List{{at(1, 1), "bad" + Note(ir.Pos{Filename: "lib.yml", Line: 1, Column: 7}, "inside f")}}, "a", "s.yaml:1:1: bad\n\ta\n\t^\n\tlib.yml:1:7: inside f\n\tf(v): w\n\t      ^\n"},
		{errors.Join(errors.New("plain"), List{{at(1, 1), "bad"}}), "a", "plain\ns.yaml:1:1: bad\n\ta\n\t^\n"},
	} {
		var got strings.Builder
		Render(&got, c.err, func(file string) []byte {
			return []byte(map[string]string{"s.yaml": c.src, "lib.yml": "f(v): w"}[file])
		})
		if got.String() != c.want {
			t.Errorf("got %q, want %q", got.String(), c.want)
		}
	}
}

func TestSuggestNamesEvenAFarOne(t *testing.T) {
	if got, want := Suggest("i", []string{"signal", "N"}), "; the nearest known name is N"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDidYouMean(t *testing.T) {
	known := []string{"signal", "boundary", "Rows"}
	for word, want := range map[string]string{
		"singal":  "; did you mean signal?",
		"boundry": "; did you mean boundary?",
		"ROWS":    "; did you mean Rows?",
		"weights": "",
	} {
		if got := DidYouMean(word, known); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
