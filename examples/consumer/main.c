/* cc -std=c99 main.c $(pkg-config --cflags --libs segfold) */
#include <segfold/segfold.h>
#include <stdio.h>

int main(void) {
  float prices[] = {5, 1, 7, 2, 4};
  int32_t shops[] = {2, 0, 2, 0, 1};
  float cheapest[3];
  int64_t rows = 5;
  int64_t segments = 3;

  const DLDevice cpu = {kDLCPU, 0};
  const DLTensor data = {prices, cpu, 1, {kDLFloat, 32, 1}, &rows, NULL, 0};
  const DLTensor ids = {shops, cpu, 1, {kDLInt, 32, 1}, &rows, NULL, 0};
  const DLTensor out = {cheapest, cpu, 1, {kDLFloat, 32, 1}, &segments, NULL, 0};
  const segfold_call call = {.size = sizeof call,
                             .op = SEGFOLD_UNSORTED_SEGMENT_MIN,
                             .inputs = {&data, &ids},
                             .outputs = {&out},
                             .num_segments = segments};
  if (segfold_run(&call, NULL) != SEGFOLD_OK) {
    fprintf(stderr, "%s\n", segfold_last_error());
    return 1;
  }
  printf("%g %g %g\n", cheapest[0], cheapest[1], cheapest[2]);
  return 0;
}
