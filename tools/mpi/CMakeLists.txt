if(NOT TARGET segfold_mpi)
  return()
endif()

add_executable(segfold_mpi_cli block.cpp main.cpp result.cpp run.cpp ../cli/print.cpp)
set_target_properties(segfold_mpi_cli PROPERTIES OUTPUT_NAME segfold-mpi)
target_link_libraries(segfold_mpi_cli PRIVATE segfold_tools segfold_mpi segfold_mpi_ranks)
segfold_compile_together(segfold_mpi_cli -O0)

add_executable(segfold-mpi-bench bench.cpp)
target_link_libraries(segfold-mpi-bench
  PRIVATE segfold_mpi segfold_mpi_ranks fmt::fmt-header-only)
