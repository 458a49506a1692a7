# It makes the library's kernels in the build, and a formula's for Python and the command.
add_executable(segfold-kernels main.cpp ../../runtime/schema/recipe.cpp)
target_link_libraries(segfold-kernels PRIVATE segfold_stock_compiler segfold_jit)
segfold_reuse_halide_header(segfold-kernels)
if(SEGFOLD_BUILD_PYTHON)
  install(TARGETS segfold-kernels DESTINATION segfold COMPONENT python EXCLUDE_FROM_ALL)
endif()
