# The target named-bench times named kernels against the stock library.
segfold_add_kernel(sorted_3 OPERATOR segment_max TYPE float32 SHAPE ? 3)
segfold_add_kernel(sorted_3_half OPERATOR segment_max TYPE float16 SHAPE ? 3)
segfold_add_kernel(sorted_6 OPERATOR segment_sum TYPE float32 SHAPE ? 6)
segfold_add_kernel(sorted_50 OPERATOR segment_sum TYPE float32 SHAPE ? 50)
segfold_add_kernel(sorted_64 OPERATOR segment_max TYPE float32 SHAPE ? 64)
segfold_add_kernel(sorted_akg OPERATOR segment_max TYPE float16 SHAPE 128 1024)
segfold_add_kernel(unsorted_3 OPERATOR unsorted_segment_min TYPE float32 SHAPE ? 3)
segfold_add_kernel(sorted_8_short OPERATOR segment_max TYPE int16 SHAPE ? 8)
segfold_add_kernel(unsorted_8 OPERATOR unsorted_segment_sum TYPE float32 SHAPE ? 8)
segfold_add_kernel(unsorted_64 OPERATOR unsorted_segment_min TYPE float32 SHAPE ? 64)
segfold_add_kernel(any_12 OPERATOR reduce_any TYPE bool SHAPE ? 12 AXIS 1)
segfold_add_kernel(equal_int OPERATOR equal_count TYPE int32 SHAPE ?)
segfold_add_kernel(buckets OPERATOR upper_bound TYPE float32 SHAPE 32 SHAPE ?)

# Two programs that differ only by one kernel.
add_executable(named-bench-with size.c)
target_compile_definitions(named-bench-with PRIVATE WITH_KERNEL)
target_link_libraries(named-bench-with PRIVATE unsorted_64)
add_executable(named-bench-without size.c)

add_executable(named-bench-times main.cpp)
target_link_libraries(named-bench-times PRIVATE segfold_tools segfold sorted_3 sorted_6 sorted_50 sorted_64
  sorted_3_half sorted_akg sorted_8_short unsorted_3 unsorted_8 unsorted_64 any_12 equal_int buckets)

add_custom_target(named-bench
  COMMAND named-bench-times $<TARGET_FILE:named-bench-with> $<TARGET_FILE:named-bench-without>
  USES_TERMINAL)
