# The sanitized build takes its kernels from another, and has no use for their compiler.
if(SEGFOLD_SANITIZE)
  return()
endif()

add_executable(compiler_test compiler_test.cpp)
target_link_libraries(compiler_test PRIVATE segfold_compiler GTest::gtest_main)
segfold_reuse_halide_header(compiler_test)
add_test(NAME compiler.lowering COMMAND compiler_test)
add_test(NAME compiler.command_line
  COMMAND sh -c "\"$0\" -g accumulate -o . -e object family=sum variant=tile64 \
                 target=x86-64-linux-avx2-strict_float-no_runtime-no_asserts-no_bounds_query && \
                 nm accumulate.o" $<TARGET_FILE:segfold-kernels>)
set_tests_properties(compiler.command_line PROPERTIES
  PASS_REGULAR_EXPRESSION "T accumulate" FAIL_REGULAR_EXPRESSION "halide_")
set_tests_properties(compiler.lowering compiler.command_line PROPERTIES LABELS compiler)
