# Segfold as other builds use it: installed and moved, or as a part of them.
if(SEGFOLD_SANITIZE OR NOT SEGFOLD_INSTALL OR NOT SEGFOLD_BUILD_TOOLS)
  return()
endif()

foreach(suite prefix released subproject)
  add_test(NAME install.${suite}
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider test_${suite}.py
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(install.${suite} PROPERTIES LABELS install ENVIRONMENT
    "SEGFOLD_BUILD=${PROJECT_BINARY_DIR};CMAKE=${CMAKE_COMMAND};NINJA=${CMAKE_MAKE_PROGRAM}")
endforeach()
