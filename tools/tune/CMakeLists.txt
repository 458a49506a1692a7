# The tuner, but for the library whose core runs its candidates: the tests link it with another.
# Its own time hardly counts, so it is compiled together and barely optimised.
add_library(segfold_tuner OBJECT
  candidates.cpp finals.cpp formula_subject.cpp journal.cpp main.cpp operator_rig.cpp
  operator_space.cpp operator_subject.cpp report.cpp rig.cpp store.cpp synthetic.cpp tuner.cpp worker.cpp)
target_compile_options(segfold_tuner PRIVATE -O0)
set_target_properties(segfold_tuner PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The parts that stand alone.
add_library(segfold_search STATIC race.cpp search.cpp)
target_link_libraries(segfold_search PUBLIC segfold_table segfold_child)
segfold_compile_together(segfold_search -O1)
target_link_libraries(segfold_tuner
  PUBLIC segfold_search segfold_formula_tools segfold_workloads segfold_reference)

add_executable(segfold-tune)
target_link_libraries(segfold-tune PRIVATE
  segfold_tuner segfold_core segfold_api $<TARGET_NAME_IF_EXISTS:segfold_cuda> segfold_registry)

set(header "${PROJECT_SOURCE_DIR}/runtime/schema/registry.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" header)
file(CONFIGURE OUTPUT registry_header.inc CONTENT "R\"header(@header@)header\"\n" @ONLY)
add_executable(segfold-tune-compiler compiler.cpp)
target_include_directories(segfold-tune-compiler PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(segfold-tune-compiler PRIVATE segfold_compiler segfold_search)
segfold_reuse_halide_header(segfold-tune-compiler)
add_dependencies(segfold-tune segfold-tune-compiler)
