/* The three stages of an unsorted or sorted segment reduction, for Segfold's own layers (MPI).
 * The library exports them, but they are private: this header is not installed.
 *
 * A partial result is host memory: `state`, of [num_segments][row width] accumulators, and
 * `counts`, the rows in each segment. Counts merge by addition, and may be null where the result
 * does not depend on them. Every stage takes the same call and options as segfold_run would, and
 * checks them in the same way. */
#ifndef SEGFOLD_RUNTIME_STAGES_H_
#define SEGFOLD_RUNTIME_STAGES_H_

#include "segfold/segfold.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The size of one accumulator. Reads only the call's operator and types, and skip_nan. */
SEGFOLD_API segfold_status segfold_private_state_bytes(const segfold_call* call,
                                                       const segfold_options* options,
                                                       size_t* bytes);

/* Checks all of a call but the values in its tensors, and says whether it needs counts. */
SEGFOLD_API segfold_status segfold_private_check(const segfold_call* call,
                                                 const segfold_options* options, int32_t* counted);

/* The id at a position within the call's 1-D ids. On CUDA it waits for the stream. */
SEGFOLD_API segfold_status segfold_private_read_id(const segfold_call* call, int64_t position,
                                                   int64_t* id);

/* Reduces the call's rows to a partial result, and leaves its output alone. */
SEGFOLD_API segfold_status segfold_private_accumulate(const segfold_call* call,
                                                      const segfold_options* options, void* state,
                                                      int32_t* counts);

/* into[i] = combine(into[i], from[i]) for `count` accumulators. */
SEGFOLD_API segfold_status segfold_private_merge(const segfold_call* call,
                                                 const segfold_options* options, void* into,
                                                 const void* from, int64_t count);

/* Writes the call's output from a partial result, and reads no input. */
SEGFOLD_API segfold_status segfold_private_finish(const segfold_call* call,
                                                  const segfold_options* options, const void* state,
                                                  const int32_t* counts);

/* The default thread count of one of so many processes that have the same cores: its share of
 * them, unless the program or its environment has chosen a count. */
SEGFOLD_API segfold_status segfold_private_shared_threads(int32_t processes, int32_t* threads);

/* Whether this thread's latest failure was a decreasing or large id. If so, fills a core::BadId. */
SEGFOLD_API int32_t segfold_private_bad_id(void* id);

/* Sets this thread's segfold_last_error(), and returns the status. */
SEGFOLD_API segfold_status segfold_private_report(segfold_status status, const char* message);

#ifdef __cplusplus
}
#endif

#endif /* SEGFOLD_RUNTIME_STAGES_H_ */
