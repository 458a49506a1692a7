# segfold.torch_scatter. The tests need requirements-test.txt.
if(NOT TARGET segfold_python)
  return()
endif()

add_test(NAME torch_scatter.python
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
          --basetemp "${CMAKE_CURRENT_BINARY_DIR}/files"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(torch_scatter.python PROPERTIES LABELS python ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python;OMP_NUM_THREADS=1")
