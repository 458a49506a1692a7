# segfold.pyg against PyTorch Geometric itself, which is in requirements-test.txt.
if(NOT TARGET segfold_python)
  return()
endif()

add_test(NAME python.pyg
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
          --basetemp "${CMAKE_CURRENT_BINARY_DIR}/pyg"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(python.pyg PROPERTIES LABELS python
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
