# The tuner, but for the library whose core runs its candidates: the tests link it with another.
# Its own time hardly counts, so it is compiled together and barely optimised.
add_library(segfold_tuner OBJECT
  candidates.cpp explorer.cpp finals.cpp journal.cpp main.cpp report.cpp rig.cpp store.cpp subject.cpp
  synthetic.cpp tuner.cpp worker.cpp)
target_compile_options(segfold_tuner PRIVATE -O0)
set_target_properties(segfold_tuner PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The parts that stand alone.
add_library(segfold_search STATIC race.cpp search.cpp)
target_link_libraries(segfold_search PUBLIC segfold_table fmt::fmt-header-only)
segfold_compile_together(segfold_search -O1)
target_link_libraries(segfold_tuner
  PUBLIC segfold_search segfold_formula_tools segfold_workloads segfold_reference)

add_executable(segfold-tune)
target_link_libraries(segfold-tune PRIVATE
  segfold_tuner segfold_core segfold_api $<TARGET_NAME_IF_EXISTS:segfold_cuda> segfold_registry)
add_dependencies(segfold-tune segfold-build)
