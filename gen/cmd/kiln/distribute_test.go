package main

import (
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
)

func TestRunUnderMPI(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("ring.yaml", `dims: {N: dynamic}
distribute: N
buffers:
  v: {type: i32, shape: [N], role: in, boundary: wrap}
  next: {type: i32, shape: [N], role: out}
  hist: {type: i32, shape: [3], role: out}
rules:
  shift: next[i] = v[i+1]
  tally: hist[v[i]] += 1
`)
	sh.write("good.json", `{"v": {"shape": [5], "data": [2, 0, 1, 1, 0]}}`)
	sh.write("bad.json", `{"v": {"shape": [5], "data": [2, 0, 1, 1, 3]}}`)
	want := sh.run("kiln run -device reference -in good.json ring.yaml")
	sh.expect("kiln run -in good.json ring.yaml", want)
	sh.expect("kiln explain ring.yaml", "...post the halo of v...complete the halo of v...all-reduce accumulation into hist...")
	for _, args := range [][]string{{"-in", "good.json"}, {"-in", "good.json", "-device", "reference"}} {
		cmd := mpitest.OpenMPI.Command(t, 3, "kiln", append(append([]string{"run"}, args...), "ring.yaml")...)
		cmd.Dir = sh.dir
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("%v: got %s, %v; want %s", args, got, err, want)
		}
	}
	cmd := mpitest.OpenMPI.Command(t, 3, "kiln", "run", "-in", "bad.json", "ring.yaml")
	cmd.Dir = sh.dir
	mpitest.MustEnd(t, cmd, "rule tally", "buffer hist")
}
