/* Segment reductions sharded over MPI ranks (C99). docs/mpi.md is the guide.
 *
 *   segfold_mpi_sharding sharding = {.size = sizeof sharding, .ndim = 2, .shape = {4, 8},
 *                                    .strategy1 = {2, 2}, .strategy2 = {2}};
 *   segfold_mpi_slice slice = {.size = sizeof slice};
 *   segfold_mpi_find_slice(&sharding, rank, ranks, &slice);
 *   ... make a segfold_call of this rank's slices ...
 *   if (segfold_mpi_run(&call, NULL, &sharding, MPI_COMM_WORLD)) puts(segfold_last_error()); */
#ifndef SEGFOLD_SEGFOLD_MPI_H_
#define SEGFOLD_SEGFOLD_MPI_H_

#include <mpi.h>

#include "segfold/segfold.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this header is C. */

/* How the whole data is cut. A strategy is a list of positive numbers, followed by zeros. */
typedef struct segfold_mpi_sharding {
  size_t size;                     /* sizeof(segfold_mpi_sharding) */
  int32_t ndim;                    /* The axes of the data. */
  int64_t shape[SEGFOLD_MAX_RANK]; /* Of the whole data. */
  /* The slices on each axis of the data. Their product must divide the number of ranks. Left
   * empty, it cuts axis 0 over all ranks. */
  int32_t strategy1[SEGFOLD_MAX_RANK];
  /* The slices on each axis of the ids, which must be the start of strategy1. It may be left
   * empty. */
  int32_t strategy2[SEGFOLD_MAX_RANK];
} segfold_mpi_sharding;

/* One rank's block of the data. On the leading axes it is also the rank's block of the ids, and on
 * the others its block of every segment of the result. */
typedef struct segfold_mpi_slice {
  size_t size; /* sizeof(segfold_mpi_slice) */
  int64_t first[SEGFOLD_MAX_RANK];
  int64_t shape[SEGFOLD_MAX_RANK];
} segfold_mpi_slice;

/* The slice of rank `rank` among `ranks`. It makes no MPI call. */
SEGFOLD_API segfold_status segfold_mpi_find_slice(const segfold_mpi_sharding* sharding,
                                                  int32_t rank, int32_t ranks,
                                                  segfold_mpi_slice* slice);

/* Runs an unsorted or sorted segment reduction. `call` holds this rank's slices, and `options` may
 * be null. It is collective: every rank of `comm` calls it, one thread at a time, and all get the
 * same status and message. On CUDA it waits for the stream if the ids are split. */
SEGFOLD_API segfold_status segfold_mpi_run(const segfold_call* call, const segfold_options* options,
                                           const segfold_mpi_sharding* sharding, MPI_Comm comm);

/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#endif /* SEGFOLD_SEGFOLD_MPI_H_ */
