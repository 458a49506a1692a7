# torch.compile's backend against eager PyTorch. `make test-layers` takes all of PyG's layers.
if(NOT TARGET segfold_python)
  return()
endif()

add_test(NAME python.backend
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider -p no:logging
          --basetemp "${CMAKE_CURRENT_BINARY_DIR}/backend"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(python.backend PROPERTIES LABELS python ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tools/bench/compare")
