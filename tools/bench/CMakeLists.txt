# The rows and the floor, which the tuner and the GPU check use too.
add_library(segfold_workloads STATIC floor.cpp inputs.cpp real.cpp rows.cpp)
target_link_libraries(segfold_workloads PUBLIC segfold_tools segfold Threads::Threads)
segfold_compile_together(segfold_workloads)

add_executable(segfold-bench main.cpp measure.cpp)
target_link_libraries(segfold-bench PRIVATE segfold_workloads segfold_reference segfold_tuning)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
