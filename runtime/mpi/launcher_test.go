package mpi

import (
	"strings"
	"testing"
)

func TestFindLauncher(t *testing.T) {
	for _, c := range []struct {
		environment, name string
		leastSize         int
	}{
		{"", "", 0},
		{"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=1 SLURM_STEP_NUM_TASKS=8", "Open MPI", 4},
		{"PMI_SIZE=4 PMI_RANK=1 PMI_FD=6", "MPICH", 4},
		{"PMI_PORT=localhost:1 PMI_ID=0 MPI_LOCALNRANKS=2", "MPICH", 2},
		{"PMI_PORT=localhost:1 PMI_ID=5 MPI_LOCALNRANKS=2", "MPICH", 6},
		{"PMI_FD=6", "MPICH", 1},
		{"MV2_COMM_WORLD_SIZE=3", "MPICH", 3},
		{"PALS_RANKID=0", "MPICH", 1},
		{"ALPS_APP_PE=2", "MPICH", 3},
		{"PMIX_RANK=2 PALS_RANKID=2", "PMIx", 3},
		{"PMIX_RANK=0 SLURM_STEP_NUM_TASKS=4", "PMIx", 4},
		{"SLURM_STEP_NUM_TASKS=4", "Slurm", 4},
		{"SLURM_STEP_NUM_TASKS=1", "", 0},
		{"SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1", "", 0},
		{"SLURM_NTASKS=4 SLURM_PROCID=0", "", 0}, // a batch script
	} {
		t.Run(c.environment, func(t *testing.T) {
			for _, setting := range strings.Fields(c.environment) {
				variable, value, _ := strings.Cut(setting, "=")
				t.Setenv(variable, value)
			}
			if l, found := findLauncher(); found != (c.name != "") || found && (l.name != c.name || l.leastSize() != c.leastSize) {
				t.Errorf("got %q (found: %t) with %d ranks, want %q with %d", l.name, found, l.leastSize(), c.name, c.leastSize)
			}
		})
	}
}
