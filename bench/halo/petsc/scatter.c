/* Times PETSc's VecScatter as ../ranks.go times package halo, on the index sets in the files named on the command line. */
#include <petscvec.h>

enum { BATCHES = 60 };

/* A file has 32-bit integers: the rows that each rank owns, the exchanges in a batch, then the rows wanted of the other rank's block. */
static PetscErrorCode measure(const char *path, int rank) {
  int      head[2];
  FILE    *file = fopen(path, "rb");
  PetscCheck(file && fread(head, sizeof(int), 2, file) == 2, PETSC_COMM_SELF, PETSC_ERR_FILE_READ, "cannot read %s", path);
  PetscInt owned = head[0], repeats = head[1], count = 0, *rows;
  PetscCall(PetscMalloc1(owned, &rows));
  for (int row; fread(&row, sizeof row, 1, file) == 1;) rows[count++] = (1 - rank) * owned + row;
  fclose(file);

  Vec          x, ghosts;
  IS           wanted;
  VecScatter   scatter;
  PetscScalar *values;
  PetscCall(VecCreateMPI(PETSC_COMM_WORLD, owned, PETSC_DETERMINE, &x));
  PetscCall(VecGetArray(x, &values));
  for (PetscInt i = 0; i < owned; i++) values[i] = rank * owned + i;
  PetscCall(VecRestoreArray(x, &values));
  PetscCall(VecCreateSeq(PETSC_COMM_SELF, count, &ghosts));
  PetscCall(ISCreateGeneral(PETSC_COMM_SELF, count, rows, PETSC_USE_POINTER, &wanted));
  PetscCall(VecScatterCreate(x, wanted, ghosts, NULL, &scatter));

  double best = INFINITY;
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = MPI_Wtime();
    for (int i = 0; i < repeats; i++) {
      PetscCall(VecScatterBegin(scatter, x, ghosts, INSERT_VALUES, SCATTER_FORWARD));
      PetscCall(VecScatterEnd(scatter, x, ghosts, INSERT_VALUES, SCATTER_FORWARD));
    }
    double seconds = (MPI_Wtime() - start) / repeats;
    if (seconds < best) best = seconds;
  }

  PetscCall(VecGetArray(ghosts, &values));
  for (PetscInt i = 0; i < count; i++) PetscCheck(values[i] == rows[i], PETSC_COMM_SELF, PETSC_ERR_PLIB, "a ghost is wrong");
  PetscCall(VecRestoreArray(ghosts, &values));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%g\n", best));

  PetscCall(VecScatterDestroy(&scatter));
  PetscCall(ISDestroy(&wanted));
  PetscCall(VecDestroy(&ghosts));
  PetscCall(VecDestroy(&x));
  return PetscFree(rows);
}

int main(int argc, char **argv) {
  int rank;
  PetscCall(PetscInitializeNoArguments());
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  for (int i = 1; i < argc; i++) PetscCall(measure(argv[i], rank));
  return PetscFinalize();
}
