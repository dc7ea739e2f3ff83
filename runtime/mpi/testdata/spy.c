// A library that passes calls on to Open MPI, and reports at the end how they were made.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

static pthread_t main_thread;
static int messages, in_go_heap;

// Requests are in the Go heap, so a message is too if one mapping holds both.
static void inspect(void *data, void *request) {
	FILE *maps = fopen("/proc/self/maps", "r");
	for (uintptr_t lo, hi; fscanf(maps, "%lx-%lx%*[^\n]", &lo, &hi) == 2;) {
		in_go_heap += (uintptr_t)data - lo < hi - lo && (uintptr_t)request - lo < hi - lo;
	}
	fclose(maps);
	messages++;
}

#define SPY(name)                                                                                     \
	int P##name(void *, int, void *, int, int, void *, void *);                                       \
	int name(void *data, int count, void *type, int peer, int tag, void *comm, void *request) {       \
		inspect(data, request);                                                                       \
		return P##name(data, count, type, peer, tag, comm, request);                                  \
	}

SPY(MPI_Isend)
SPY(MPI_Issend)
SPY(MPI_Irecv)

int PMPI_Init_thread(void *, void *, int, int *);
int PMPI_Finalize(void);

int MPI_Init_thread(void *argc, void *argv, int required, int *provided) {
	main_thread = pthread_self();
	return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize(void) {
	printf("spy: %s messages, %d in the Go heap; finalized on %s thread\n", messages ? "some" : "no", in_go_heap,
	       pthread_equal(main_thread, pthread_self()) ? "the main" : "another");
	fflush(stdout);
	return PMPI_Finalize();
}
