add_executable(tuning_file_test file_test.cpp)
target_link_libraries(tuning_file_test PRIVATE segfold segfold_formula segfold_table segfold_tuning GTest::gmock_main)
target_compile_options(tuning_file_test PRIVATE -O0)
target_compile_definitions(tuning_file_test PRIVATE
  SEGFOLD_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/version1.json")
add_test(NAME tune.file COMMAND tuning_file_test)
set_tests_properties(tune.file PROPERTIES LABELS cpu)

if(NOT TARGET segfold-tune)
  return()
endif()

add_executable(tuning_search_test search_test.cpp)
target_link_libraries(tuning_search_test PRIVATE segfold_search GTest::gtest_main)
target_compile_options(tuning_search_test PRIVATE -O0)
add_test(NAME tune.search COMMAND tuning_search_test)
set_tests_properties(tune.search PROPERTIES LABELS cpu)

if(SEGFOLD_SANITIZE)
  return()
endif()

# The same tuner, with `--device opencl`.
add_executable(segfold-tune-testing)
target_link_libraries(segfold-tune-testing PRIVATE segfold_tuner segfold_testing)
add_dependencies(segfold-tune-testing segfold-tune)

# It builds and calls named kernels with the helpers of their own tests.
set(environment
  "SEGFOLD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  "SEGFOLD_DLPACK=${SEGFOLD_DLPACK_INCLUDE}"
  "SEGFOLD_OPENCL_DEVICE=$<TARGET_OBJECTS:segfold_opencl>"
  "POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl"
  "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/named")
foreach(suite command own)
  add_test(NAME tune.${suite}
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
            --basetemp "${CMAKE_CURRENT_BINARY_DIR}/${suite}" test_${suite}.py
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(tune.${suite} PROPERTIES ENVIRONMENT "${environment}" LABELS cli)
endforeach()
