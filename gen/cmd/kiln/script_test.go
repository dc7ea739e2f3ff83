package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kiln": main}) }

// repository returns the root of the checkout.
func repository(t testing.TB) string {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// goEnv returns one of the go command's settings.
func goEnv(t testing.TB, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(value))
}

// TestScripts runs testdata/script. Besides testscript's own commands there are
//
//	exits STATUS ARG...  run kiln and expect that exit status
//	module               make the current folder a module that uses this checkout
func TestScripts(t *testing.T) {
	root := repository(t)
	vars := []string{"ROOT=" + root, "GOPROXY=off", "GOTOOLCHAIN=local", "GOCACHE=" + goEnv(t, "GOCACHE"), "GOMODCACHE=" + goEnv(t, "GOMODCACHE")}
	for _, v := range os.Environ() {
		if strings.HasPrefix(v, "VK_") || strings.HasPrefix(v, "KILN_") || strings.HasPrefix(v, "LD_LIBRARY_PATH=") {
			vars = append(vars, v)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, vars...)
			env.Setenv("HOME", env.Getenv("TMPDIR"))
			return nil
		},
		Cmds: map[string]func(ts *testscript.TestScript, neg bool, args []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := fmt.Sprint(exitStatus(ts.Exec("kiln", args[1:]...))); got != args[0] {
					ts.Fatalf("exit status %s, want %s", got, args[0])
				}
			},
			"module": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Check(os.WriteFile(ts.MkAbs("go.mod"), []byte("module example.com/user\n\ngo 1.26.0\n"), 0o666))
				ts.Check(ts.Exec("go", "work", "init", ".", root))
			},
		},
	})
}

// exitStatus is -1 for a command that did not run to its end.
func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}
