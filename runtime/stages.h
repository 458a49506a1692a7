/* A segment reduction whose rows are shared among processes, for Segfold's own layers (MPI).
 * The library exports these, but they are private: this header is not installed. */
#ifndef SEGFOLD_RUNTIME_STAGES_H_
#define SEGFOLD_RUNTIME_STAGES_H_

#include "segfold/segfold.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Checks all of a call but the values in its tensors. */
SEGFOLD_API segfold_status segfold_private_check(const segfold_call* call,
                                                 const segfold_options* options);

/* The id at a position within the call's 1-D ids. On CUDA it waits for the stream. */
SEGFOLD_API segfold_status segfold_private_read_id(const segfold_call* call, int64_t position,
                                                   int64_t* id);

/* segfold_run, with the states of each reduction merged by a core::Peers. */
SEGFOLD_API segfold_status segfold_private_run(const segfold_call* call,
                                               const segfold_options* options, void* peers);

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
