# Compiles one formula, in a process of its own, for Python and the command.
add_executable(segfold-formula-compiler main.cpp ../../runtime/schema/recipe.cpp)
target_link_libraries(segfold-formula-compiler PRIVATE segfold_formula_compiler segfold_jit)
segfold_reuse_halide_header(segfold-formula-compiler)
if(TARGET segfold_python)
  install(TARGETS segfold-formula-compiler DESTINATION segfold COMPONENT python EXCLUDE_FROM_ALL)
endif()
