package mpi

import (
	"os"
	"slices"
	"strconv"
)

// A launcher is a kind of mpirun, known by the environment variables that it sets.
type launcher struct {
	name string
	// Any one of marks shows that it has started this process.
	marks []string
	// Where they are set, each of counts holds a number of the job's ranks, and each of ranks this process's own.
	counts, ranks []string
	libraries     []string
}

const slurmTasks = "SLURM_STEP_NUM_TASKS"

var (
	openMPILibraries = []string{"libmpi.so.40", "libmpi.40.dylib"}
	mpichLibraries   = []string{"libmpich.so.12", "libmpi.so.12", "libmpi.12.dylib"}
	allLibraries     = slices.Concat(openMPILibraries, mpichLibraries)

	// The first that matches counts, since one launcher may run under another.
	launchers = []launcher{
		{name: "Open MPI", marks: []string{"OMPI_COMM_WORLD_SIZE"}, counts: []string{"OMPI_COMM_WORLD_SIZE"}, libraries: openMPILibraries},
		{name: "MPICH", marks: []string{"PMI_SIZE"}, counts: []string{"PMI_SIZE"}, libraries: mpichLibraries},
		{name: "PMIx", marks: []string{"PMIX_RANK"}, counts: []string{slurmTasks}, ranks: []string{"PMIX_RANK"}, libraries: allLibraries},
		// These leave it to the library to learn the size: mpiexec -pmi-port, MVAPICH's mpirun_rsh, Cray's PALS and ALPS.
		{
			name:      "MPICH",
			marks:     []string{"PMI_PORT", "PMI_FD", "PMI_ID", "PMI_RANK", "MV2_COMM_WORLD_SIZE", "PALS_RANKID", "ALPS_APP_PE"},
			counts:    []string{"MPI_LOCALNRANKS", "MV2_COMM_WORLD_SIZE"},
			ranks:     []string{"PMI_ID", "PMI_RANK", "PALS_RANKID", "ALPS_APP_PE"},
			libraries: mpichLibraries,
		},
	}

	// plainSlurm is srun without PMI, whose tasks only a library that was built for Slurm can connect.
	plainSlurm = launcher{name: "Slurm", counts: []string{slurmTasks}, libraries: allLibraries}
)

// findLauncher returns the launcher that has started this process, if any.
func findLauncher() (_ launcher, found bool) {
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	for _, l := range launchers {
		if slices.ContainsFunc(l.marks, isSet) {
			return l, true
		}
	}
	// srun also starts lone programs, and with --pty a shell in which the user does.
	return plainSlurm, plainSlurm.leastSize() > 1 && !isSet("SLURM_PTY_PORT")
}

// leastSize returns the number of ranks that the launcher is known to have started. A library
// that cannot talk to the launcher reports no error, but makes each process a job of its own.
func (l launcher) leastSize() int {
	size := 1
	for _, variable := range l.counts {
		count, _ := strconv.Atoi(os.Getenv(variable))
		size = max(size, count)
	}
	for _, variable := range l.ranks {
		rank, _ := strconv.Atoi(os.Getenv(variable))
		size = max(size, rank+1)
	}
	return size
}
