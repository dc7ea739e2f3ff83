package main

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestArchiveRunsOutsideTheCheckout(t *testing.T) {
	dir := t.TempDir()
	// Without -trimpath, which would compile the standard library anew.
	archive, err := build("../../..", dir, runtime.GOOS, runtime.GOARCH)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", `tar xzf "$0"; cd kiln-*/; ls spec docs; ./kiln init; ./kiln generate norm.yaml; ls`, archive)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	for _, want := range []string{"kiln.schema.json", "tutorial.md", "norm_kiln.go"} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("%v; no %s in:\n%s", err, want, output)
		}
	}
}
