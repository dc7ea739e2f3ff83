// Package mpitest runs tests under real mpirun, on loopback and shared memory only.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kiln/kiln/runtime/mpi"
)

// A Launcher is an implementation of MPI.
type Launcher struct {
	name     string
	programs []string
	flags    []string
	optional bool
}

// The launchers. Tests fail without Open MPI, and skip without MPICH. KILN_TEST_MPICH may name MPICH's mpiexec.
var (
	OpenMPI = Launcher{name: "openmpi", programs: []string{"mpirun.openmpi", "mpirun"}, flags: []string{
		"--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1",
	}}
	MPICH = Launcher{name: "mpich", programs: []string{os.Getenv("KILN_TEST_MPICH"), "mpiexec.mpich"}, optional: true, flags: []string{
		"-launcher", "fork", "-hosts", "localhost", "-iface", "lo", "-genv", "UCX_TLS", "self,sm", "-genv", "FI_PROVIDER", "shm",
	}}
	MPICHByPort = Launcher{name: "mpich-port", programs: MPICH.programs, optional: true, flags: append([]string{"-pmi-port"}, MPICH.flags...)}
)

// limit is how long a job may take before it counts as hung.
const limit = 5 * time.Minute

// Command returns the command that runs a program on a number of ranks.
func (l Launcher) Command(t testing.TB, ranks int, program string, args ...string) *exec.Cmd {
	t.Helper()
	for _, name := range l.programs {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		t.Cleanup(cancel)
		cmd := exec.CommandContext(ctx, path, l.flags...)
		cmd.Args = append(append(cmd.Args, "-n", strconv.Itoa(ranks), program), args...)
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(path)+string(os.PathListSeparator)+os.Getenv("PATH"))
		// As variables, these also keep Open MPI's library off the network under another launcher.
		cmd.Env = append(cmd.Env, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo")
		// A launcher that is asked to stop takes its ranks with it.
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
		return cmd
	}
	if l.optional {
		t.Skipf("%s is not installed", l.name)
	}
	t.Fatalf("%s is not installed (Debian: openmpi-bin)", l.name)
	return nil
}

// rankVariable is set in the processes that Self starts.
const rankVariable = "KILN_TEST_IS_RANK"

// IsRank reports whether this process was started by Self or Run.
func IsRank() bool { return os.Getenv(rankVariable) != "" }

// Self returns the command that runs the current top-level test again on a number of ranks.
func (l Launcher) Self(t *testing.T, ranks int) *exec.Cmd {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	cmd := l.Command(t, ranks, os.Args[0], "-test.run=^"+test+"$", "-test.v")
	cmd.Env = append(cmd.Env, rankVariable+"=1")
	return cmd
}

// A Job is a launcher with a number of ranks.
type Job struct {
	Launcher Launcher
	Ranks    int
}

// Usual is the jobs that cover uneven blocks, two neighbours that are one rank, and both libraries.
var Usual = []Job{{OpenMPI, 1}, {OpenMPI, 2}, {OpenMPI, 3}, {OpenMPI, 5}, {MPICH, 3}}

// Run runs test on every rank of each job. A top-level test may call it once.
func Run(t *testing.T, jobs []Job, test func(t *testing.T, world mpi.Comm)) {
	if IsRank() {
		err := mpi.Run(func(world mpi.Comm) error {
			if test(t, world); t.Failed() {
				return errors.New("the test failed")
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, job := range jobs {
		t.Run(fmt.Sprintf("%s-%d", job.Launcher.name, job.Ranks), func(t *testing.T) {
			test, _, _ := strings.Cut(t.Name(), "/")
			out, err := job.Launcher.Self(t, job.Ranks).CombinedOutput()
			if passes := strings.Count(string(out), "--- PASS: "+test+" "); err != nil || passes != job.Ranks {
				t.Fatalf("%d of %d ranks passed: %v\n%s", passes, job.Ranks, err, out)
			}
			// What the ranks skipped shows with -v.
			t.Logf("%s", out)
		})
	}
}

// MustEnd runs a job that must fail by itself, not hang, and print all of words.
func MustEnd(t *testing.T, cmd *exec.Cmd, words ...string) {
	t.Helper()
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err == nil || time.Since(start) >= limit {
		t.Errorf("the job ended after %v with %v, want a failure of its own\n%s", time.Since(start), err, out)
	}
	for _, word := range words {
		if !strings.Contains(string(out), word) {
			t.Errorf("the output lacks %q:\n%s", word, out)
		}
	}
}

// Allocs returns how often f allocates once warm. It is 0 under the race detector, which empties pools at random.
func Allocs(f func()) float64 {
	allocs := testing.AllocsPerRun(20, f)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 0
	}
	return allocs
}

// InProcess runs test on a number of ranks that are goroutines, and waits for them.
func InProcess(ranks int, test func(world mpi.Comm)) {
	var wg sync.WaitGroup
	for _, comm := range mpi.InProcess(ranks) {
		wg.Go(func() { test(comm) })
	}
	wg.Wait()
}
