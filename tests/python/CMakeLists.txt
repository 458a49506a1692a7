# The Python package, from the build folder and from a wheel. The tests need requirements-test.txt.
# CuPy's run if it is installed, and those on CUDA if their framework sees a GPU.
if(NOT TARGET segfold_python)
  return()
endif()

function(segfold_add_python_test name)
  add_test(NAME python.${name}
    COMMAND "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider
            --basetemp "${CMAKE_CURRENT_BINARY_DIR}/${name}" ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set(kernels "${SEGFOLD_KERNELS_FROM}")
  if(NOT kernels)
    set(kernels "${PROJECT_BINARY_DIR}/kernels")
  endif()
  list(GET SEGFOLD_CPU 0 cpu)
  set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python"
    "SEGFOLD_FLIGHTS=${PROJECT_BINARY_DIR}/flights" "SEGFOLD_KERNELS=${kernels}"
    "SEGFOLD_CPU=${cpu}" "SEGFOLD_BUILD=${PROJECT_BINARY_DIR}")
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT "${environment}" LABELS python)
endfunction()

segfold_add_python_test(package --ignore test_wheel.py)
segfold_add_python_test(wheel test_wheel.py)

# In a process of its own, as it puts the stand-in where the real driver would be.
if(TARGET segfold_recording_driver)
  add_library(segfold_recorded_streams MODULE recorded_streams.cpp)
  target_link_libraries(segfold_recorded_streams PRIVATE segfold_recording_driver)
  target_link_options(segfold_recorded_streams PRIVATE LINKER:--disable-new-dtags)
  segfold_add_python_test(mock_cuda test_mock_cuda.py)
  set_property(TEST python.mock_cuda APPEND PROPERTY
    ENVIRONMENT "SEGFOLD_RECORDER=$<TARGET_FILE:segfold_recorded_streams>")
endif()
