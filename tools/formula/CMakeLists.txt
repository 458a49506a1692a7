# Formulas as the commands take them. To run one, a program also links segfold_core and a registry.
add_library(segfold_formula_tools STATIC call.cpp compile.cpp job.cpp source.cpp)
target_link_libraries(segfold_formula_tools
  PUBLIC segfold_child segfold_jit segfold_tools segfold_tuning)
# Their own time does not count.
segfold_compile_together(segfold_formula_tools -O0)
set_source_files_properties(call.cpp PROPERTIES COMPILE_OPTIONS -O1)  # it reads every id
