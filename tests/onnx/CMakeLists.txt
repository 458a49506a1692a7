# segfold.onnx and its library, in the real ONNX Runtime. The tests need requirements-test.txt.
if(NOT TARGET segfold_python OR NOT TARGET segfold_onnx)
  return()
endif()

# A test links it to the library in ONNX Runtime's wheel, which the build itself does not have.
add_library(segfold_onnx_example OBJECT "${PROJECT_SOURCE_DIR}/examples/onnx/main.cpp")
target_link_libraries(segfold_onnx_example PRIVATE segfold_internal)
target_include_directories(segfold_onnx_example SYSTEM PRIVATE
  "${PROJECT_SOURCE_DIR}/third_party/onnxruntime")

add_test(NAME onnx.python
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
          --basetemp "${CMAKE_CURRENT_BINARY_DIR}/files"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python"
  OMP_NUM_THREADS=1 "CXX=${CMAKE_CXX_COMPILER}"
  "SEGFOLD_ONNX_EXAMPLE=$<TARGET_OBJECTS:segfold_onnx_example>")
set_tests_properties(onnx.python PROPERTIES ENVIRONMENT "${environment}" LABELS python)
