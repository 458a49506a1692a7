# Whatever wants real data depends on flights_data, and reads this folder.
set(folder "${PROJECT_BINARY_DIR}/flights")
add_custom_command(
  OUTPUT "${folder}/extracted"
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/extract.py" "${folder}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/extracted"
  DEPENDS extract.py
  COMMENT "Extracting the flights"
  VERBATIM)
add_custom_target(flights_data ALL DEPENDS "${folder}/extracted")

add_executable(flights main.cpp)
target_link_libraries(flights PRIVATE segfold_tools Segfold::segfold)
