# The scripts of `make gpu-check`, with stand-ins for the programs that they pack and run.
add_test(NAME gpu_check
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
          --basetemp "${CMAKE_CURRENT_BINARY_DIR}/files"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(gpu_check PROPERTIES ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
