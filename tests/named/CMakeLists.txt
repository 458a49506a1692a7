# A kernel table of one entry, behind the whole C interface.
set(stem "${CMAKE_CURRENT_BINARY_DIR}/sgf_baseline_equal")
if(NOT SEGFOLD_SANITIZE)
  segfold_generate_kernels("${stem}" DEPENDS segfold_compiler one_entry.txt
    ARGUMENTS "${CMAKE_CURRENT_SOURCE_DIR}/one_entry.txt" baseline equal all all)
  add_executable(one_entry_test one_entry_test.cpp "${stem}.o" "${stem}.cpp")
  target_link_libraries(one_entry_test PRIVATE segfold_core segfold_api GTest::gtest_main)
  add_test(NAME named.one_entry COMMAND one_entry_test)
  set_tests_properties(named.one_entry PROPERTIES LABELS named)
endif()

if(SEGFOLD_SANITIZE OR NOT SEGFOLD_BUILD_TOOLS)
  return()
endif()

# `segfold build`, run as its users run it. The kernels are then loaded into Python.
set(environment
  "SEGFOLD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  "SEGFOLD_DLPACK=${SEGFOLD_DLPACK_INCLUDE}"
  "SEGFOLD_OPENCL_DEVICE=$<TARGET_OBJECTS:segfold_opencl>"
  "SEGFOLD_CUDA_TOOLS=${CUDAToolkit_BIN_DIR}"
  "POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl")
foreach(suite command flags formulas hosts kernels reducers targets)
  add_test(NAME named.${suite}
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
            --basetemp "${CMAKE_CURRENT_BINARY_DIR}/${suite}" test_${suite}.py
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(named.${suite} PROPERTIES ENVIRONMENT "${environment}" LABELS named)
endforeach()
