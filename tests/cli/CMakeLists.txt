# The command and the examples, run as their users run them.
set(environment
  "SEGFOLD_BIN=$<TARGET_FILE_DIR:segfold_cli>"
  "SEGFOLD_FLIGHTS=${PROJECT_BINARY_DIR}/flights")
if("cuda" IN_LIST SEGFOLD_BACKENDS)
  list(APPEND environment "SEGFOLD_DRIVER=$<TARGET_FILE:segfold_recording_driver>")
endif()

foreach(suite command examples files formulas operators outputs)
  add_test(NAME cli.${suite}
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
            --basetemp "${CMAKE_CURRENT_BINARY_DIR}/${suite}" test_${suite}.py
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(cli.${suite} PROPERTIES ENVIRONMENT "${environment}" LABELS cli)
endforeach()

add_executable(segfold_manual_test manual_test.cpp)
target_compile_definitions(segfold_manual_test PRIVATE
  SEGFOLD_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
target_compile_options(segfold_manual_test PRIVATE -O0)
target_link_libraries(segfold_manual_test PRIVATE segfold_internal GTest::gtest_main)
add_test(NAME cli.manual COMMAND segfold_manual_test)
set_tests_properties(cli.manual PROPERTIES LABELS cli)
