# The kernel table and its knobs, without Halide.
file(READ "${SEGFOLD_TABLE}" SEGFOLD_KERNEL_TABLE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${SEGFOLD_TABLE}")
configure_file(../schedules/stock_table.cpp.in stock_table.cpp @ONLY)
add_library(segfold_table STATIC
  ../schedules/knobs.cpp ../schedules/space.cpp ../schedules/strategies.cpp ../schedules/table.cpp
  "${CMAKE_CURRENT_BINARY_DIR}/stock_table.cpp")
target_link_libraries(segfold_table PUBLIC segfold_internal)

# Algorithms, schedules and the compiler. Their time goes into libHalide, so they are not optimised,
# and they are compiled together because reading Halide.h takes longer than all the rest.
add_library(segfold_compiler STATIC
  dense.cpp elements.cpp fold.cpp ids.cpp reducers.cpp search.cpp segment.cpp
  generator.cpp dense_generators.cpp search_generators.cpp segment_generators.cpp
  support_generators.cpp compiler/compiler.cpp compiler/detach.cpp
  ../schedules/cpu/prefetch.cpp ../schedules/cpu/schedule.cpp ../schedules/cuda/rewrite.cpp
  ../schedules/cuda/schedule.cpp)
target_include_directories(segfold_compiler PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(segfold_compiler PUBLIC segfold_table Halide::Halide)
target_compile_options(segfold_compiler PUBLIC -O0)
set_target_properties(segfold_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)

add_executable(segfold-kernels compiler/main.cpp)
target_link_libraries(segfold-kernels PRIVATE segfold_compiler)
