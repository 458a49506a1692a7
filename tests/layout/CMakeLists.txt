add_test(NAME layout
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(layout PROPERTIES LABELS layout)
