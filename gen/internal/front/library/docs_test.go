package library

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/library.md")

const (
	pagePath = "../../../../docs/library.md"
	pageHead = `# The standard library

<!-- Made from gen/internal/front/library/*.yaml by: go test ./gen/internal/front/library -run Page -update -->

The library is written in kiln's own language and built into the command. Name a part of it under ` + "`imports`" + `, and call
` + "`nn.softmax(x)`" + `. Calls are inlined, so they fuse as if they were written out. [Reuse](reuse.md) has the rules.
`
)

// section documents one import: the comment that opens its source, and a table of the comments above its funcs and rules.
func section(t *testing.T, name string) string {
	source, _ := Source(name)
	var intro, rows strings.Builder
	var comment []string
	for line := range strings.Lines(string(source)) {
		if text, ok := strings.CutPrefix(line, "# "); ok {
			intro.WriteString(text)
		} else if text, ok := strings.CutPrefix(line, "  # "); ok {
			comment = append(comment, strings.TrimSpace(text))
		} else if entry, ok := strings.CutPrefix(line, "  "); ok && entry[0] != ' ' {
			call, _, _ := strings.Cut(entry, ")")
			if !strings.HasPrefix(call, "_") {
				if len(comment) == 0 {
					t.Errorf("%s.%s) has no comment", name, call)
				}
				fmt.Fprintf(&rows, "| `%s)` | %s |\n", call, strings.ReplaceAll(strings.Join(comment, " "), "|", `\|`))
			}
			comment = nil
		}
	}
	return fmt.Sprintf("\n## %s\n\n%s\n| call | meaning |\n|---|---|\n%s", name, &intro, &rows)
}

func TestPageIsCurrent(t *testing.T) {
	want := pageHead
	for _, name := range Names() {
		want += section(t, name)
	}
	if *update {
		if err := os.WriteFile(pagePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(pagePath); err != nil || string(got) != want {
		t.Errorf("docs/library.md is not what the sources give (%v): run this test with -update", err)
	}
}
