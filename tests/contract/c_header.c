/* Compiled as strict C99: the example at the top of segfold.h. */
#include "segfold/segfold.h"

segfold_status segment_max_from_c(const DLTensor* data, const DLTensor* ids, const DLTensor* out,
                                  int64_t num_segments) {
  segfold_call call = {.size = sizeof call,
                       .op = SEGFOLD_SEGMENT_MAX,
                       .inputs = {data, ids},
                       .outputs = {out},
                       .num_segments = num_segments};
  return segfold_run(&call, NULL);
}
