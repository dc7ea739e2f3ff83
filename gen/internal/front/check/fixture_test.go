package check_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

var update = flag.Bool("update", false, "rewrite what the fixtures want")

// A fixture is a NAME.yaml in a txtar archive. The archive's file "common" is appended to it, and the file
// "want" after it holds its IR or, if the archive's name ends in _errors, its errors. It may import the
// archive's .yml files, and each of its lines "# -set NAME=VALUE" is that option.
type fixture struct {
	name    string
	spec    []byte
	options check.Options
	valid   bool
	want    *txtar.File
}

func archives(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	all := map[string]*txtar.Archive{}
	for _, path := range paths {
		all[path] = txtar.Parse(read(t, path))
	}
	return all
}

func fixtures(path string, archive *txtar.Archive) (all []fixture) {
	for i := 0; i < len(archive.Files); i++ {
		if strings.HasSuffix(archive.Files[i].Name, ".yaml") && (i+1 == len(archive.Files) || archive.Files[i+1].Name != "want") {
			archive.Files = slices.Insert(archive.Files, i+1, txtar.File{Name: "want"})
		}
	}
	var common []byte
	for i, file := range archive.Files {
		if name, ok := strings.CutSuffix(file.Name, ".yaml"); ok {
			name = strings.TrimSuffix(filepath.Base(path), ".txtar") + "/" + name
			all = append(all, fixture{name, slices.Concat(file.Data, common), optionsOf(archive, file.Data), !strings.HasSuffix(path, "_errors.txtar"), &archive.Files[i+1]})
		} else if file.Name == "common" {
			common = file.Data
		}
	}
	return all
}

func optionsOf(archive *txtar.Archive, spec []byte) check.Options {
	options := check.Options{Set: map[string]string{}, ReadFile: func(path string) ([]byte, error) {
		for _, file := range archive.Files {
			if file.Name == filepath.ToSlash(path) {
				return file.Data, nil
			}
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}}
	for line := range strings.Lines(string(spec)) {
		if setting, ok := strings.CutPrefix(strings.TrimSpace(line), "# -set "); ok {
			name, value, _ := strings.Cut(setting, "=")
			options.Set[name] = value
		}
	}
	return options
}

func TestFixtures(t *testing.T) {
	for path, archive := range archives(t) {
		for _, f := range fixtures(path, archive) {
			t.Run(f.name, func(t *testing.T) {
				spec, err := f.options.Load("s.yaml", f.spec)
				if (err == nil) != f.valid {
					t.Fatalf("got the error %v", err)
				}
				got := []byte(fmt.Sprintln(err))
				if err == nil {
					verify(t, spec)
					got = dump(spec)
				}
				if *update {
					f.want.Data = got
				} else if !bytes.Equal(got, f.want.Data) {
					t.Errorf("got\n%swant\n%s", got, f.want.Data)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// dump prints what check worked out: all but what the spec declares word for word.
func dump(spec *ir.Spec) []byte {
	var out bytes.Buffer
	for _, path := range spec.Imports {
		fmt.Fprintf(&out, "import %s\n", path)
	}
	for _, dim := range spec.Fixed {
		fmt.Fprintf(&out, "dim %s = %s\n", dim.Name, dim.Value)
	}
	for _, p := range spec.Params {
		if p.HasDefault {
			fmt.Fprintf(&out, "param %s = %s\n", p.Name, spec.Exprs.Const(p.Type, p.Default))
		}
	}
	for _, b := range spec.Buffers {
		if !b.Declared || b.Boundary != nil || b.Named != nil {
			dumpBuffer(&out, spec, b)
		}
	}
	for _, r := range spec.Requires {
		fmt.Fprintf(&out, "require %s: %s\n", r.Holds, r.Message)
	}
	for _, rule := range spec.Rules {
		if rule.Workgroup != 0 || rule.NoFuse {
			fmt.Fprintf(&out, "rule %s: workgroup %d, fuse %t\n", rule.Name, rule.Workgroup, !rule.NoFuse)
		}
		for _, s := range rule.Stmts {
			dumpStmt(&out, spec, s)
		}
	}
	for _, p := range spec.Programs {
		if p.Promised {
			fmt.Fprintf(&out, "program %s promises %d\n", p.Name, p.Dispatches)
		}
		if p.Name != "run" {
			fmt.Fprintf(&out, "program %s: %s\n", p.Name, formatSteps(p.Steps))
		}
	}
	return out.Bytes()
}

func dumpBuffer(out *bytes.Buffer, spec *ir.Spec, b *ir.Buffer) {
	fmt.Fprintf(out, "%s: %s %v", b.Name, b.Type, b.Shape)
	for _, edge := range b.Boundary {
		if edge.Edge == ir.EdgeConstant {
			fmt.Fprintf(out, " %s", edge.Value)
		} else {
			fmt.Fprintf(out, " %s", map[ir.Edge]string{ir.EdgeClamp: "clamp", ir.EdgeWrap: "wrap", ir.EdgeMirror: "mirror"}[edge.Edge])
		}
	}
	if b.Role == plan.Table {
		out.WriteString(" =")
		for _, bits := range b.Data {
			fmt.Fprintf(out, " %s", spec.Exprs.Const(b.Type, bits))
		}
	}
	out.WriteByte('\n')
}

func dumpStmt(out *bytes.Buffer, spec *ir.Spec, s *ir.Stmt) {
	fmt.Fprintf(out, "%s %s= %s", spec.Exprs.Load(s.Target, s.Subs...), strings.TrimPrefix(s.Op.String(), "invalid"), s.Value)
	for _, r := range s.Ranges {
		over := "range"
		if s.Along != nil && s.Along.Index == r.Index {
			over = s.Along.Kind.String()
		}
		fmt.Fprintf(out, " for %s in %s(%s, %s)", r.Index.Name, over, r.Lo, r.Hi)
	}
	if !s.Cond.IsBool(true) {
		fmt.Fprintf(out, " if %s", s.Cond)
	}
	out.WriteByte('\n')
}

func formatSteps(steps []ir.Step) string {
	var parts []string
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			parts = append(parts, step.Name)
		case *ir.Loop:
			parts = append(parts, fmt.Sprintf("{repeat %s as %v while %v until %v: %s}", step.Count, step.Pass, step.While, step.Until, formatSteps(step.Steps)))
		}
	}
	return strings.Join(parts, ", ")
}
