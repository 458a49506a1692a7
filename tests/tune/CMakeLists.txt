add_executable(tuning_file_test file_test.cpp)
target_link_libraries(tuning_file_test PRIVATE segfold segfold_tuning GTest::gmock_main)
target_compile_options(tuning_file_test PRIVATE -O0)
target_compile_definitions(tuning_file_test PRIVATE
  SEGFOLD_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/version1.json")
add_test(NAME tune.file COMMAND tuning_file_test)
set_tests_properties(tune.file PROPERTIES LABELS cpu)
