# The target by-hand makes what compare/by_hand.py races: code that one would write without Segfold.
find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  return()
endif()
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O3 -march=native -ffp-contract=fast)

segfold_add_kernel(pagerank FORMULA pagerank.fold TYPE float32 GROUPED dst)
segfold_add_kernel(spmv FORMULA spmv.fold TYPE float64 GROUPED row)
segfold_add_kernel(spmm FORMULA spmm.fold TYPE float32 EXTENTS f=32 GROUPED row)
foreach(name lj_energy lj_power)
  segfold_add_kernel(${name} FORMULA ${name}.fold TYPE float64 EXTENTS c=3 GROUPED first second
    GRADIENT pos)
endforeach()
segfold_add_kernel(lj_force FORMULA lj_force.fold TYPE float64 EXTENTS c=3 GROUPED first)
segfold_add_kernel(upwind FORMULA upwind.fold TYPE float64 GROUPED owner neighbour)
segfold_add_kernel(euler FORMULA euler.fold TYPE float64 EXTENTS k=5 GROUPED owner neighbour)

add_executable(segfold-loops loops.cpp)
target_include_directories(segfold-loops PRIVATE "${PROJECT_SOURCE_DIR}")
# GCC 12 jams the loop of spmm-32 into gathers, which would flatter Segfold several times over.
target_compile_options(segfold-loops PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>)
target_link_libraries(segfold-loops PRIVATE
  pagerank spmv spmm lj_energy lj_power lj_force upwind euler segfold_static OpenMP::OpenMP_CXX)

add_library(segfold-expert MODULE expert.cpp)
target_compile_options(segfold-expert PRIVATE -fno-strict-aliasing)
target_link_libraries(segfold-expert PRIVATE OpenMP::OpenMP_CXX)
set_target_properties(segfold-expert PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_custom_target(by-hand DEPENDS segfold-loops segfold-expert)
