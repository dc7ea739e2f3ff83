package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/files/atomicfile"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
)

//go:embed starter.yaml
var starterSpec string

var initCommand = &command{
	name:     "init",
	summary:  "start a spec and its go:generate line",
	operands: "[NAME]",
	details: "Writes NAME.yaml, a small spec to edit, and NAME_generate.go, which holds its go:generate line.\n" +
		"NAME is \"norm\" unless given. Never replaces a file.",
	examples: []string{"kiln init blur", "kiln init -pkg filters filters/sharpen"},
	setup: func(flags *flag.FlagSet) action {
		pkg := packageFlag(flags)
		return func(s *session, operands []string) error {
			if len(operands) == 0 {
				operands = []string{"norm"}
			}
			if err := exactly(operands, "NAME"); err != nil {
				return err
			}
			return s.start(operands[0], *pkg)
		}
	},
}

func (s *session) start(path, pkgName string) error {
	// The stem needs no quotes in a go:generate line, whatever was typed.
	dir, stem := filepath.Dir(path), gocode.Stem(path)
	pkg, err := gopkg.Load(dir, pkgName)
	if err != nil {
		return err
	}
	spec, directive := filepath.Join(dir, stem+".yaml"), filepath.Join(dir, stem+"_generate.go")
	for _, file := range []string{spec, directive} {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s already exists", file)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	code := fmt.Sprintf("package %s\n\n//go:generate go tool kiln generate %s.yaml\n", pkg.Name, stem)
	err = atomicfile.Write(atomicfile.File{Path: spec, Data: strings.NewReader(starterSpec)}, atomicfile.File{Path: directive, Data: strings.NewReader(code)})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.stdout, "Wrote %s and %s.\nEdit the spec, run \"go generate ./...\", and call New%s.\n", spec, directive, gocode.TypeName(stem))
	return err
}
