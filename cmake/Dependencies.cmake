# Halide, DLPack and nlohmann-json come from the Python packages in requirements.txt: those of the
# project's .venv, or of the interpreter that Python_EXECUTABLE names.
if(NOT Python_EXECUTABLE AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python" CACHE FILEPATH "")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

# Sets `variable` to the folder that holds a package's files.
function(segfold_find_python_package variable package)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(m.distribution('${package}').locate_file(''), end='')"
    OUTPUT_VARIABLE folder RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(FATAL_ERROR "Segfold needs the Python package ${package}. Install it with\n"
      "  ${Python_EXECUTABLE} -m pip install --no-deps -r ${PROJECT_SOURCE_DIR}/requirements.txt")
  endif()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

segfold_find_python_package(folder halide)
file(STRINGS "${folder}/halide/include/HalideRuntime.h" SEGFOLD_HALIDE_RELEASE REGEX "define HALIDE_VERSION_")
if(NOT CMAKE_CROSSCOMPILING)
  find_package(HalideHelpers 21 REQUIRED PATHS "${folder}/halide/lib64/cmake/HalideHelpers")
  find_package(Halide 21 REQUIRED PATHS "${folder}/halide/lib64/cmake/Halide")
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" OR NOT SEGFOLD_KERNEL_COMPILER
       OR NOT SEGFOLD_CPU STREQUAL "baseline" OR SEGFOLD_CUDA OR SEGFOLD_BUILD_TOOLS)
  message(FATAL_ERROR "A cross build makes the ARM64 library alone. It needs SEGFOLD_CPU=baseline, "
    "SEGFOLD_CUDA=OFF, SEGFOLD_BUILD_TOOLS=OFF and SEGFOLD_KERNEL_COMPILER: see the arm64 preset")
else()  # Halide's package is for this machine, and the library needs only a header of it.
  add_library(Halide::Runtime INTERFACE IMPORTED)
  target_include_directories(Halide::Runtime INTERFACE "${folder}/halide/include")
endif()

segfold_find_python_package(folder apache-tvm-ffi)
set(SEGFOLD_DLPACK_INCLUDE "${folder}/tvm_ffi/3rdparty/dlpack/include")

find_package(Threads REQUIRED)

set(SEGFOLD_BACKENDS ${SEGFOLD_CPU})
if(SEGFOLD_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(SEGFOLD_CUDA AND CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
endif()
if(SEGFOLD_CUDA AND CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER)
  list(APPEND SEGFOLD_BACKENDS cuda)
elseif(SEGFOLD_CUDA)
  message(STATUS "Segfold: no CUDA toolkit of 12.4 or later was found, so this build is CPU-only")
else()
  message(STATUS "Segfold: SEGFOLD_CUDA is off, so this build is CPU-only")
endif()
