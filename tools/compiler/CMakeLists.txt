# It makes the library's kernels in the build, and a formula's for Python and the command.
add_executable(segfold-kernels main.cpp ../../runtime/schema/recipe.cpp)
target_link_libraries(segfold-kernels PRIVATE segfold_stock_compiler segfold_jit)
segfold_reuse_halide_header(segfold-kernels)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/segfold")
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/segfold-kernels"
     "${PROJECT_BINARY_DIR}/libexec/segfold/segfold-kernels" SYMBOLIC)
