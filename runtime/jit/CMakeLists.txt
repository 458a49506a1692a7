# Compiling and loading formulas at run time. Whatever links it also links segfold_core.
add_library(segfold_jit STATIC EXCLUDE_FROM_ALL
  cache.cpp compiler.cpp loader.cpp request.cpp spawn.cpp)
target_link_libraries(segfold_jit PUBLIC segfold_formula segfold_table)
segfold_compile_together(segfold_jit -O1)
set_source_files_properties(loader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # not in the compiler
